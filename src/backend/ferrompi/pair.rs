//! The allgatherv of two ranks on one node, as a swap of their blocks.
//!
//! MPICH and its relatives pass blocks round a ring, in small pieces and out of the buffer that they have just
//! written. With more ranks that can pay, and there is no evidence against it, so those keep the library's call.

use bytemuck::Pod;

use super::copy::copy_block;
use super::error::failure;
use crate::backend::error::CommError;
use crate::base::blocks::Blocks;
use crate::comm::Communicator;
use crate::error::Result;
use crate::library;

#[derive(Debug)]
pub(super) struct Pair {
    /// A duplicate, so that none of the caller's receives can match the swap's messages.
    private: Communicator,
    /// The greatest total of the two blocks for which a swap is faster.
    max_bytes: usize,
}

impl Pair {
    /// Collective. `None` unless `node` has two ranks and their library gains by it.
    pub(super) fn new(node: &Communicator) -> Result<Option<Self>> {
        if node.size() != 2 {
            return Ok(None);
        }
        let Some(max_bytes) = library::swapping_pays_up_to() else { return Ok(None) };
        Ok(Some(Self { private: node.duplicate()?, max_bytes }))
    }

    #[inline]
    pub(super) fn is_faster_for<T>(&self, counts: &[usize]) -> bool {
        matches!(*counts, [one, other] if one.saturating_add(other) <= self.max_bytes / size_of::<T>())
    }

    /// Gathers both blocks into `recv`. The caller must have checked the arguments.
    pub(super) fn swap<T: Pod>(&self, send: &[T], recv: &mut [T], blocks: Blocks<'_, usize>) -> Result<(), CommError> {
        let operation = "allgatherv";
        let _turn = self.private.take_turn().map_err(|error| failure::<T>(operation, recv.len(), error))?;
        let own = self.private.rank();
        let peer = 1 - self.private.rank();
        let theirs = &mut recv[blocks.range(peer as usize)];
        let expected = theirs.len();
        let swapped = self.private.sendrecv(send, peer, 0, theirs, peer, 0);
        let (_source, _tag, count) = swapped.map_err(|error| failure::<T>(operation, expected, error))?;
        let actual = count as usize;
        copy_block(send, &mut recv[blocks.range(own as usize)]);
        if actual == expected { Ok(()) } else { Err(CommError::InvalidBufferSize { operation, expected, actual }) }
    }
}
