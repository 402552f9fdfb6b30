//! The barrier, and the collectives that move blocks whose lengths all ranks know.

use std::ops::Range;

use super::pieces::{is_first_of_several, one_way_step};
use super::ring::{Awaited, Disagreement, Host, Label};
use super::{Buffers, Member};
use crate::base::copy::{self, Byte};
use crate::base::pieces::pieces;

impl<H: Host> Member<H> {
    pub(crate) fn barrier(&mut self, label: Label) -> Result<(), Disagreement> {
        self.ring.exchange(label, Awaited::All)
    }

    /// The root fills the next slots while the others read the last.
    pub(crate) fn broadcast(&mut self, label: Label, root: usize, data: &mut [Byte]) -> Result<(), Disagreement> {
        let ring = &mut self.ring;
        let step = one_way_step(data.len(), ring.host().chunk());
        for piece in pieces(data.len(), step) {
            let len = piece.len();
            let must_agree = is_first_of_several(&piece, data.len());
            if ring.rank == root {
                self.sending.fill(&data[piece], ring.room(len));
                ring.exchange(label, if must_agree { Awaited::All } else { Awaited::Nobody })?;
            } else {
                ring.exchange(label, if must_agree { Awaited::All } else { Awaited::One(root) })?;
                copy::cached(ring.arrived(root, len, 0..len), &mut data[piece]);
            }
        }
        Ok(())
    }

    /// `block` tells where in `recv` a rank's block lies. `send` is `None` if this rank's is already there.
    pub(crate) fn allgather(
        &mut self,
        label: Label,
        send: Option<&[Byte]>,
        recv: &mut [Byte],
        block: &dyn Fn(usize) -> Range<usize>,
    ) -> Result<(), Disagreement> {
        let ring = &mut self.ring;
        let mut longest = 0;
        let mut total = 0;
        for len in (0..ring.size).map(|rank| block(rank).len()) {
            longest = longest.max(len);
            total += len;
        }
        let deliver = copy::for_buffer_of(total);
        let own_block = block(ring.rank);
        for piece in pieces(longest, ring.host().chunk()) {
            let within = |block: &Range<usize>| piece.start.min(block.len())..piece.end.min(block.len());
            let own = within(&own_block);
            let input = send.unwrap_or_else(|| &recv[own_block.clone()]);
            self.exchanging.fill(&input[own.clone()], ring.room(own.len()));
            ring.begin(label, 0);
            if let Some(send) = send {
                deliver(&send[own.clone()], &mut recv[own_block.clone()][own]);
            }
            ring.finish(Awaited::All)?;
            // Each rank begins with its neighbour, so that they do not all read one slot at once.
            for rank in (ring.rank + 1..ring.size).chain(0..ring.rank) {
                let block = block(rank);
                let part = within(&block);
                deliver(ring.arrived(rank, part.len(), 0..part.len()), &mut recv[block][part]);
            }
        }
        Ok(())
    }

    /// The buffers hold a block for each of two ranks or more. A slot takes a piece of each other rank's block.
    pub(crate) fn alltoall(&mut self, label: Label, mut buffers: Buffers<'_>) -> Result<(), Disagreement> {
        let ring = &mut self.ring;
        let own = ring.rank;
        let size = ring.size;
        let block_len = buffers.input().len() / size;
        let deliver = copy::for_buffer_of(buffers.input().len());
        let peers = (own + 1..size).chain(0..own);
        for piece in pieces(block_len, ring.host().chunk() / (size - 1)) {
            let len = piece.len() * (size - 1);
            let in_block = |rank: usize| rank * block_len + piece.start..rank * block_len + piece.end;
            let in_slot = |index: usize| index * piece.len()..(index + 1) * piece.len();
            let room = ring.room(len);
            for (index, peer) in peers.clone().enumerate() {
                self.exchanging.fill(&buffers.input()[in_block(peer)], &mut room[in_slot(index)]);
            }
            ring.begin(label, 0);
            if let Buffers::Separate(input, result) = &mut buffers {
                deliver(&input[in_block(own)], &mut result[in_block(own)]);
            }
            ring.finish(Awaited::All)?;
            let Some(result) = buffers.result() else { continue };
            // This rank is the last peer of its first peer, and so on.
            for (index, peer) in peers.clone().enumerate() {
                deliver(ring.arrived(peer, len, in_slot(size - 2 - index)), &mut result[in_block(peer)]);
            }
        }
        Ok(())
    }
}
