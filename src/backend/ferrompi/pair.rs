//! The allgatherv of two ranks on one node, as a swap of their blocks.
//!
//! MPICH and its relatives pass blocks round a ring, in small pieces and out of the buffer that they have just
//! written. With more ranks that can pay, and there is no evidence against it, so those keep the library's call.

use bytemuck::Pod;

use super::copy::copy_block;
use super::failure;
use crate::backend::CommError;
use crate::blocks::Blocks;
use crate::{Communicator, Result, library};

#[derive(Debug)]
pub(super) struct Pair {
    /// Out of the reach of the caller's receives.
    private: Communicator,
    most_bytes: usize,
}

impl Pair {
    /// Collective. `None` unless `node` has two ranks and their library gains by it.
    pub(super) fn new(node: &Communicator) -> Result<Option<Self>> {
        let most_bytes = library::swapping_pays_up_to().filter(|_| node.size() == 2);
        most_bytes.map(|most_bytes| Ok(Self { private: node.duplicate()?, most_bytes })).transpose()
    }

    #[inline]
    pub(super) fn pays_for<T>(&self, counts: &[usize]) -> bool {
        matches!(*counts, [one, other] if one.saturating_add(other) <= self.most_bytes / size_of::<T>())
    }

    /// The arguments have been checked.
    pub(super) fn swap<T: Pod>(&self, send: &[T], recv: &mut [T], blocks: Blocks<'_, usize>) -> Result<(), CommError> {
        let operation = "allgatherv";
        let own = self.private.rank();
        let peer = 1 - self.private.rank();
        let theirs = &mut recv[blocks.range(peer as usize)];
        let expected = theirs.len();
        let swapped = self.private.sendrecv(send, peer, 0, theirs, peer, 0);
        let actual = swapped.map_err(|error| failure::<T>(operation, expected, error))?.2 as usize;
        copy_block(send, &mut recv[blocks.range(own as usize)]);
        if actual == expected { Ok(()) } else { Err(CommError::InvalidBufferSize { operation, expected, actual }) }
    }
}
