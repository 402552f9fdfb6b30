//! What an intercommunicator has besides its remote group.

use std::ffi::c_int;
use std::sync::OnceLock;

use super::communicator::Communicator;
use crate::api;
use crate::error::Result;

#[derive(Debug)]
pub(crate) struct Groups {
    /// This process's rank in the local group.
    pub(crate) rank: i32,
    /// The size of the local group.
    pub(crate) size: i32,
    /// Both groups together, where checked mode compares their calls. It is made when that first happens.
    both: OnceLock<Communicator>,
}

impl Groups {
    #[inline]
    pub(super) fn new(rank: i32, size: i32) -> Self {
        Self { rank, size, both: OnceLock::new() }
    }
}

/// What this rank does in a collective between two groups that has a root.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Root,
    /// It is in the group of the root with this rank, and moves nothing.
    Beside(i32),
    /// It is in the other group than the root with this rank.
    Opposite(i32),
}

impl Role {
    /// The root as MPI takes it.
    #[inline]
    pub(crate) fn raw(self) -> c_int {
        match self {
            Self::Root => api::MPI_ROOT,
            Self::Beside(_) => api::MPI_PROC_NULL,
            Self::Opposite(root) => root,
        }
    }
}

impl Communicator {
    /// For an intercommunicator, one communicator of both its groups. Collective.
    #[inline]
    pub(crate) fn merge(&self, high: bool) -> Result<Self> {
        // SAFETY: a live communicator.
        self.construct_always("merge", |new| unsafe { api::MPI_Intercomm_merge(self.as_raw(), high.into(), new) })
    }

    /// A communicator with all the ranks that take part in this one's collectives. For an intercommunicator it is
    /// collective the first time, and the caller has the turn.
    #[inline]
    pub(crate) fn with_all_ranks(&self) -> Result<&Self> {
        let Some(groups) = &self.groups else { return Ok(self) };
        if let Some(both) = groups.both.get() {
            return Ok(both);
        }
        let both = self.merge(false)?;
        Ok(groups.both.get_or_init(|| both))
    }
}
