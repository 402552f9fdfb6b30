//! The reductions that give each rank another result: scans and reduce-scatters. They too combine in rank order.

use std::ops::Range;

use super::pieces::{is_first_of_several, one_way_step};
use super::reducing::{FEW_RANKS, Fold, SHORT, SHORTEST_SHARE};
use super::ring::{Awaited, Disagreement, Host, Label};
use super::{Buffers, Member};
use crate::base::copy::{self, Byte};
use crate::base::pieces::pieces;

impl<H: Host> Member<H> {
    /// Whether a slot holds an element for each rank, as [`Self::reduce_scatter`] needs.
    pub(crate) fn has_room_for_each_rank(&self, element_size: usize) -> bool {
        element_size.saturating_mul(self.ring.size) <= self.ring.host().chunk()
    }

    /// In an exclusive scan the first rank's result is left as it is.
    pub(crate) fn scan(
        &mut self,
        label: Label,
        buffers: Buffers<'_>,
        is_exclusive: bool,
        fold: &Fold<'_>,
    ) -> Result<(), Disagreement> {
        let size = self.ring.size;
        let is_little_work = size <= FEW_RANKS || (size <= H::RADIX && buffers.input().len() <= SHORT);
        if is_little_work || !self.has_room_for_each_rank(fold.element_size) {
            self.scan_directly(label, buffers, is_exclusive, fold)
        } else {
            self.scan_in_shares(label, buffers, is_exclusive, fold)
        }
    }

    /// Each rank combines all the values that it needs.
    fn scan_directly(
        &mut self,
        label: Label,
        mut buffers: Buffers<'_>,
        is_exclusive: bool,
        fold: &Fold<'_>,
    ) -> Result<(), Disagreement> {
        let ring = &mut self.ring;
        let total = buffers.input().len();
        let terms = if is_exclusive { ring.rank } else { ring.rank + 1 };
        // A result must not be written over its own operand.
        let must_put_out = ring.rank + 1 < ring.size || (!is_exclusive && matches!(buffers, Buffers::InPlace(_)));
        for piece in pieces(total, fold.step(total, one_way_step(total, ring.host().chunk()))) {
            let len = piece.len();
            if must_put_out {
                self.sending.fill(&buffers.input()[piece.clone()], ring.room(len));
            }
            let waits = ring.rank > 0 || is_first_of_several(&piece, total);
            ring.exchange(label, if waits { Awaited::Each } else { Awaited::Nobody })?;
            let (own, result) = match &mut buffers {
                Buffers::Separate(input, result) if terms > 0 => (Some(&input[piece.clone()]), &mut result[piece]),
                Buffers::InPlace(data) if ring.rank > 0 => (None, &mut data[piece]),
                _ => continue,
            };
            let values = |rank| own.filter(|_| rank == ring.rank).unwrap_or_else(|| ring.arrived(rank, len, 0..len));
            fold.all(terms, values, result, &mut self.scratch);
        }
        Ok(())
    }

    /// A piece takes two rounds. In the first the ranks put out their input. Each then works out every rank's result
    /// for its own share of the piece, and puts those out in the second. So a rank's work does not grow with their
    /// number.
    fn scan_in_shares(
        &mut self,
        label: Label,
        mut buffers: Buffers<'_>,
        is_exclusive: bool,
        fold: &Fold<'_>,
    ) -> Result<(), Disagreement> {
        let ring = &mut self.ring;
        let size = ring.size;
        let total = buffers.input().len();
        let even_share = total.div_ceil(size).max(SHORTEST_SHARE).next_multiple_of(fold.element_size);
        let share_len = fold.step(even_share.min(total), ring.host().chunk() / size);
        let results_len = size * share_len;
        for piece in pieces(total, results_len) {
            let len = piece.len();
            let share = |rank: usize| len.min(rank * share_len)..len.min((rank + 1) * share_len);
            self.exchanging.fill(&buffers.input()[piece.clone()], ring.room(len));
            ring.exchange(label, Awaited::All)?;

            let own = share(ring.rank);
            if !own.is_empty() {
                let (arrivals, room) = ring.arrived_and_room(results_len);
                let mut results = room.chunks_exact_mut(share_len).map(|result| &mut result[..own.len()]);
                let mut earlier = results.next().expect("there is a rank");
                copy::cached(arrivals.arrived(0, len, own.clone()), earlier);
                for (rank, result) in (1..).zip(results) {
                    (fold.combine)(earlier, arrivals.arrived(rank, len, own.clone()), result);
                    earlier = result;
                }
            }
            ring.exchange(label, Awaited::All)?;

            let last_term = if is_exclusive { ring.rank.checked_sub(1) } else { Some(ring.rank) };
            let (Some(last_term), Some(result)) = (last_term, buffers.result()) else { continue };
            let start = last_term * share_len;
            for (rank, share) in (0..size).map(share).take_while(|share| !share.is_empty()).enumerate() {
                let arrived = ring.arrived(rank, results_len, start..start + share.len());
                copy::cached(arrived, &mut result[piece.clone()][share]);
            }
        }
        Ok(())
    }

    /// `input` has the ranks' blocks one after another, and `block_len` tells how long each is. A slot takes a piece of
    /// each other rank's block.
    pub(crate) fn reduce_scatter(
        &mut self,
        label: Label,
        input: &[Byte],
        result: &mut [Byte],
        block_len: &dyn Fn(usize) -> usize,
        fold: &Fold<'_>,
    ) -> Result<(), Disagreement> {
        let ring = &mut self.ring;
        let own = ring.rank;
        let size = ring.size;
        let longest = (0..size).map(block_len).max().unwrap_or(0);
        for piece in pieces(longest, fold.step(longest, ring.host().chunk() / size)) {
            let len = piece.len() * (size - 1);
            let within = |len: usize| piece.start.min(len)..piece.end.min(len);
            let in_slot = |sender: usize, receiver: usize, part: &Range<usize>| {
                let start = (receiver - usize::from(receiver > sender)) * piece.len();
                start..start + part.len()
            };
            let room = ring.room(len);
            let mut own_input = &input[..0];
            let mut rest = input;
            for rank in 0..size {
                let (block, later) = rest.split_at(block_len(rank));
                let part = within(block.len());
                if rank == own {
                    own_input = &block[part];
                } else {
                    self.exchanging.fill(&block[part.clone()], &mut room[in_slot(own, rank, &part)]);
                }
                rest = later;
            }
            ring.exchange(label, Awaited::All)?;
            let part = within(result.len());
            let values =
                |rank| if rank == own { own_input } else { ring.arrived(rank, len, in_slot(rank, own, &part)) };
            fold.all(size, values, &mut result[part.clone()], &mut self.scratch);
        }
        Ok(())
    }
}
