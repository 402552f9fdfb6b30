//! MPI's levels of thread support.

use std::ffi::c_int;

use crate::api;

/// Which threads may call MPI. A call on any other thread gives
/// [`Error::ThreadLevelViolation`](crate::Error::ThreadLevelViolation).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(i32)]
pub enum ThreadLevel {
    /// `MPI_THREAD_SINGLE`: the process has one thread.
    Single,
    /// `MPI_THREAD_FUNNELED`: only the thread that initialised MPI calls it.
    Funneled,
    /// `MPI_THREAD_SERIALIZED`: any thread may call MPI. A call waits for any other thread's call to end.
    Serialized,
    /// `MPI_THREAD_MULTIPLE`: any thread may call MPI, at any time.
    Multiple,
}

impl ThreadLevel {
    pub(crate) fn to_raw(self) -> c_int {
        match self {
            Self::Single => api::MPI_THREAD_SINGLE,
            Self::Funneled => api::MPI_THREAD_FUNNELED,
            Self::Serialized => api::MPI_THREAD_SERIALIZED,
            Self::Multiple => api::MPI_THREAD_MULTIPLE,
        }
    }

    /// The highest level that the library's number covers.
    pub(crate) fn from_raw(raw: c_int) -> Self {
        let levels = [Self::Multiple, Self::Serialized, Self::Funneled];
        levels.into_iter().find(|level| level.to_raw() <= raw).unwrap_or(Self::Single)
    }
}
