//! Reductions. Each element is combined from left to right in rank order, whichever rank does it.

use std::mem;
use std::ops::Range;

use super::host::CHUNK_ALIGNMENT;
use super::pieces::{is_first_of_several, one_way_step};
use super::ring::{Awaited, Disagreement, Host, Label};
use super::ways::{Class, Way};
use super::{Buffers, Member};
use crate::base::copy::{self, Byte};
use crate::base::pieces::pieces;

/// Up to this many ranks, a receiver reads no more by combining all values itself than by sharing out the work.
pub(super) const FEW_RANKS: usize = 3;
/// Up to [`Host::RADIX`] ranks, a reduction of this many bytes is over sooner than a second round would be.
pub(super) const SHORT: usize = 2048;
/// Less than a cache line is not worth giving to a rank.
pub(super) const SHORTEST_SHARE: usize = 64;

/// How to combine two ranks' values.
pub(crate) struct Fold<'a> {
    /// An element fits into a slot, and needs no more alignment than one has.
    pub(crate) element_size: usize,
    /// It takes the earlier values, the later ones, and room for the result. Those are whole, aligned elements.
    pub(crate) combine: &'a Combine<'a>,
}

type Combine<'a> = dyn Fn(&[Byte], &[Byte], &mut [Byte]) + 'a;

/// Who gets the result. The others give [`Buffers::InputOnly`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Receivers {
    All,
    One(usize),
}

impl<H: Host> Member<H> {
    pub(crate) fn reduce(
        &mut self,
        label: Label,
        buffers: Buffers<'_>,
        receivers: Receivers,
        fold: &Fold<'_>,
    ) -> Result<(), Disagreement> {
        let size = self.ring.size;
        let len = buffers.input().len();
        if size > H::RADIX || (size > FEW_RANKS && len > SHORT) {
            return self.reduce_in_shares(label, buffers, fold);
        }
        // One element takes one round, in which a rank that only sends would not notice a disagreement.
        if len <= self.longest_short() || len == fold.element_size {
            return self.reduce_directly(label, buffers, receivers, fold);
        }
        let attempt = self.attempt(label, Class::of_reduction(receivers, len), len)?;
        match attempt.way {
            Way::InShares => self.reduce_in_shares(label, buffers, fold),
            _ => self.reduce_directly(label, buffers, receivers, fold),
        }?;
        self.conclude(label, attempt)
    }

    /// Each receiver combines all ranks' values.
    fn reduce_directly(
        &mut self,
        label: Label,
        mut buffers: Buffers<'_>,
        receivers: Receivers,
        fold: &Fold<'_>,
    ) -> Result<(), Disagreement> {
        let total = buffers.input().len();
        let is_only_receiver = receivers == Receivers::One(self.ring.rank);
        let chunk = self.ring.host().chunk();
        // A rank that both writes and combines has four pieces in use, which should stay in its second-level cache.
        let longest = if receivers == Receivers::All { chunk / 2 } else { one_way_step(total, chunk) };
        for piece in pieces(total, fold.step(total, longest)) {
            let ring = &mut self.ring;
            let len = piece.len();
            if !(is_only_receiver && matches!(buffers, Buffers::Separate(..))) {
                let stores = if receivers == Receivers::All { &mut self.exchanging } else { &mut self.sending };
                stores.fill(&buffers.input()[piece.clone()], ring.room(len));
            }
            let waits = buffers.result().is_some() || is_first_of_several(&piece, total);
            ring.exchange(label, if waits { Awaited::All } else { Awaited::Nobody })?;
            let (own, result) = match &mut buffers {
                Buffers::InputOnly(_) => continue,
                Buffers::InPlace(data) => (ring.arrived(ring.rank, len, 0..len), &mut data[piece]),
                Buffers::Separate(input, result) => (&input[piece.clone()], &mut result[piece]),
            };
            let values = |rank| if rank == ring.rank { own } else { ring.arrived(rank, len, 0..len) };
            fold.all(ring.size, values, result, &mut self.scratch);
        }
        Ok(())
    }

    /// A reduce-scatter and a gather: each rank combines its share of a piece, and the receivers collect the shares.
    /// So a rank's work does not grow with the number of ranks.
    ///
    /// A slot has its rank's input for the other ranks' shares. The place of its own share carries its result for the
    /// piece before, so there is only one round more than there are pieces.
    fn reduce_in_shares(
        &mut self,
        label: Label,
        mut buffers: Buffers<'_>,
        fold: &Fold<'_>,
    ) -> Result<(), Disagreement> {
        let ring = &mut self.ring;
        let total = buffers.input().len();
        let shares = Shares::new(total, ring.size, ring.host().chunk(), fold.element_size);
        let len = shares.piece_len;
        let mut previous: Option<Range<usize>> = None;
        for piece in pieces(total, len).map(Some).chain([None]) {
            let (arrivals, room) = ring.arrived_and_room(len);
            if let Some(previous) = &previous {
                let own = shares.of(arrivals.rank, previous.len());
                let input = &buffers.input()[previous.clone()][own.clone()];
                let values =
                    |rank| if rank == arrivals.rank { input } else { arrivals.arrived(rank, len, own.clone()) };
                fold.all(arrivals.size, values, &mut room[own.clone()], &mut self.scratch);
            }
            if let Some(piece) = &piece {
                let input = &buffers.input()[piece.clone()];
                let own = shares.of(arrivals.rank, input.len());
                self.exchanging.fill(&input[..own.start], &mut room[..own.start]);
                self.exchanging.fill(&input[own.end..], &mut room[own.end..input.len()]);
            }
            let has_one_sender = piece.is_none() && shares.count == 1;
            ring.exchange(label, if has_one_sender { Awaited::One(0) } else { Awaited::All })?;
            if let Some(previous) = previous
                && let Some(result) = buffers.result()
            {
                for rank in 0..shares.count {
                    let share = shares.of(rank, previous.len());
                    copy::cached(ring.arrived(rank, len, share.clone()), &mut result[previous.clone()][share]);
                }
            }
            previous = piece;
        }
        Ok(())
    }
}

/// How each piece of a reduction is shared out among the first ranks.
struct Shares {
    count: usize,
    share_len: usize,
    /// The last piece may be shorter.
    piece_len: usize,
}

impl Shares {
    fn new(total: usize, ranks: usize, chunk: usize, element_size: usize) -> Self {
        let longest = chunk - chunk % element_size;
        let even_share = total.min(chunk).div_ceil(ranks);
        let share_len = even_share.max(SHORTEST_SHARE).next_multiple_of(element_size).min(longest);
        let piece_len = total.min(longest);
        Self { count: piece_len.div_ceil(share_len), share_len, piece_len }
    }

    /// A rank's share of a piece that is `len` bytes long.
    fn of(&self, rank: usize, len: usize) -> Range<usize> {
        len.min(rank * self.share_len)..len.min((rank + 1) * self.share_len)
    }
}

impl Fold<'_> {
    /// The step in which to go through `total` bytes: whole elements of at most `longest` bytes, or else one.
    #[inline]
    pub(super) fn step(&self, total: usize, longest: usize) -> usize {
        // A division takes long enough to show in a short call.
        if total <= longest { total } else { self.element_size.max(longest - longest % self.element_size) }
    }

    /// Combines the values of that many ranks into `result`.
    #[inline]
    pub(crate) fn all<'v>(
        &self,
        ranks: usize,
        values: impl Fn(usize) -> &'v [Byte],
        result: &mut [Byte],
        scratch: &mut Scratch,
    ) {
        match ranks {
            _ if result.is_empty() => {}
            1 => copy::cached(values(0), result),
            2 => (self.combine)(values(0), values(1), result),
            _ => {
                // The partial results go back and forth, and must end in `result`.
                let spare = scratch.of_len(result.len());
                let (mut partial, mut next) = if ranks.is_multiple_of(2) { (result, spare) } else { (spare, result) };
                (self.combine)(values(0), values(1), partial);
                for rank in 2..ranks {
                    (self.combine)(partial, values(rank), next);
                    mem::swap(&mut partial, &mut next);
                }
            }
        }
    }
}

/// Private memory that is aligned as a slot is. It grows to the size of one at most.
#[derive(Default)]
pub(crate) struct Scratch(Box<[Byte]>);

impl Scratch {
    fn of_len(&mut self, len: usize) -> &mut [Byte] {
        if self.0.len() < len + CHUNK_ALIGNMENT {
            self.0 = Box::new_uninit_slice(len + CHUNK_ALIGNMENT);
        }
        let start = self.0.as_ptr().addr().wrapping_neg() % CHUNK_ALIGNMENT;
        &mut self.0[start..][..len]
    }
}
