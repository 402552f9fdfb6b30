//! The root of a collective between two groups.

use std::ffi::c_int;

use super::communicator::{FirstRanks, InterCommunicator};
use crate::api;
use crate::comm::checked::Signature;
use crate::error::{Error, MpiErrorClass, Result};

/// The root of a collective on an [`InterCommunicator`]. All ranks name the same process: its own group as
/// `Root::Local(rank)`, and the other group as `Root::Remote(rank)`.
///
/// Data moves between the root and the other group. The rest of the root's group make the call too, but their buffers
/// are not used and may be empty.
#[doc(alias = "MPI_ROOT")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// This rank of the caller's own group.
    Local(i32),
    /// This rank of the other group.
    Remote(i32),
}

/// What this rank does in a collective that has a root.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Root,
    /// It is in the root's group, and moves nothing.
    Beside(i32),
    /// It is in the other group.
    Opposite(i32),
}

/// Which way a collective's data goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    FromRoot,
    ToRoot,
}

impl Role {
    pub(super) fn of(operation: &str, comm: &InterCommunicator, root: Root) -> Result<Self> {
        let (rank, size, role) = match root {
            Root::Local(rank) if rank == comm.rank() => return Ok(Self::Root),
            Root::Local(rank) => (rank, comm.size(), Self::Beside(rank)),
            Root::Remote(rank) => (rank, comm.remote_size(), Self::Opposite(rank)),
        };
        if (0..size).contains(&rank) {
            return Ok(role);
        }
        let problem = format_args!("root is {root:?}, but that group has {size} ranks");
        Err(Error::invalid(MpiErrorClass::Root, operation, problem))
    }

    /// The root as MPI takes it.
    pub(super) fn raw(self) -> c_int {
        match self {
            Self::Root => api::MPI_ROOT,
            Self::Beside(_) => api::MPI_PROC_NULL,
            Self::Opposite(root) => root,
        }
    }

    /// Tells checked mode that `len` elements go between the root and each rank opposite.
    pub(super) fn describe<'a>(
        self,
        comm: &InterCommunicator,
        first: FirstRanks,
        direction: Direction,
        len: usize,
        call: &'a mut Signature,
    ) -> &'a mut Signature {
        let (root, peers, sends) = match self {
            Self::Root => (first.local + comm.rank(), 0..comm.remote_size(), direction == Direction::FromRoot),
            Self::Beside(root) => (first.local + root, 0..0, false),
            Self::Opposite(root) => (first.remote + root, root..root + 1, direction == Direction::ToRoot),
        };
        let counts = peers.map(|peer| (first.remote + peer, len));
        if sends { call.root(root).sends(counts) } else { call.root(root).expects(counts) }
    }
}
