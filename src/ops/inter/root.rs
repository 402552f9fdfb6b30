//! The root of a collective between two groups.

use super::communicator::InterCommunicator;
use crate::comm::Role;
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

impl Root {
    #[inline]
    pub(super) fn role(self, operation: &str, comm: &InterCommunicator) -> Result<Role> {
        let (rank, size, role) = match self {
            Self::Local(rank) if rank == comm.rank() => return Ok(Role::Root),
            Self::Local(rank) => (rank, comm.size(), Role::Beside(rank)),
            Self::Remote(rank) => (rank, comm.remote_size(), Role::Opposite(rank)),
        };
        if (0..size).contains(&rank) {
            return Ok(role);
        }
        let problem = format_args!("root is {self:?}, but that group has {size} ranks");
        Err(Error::invalid(MpiErrorClass::Root, operation, problem))
    }
}
