//! Choosing a backend at run time.

use std::env;

use super::communicator::{CommData, Communicator, ReduceOp};
use super::error::{BackendError, CommError};
#[cfg(feature = "any-mpi")]
use super::ferrompi::{FerrompiBackend, FerrompiRegion, foreign_region};
use super::kind::BackendKind;
#[cfg(not(feature = "any-mpi"))]
use super::kind::available_backends;
use super::local::{HeapRegion, LocalBackend};
use super::shared::{LocalCommunicator, SharedMemoryProvider, SharedRegion};
use super::topology::{ExecutionTopology, TopologyProvider};
use crate::base::deadline;
use crate::base::launchers;
#[cfg(not(feature = "any-mpi"))]
use crate::base::settings;
#[cfg(feature = "any-mpi")]
use crate::init;

/// Starts the backend that the environment variable `COBRE_COMM_BACKEND` names: `mpi`, `local` or, by default, `auto`.
///
/// If that is the MPI backend, this calls `MPI_Init_thread` and is collective.
///
/// # Errors
///
/// [`BackendError::InvalidBackend`] if the variable names no backend, and the errors of [`CommBackend::new`].
#[track_caller]
#[inline]
pub fn create_communicator() -> Result<CommBackend, BackendError> {
    // The time limit counts from here. A wrong one is reported by what uses it.
    let _ = deadline::get();
    let name = env::var_os("COBRE_COMM_BACKEND").unwrap_or_default();
    let kind = name.to_string_lossy().parse();
    #[cfg(feature = "any-mpi")]
    if kind.is_err() {
        init::join_the_job_at_exit();
    }
    CommBackend::new(kind?)
}

/// Whether a launcher has started this process, and not a process that a launcher has started.
#[cfg(feature = "any-mpi")]
#[inline]
fn needs_mpi() -> bool {
    launchers::was_launched() && init::rank_that_started_us().is_none()
}

/// A build without MPI can do the work of a job of one process, but not that of one rank among several.
#[cfg(not(feature = "any-mpi"))]
#[inline]
fn needs_mpi() -> bool {
    launchers::sign_of_other_processes().is_some() && env::var_os(settings::INITIALIZED_BY).is_none()
}

/// A backend that was chosen at run time. Every method is passed on to the backend inside.
#[derive(Debug)]
#[non_exhaustive]
pub enum CommBackend {
    /// The backend over MPI.
    #[cfg(feature = "any-mpi")]
    Mpi(Box<FerrompiBackend>),
    /// The backend of one process.
    Local(LocalBackend),
}

impl CommBackend {
    /// Starts a backend of the given kind.
    ///
    /// For the MPI backend, this calls `MPI_Init_thread` and is collective. The local backend makes no MPI call.
    ///
    /// # Errors
    ///
    /// - [`BackendError::BackendNotAvailable`] in a build without MPI, for [`BackendKind::Mpi`], and for
    ///   [`BackendKind::Auto`] if a launcher has started several processes.
    /// - [`BackendError::InitializationFailed`] if the MPI backend cannot start, for example because MPI has been
    ///   initialised before, or because the launcher belongs to another library.
    #[track_caller]
    #[inline]
    pub fn new(kind: BackendKind) -> Result<Self, BackendError> {
        match kind {
            BackendKind::Auto if needs_mpi() => Self::new(BackendKind::Mpi),
            BackendKind::Auto | BackendKind::Local => Ok(Self::Local(LocalBackend)),
            #[cfg(feature = "any-mpi")]
            BackendKind::Mpi => Ok(Self::Mpi(Box::new(FerrompiBackend::new()?))),
            #[cfg(not(feature = "any-mpi"))]
            BackendKind::Mpi => {
                Err(BackendError::BackendNotAvailable { requested: "mpi".into(), available: available_backends() })
            }
        }
    }
}

/// Evaluates `$call` on the value inside a [`CommBackend`] or a [`CommRegion`], whichever variant that is.
macro_rules! dispatch {
    ($choice:expr, $inner:ident => $call:expr) => {
        match $choice {
            #[cfg(feature = "any-mpi")]
            Self::Mpi($inner) => $call,
            Self::Local($inner) => $call,
        }
    };
}

impl Communicator for CommBackend {
    fn allgatherv<T: CommData>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError> {
        dispatch!(self, backend => backend.allgatherv(send, recv, counts, displs))
    }

    fn allreduce<T: CommData>(&self, send: &[T], recv: &mut [T], op: ReduceOp) -> Result<(), CommError> {
        dispatch!(self, backend => backend.allreduce(send, recv, op))
    }

    fn broadcast<T: CommData>(&self, buf: &mut [T], root: usize) -> Result<(), CommError> {
        dispatch!(self, backend => backend.broadcast(buf, root))
    }

    #[inline]
    fn barrier(&self) -> Result<(), CommError> {
        dispatch!(self, backend => backend.barrier())
    }

    #[inline]
    fn rank(&self) -> usize {
        dispatch!(self, backend => backend.rank())
    }

    #[inline]
    fn size(&self) -> usize {
        dispatch!(self, backend => backend.size())
    }

    #[inline]
    fn abort(&self, error_code: i32) -> ! {
        dispatch!(self, backend => backend.abort(error_code))
    }
}

impl TopologyProvider for CommBackend {
    #[inline]
    fn topology(&self) -> &ExecutionTopology {
        dispatch!(self, backend => backend.topology())
    }
}

impl SharedMemoryProvider for CommBackend {
    type Region<T: CommData> = CommRegion<T>;

    fn create_shared_region<T: CommData>(&self, count: usize) -> Result<CommRegion<T>, CommError> {
        match self {
            #[cfg(feature = "any-mpi")]
            Self::Mpi(backend) => backend.create_shared_region(count).map(CommRegion::Mpi),
            Self::Local(backend) => backend.create_shared_region(count).map(CommRegion::Local),
        }
    }

    #[inline]
    fn split_local(&self) -> Result<Box<dyn LocalCommunicator>, CommError> {
        dispatch!(self, backend => backend.split_local())
    }

    #[inline]
    fn is_leader(&self) -> bool {
        dispatch!(self, backend => backend.is_leader())
    }

    fn allgatherv_shared<T: CommData>(
        &self,
        send: &[T],
        region: &mut CommRegion<T>,
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError> {
        match (self, region) {
            (Self::Local(backend), CommRegion::Local(region)) => {
                backend.allgatherv_shared(send, region, counts, displs)
            }
            #[cfg(feature = "any-mpi")]
            (Self::Mpi(backend), CommRegion::Mpi(region)) => backend.allgatherv_shared(send, region, counts, displs),
            // This rank still joins the comparison of arguments, so that the others get an error instead of waiting.
            #[cfg(feature = "any-mpi")]
            (Self::Mpi(backend), CommRegion::Local(_)) => backend.agree_to_gather(Err(foreign_region())),
            #[cfg(feature = "any-mpi")]
            (Self::Local(_), CommRegion::Mpi(_)) => Err(foreign_region()),
        }
    }
}

/// The shared region of a [`CommBackend`].
#[derive(Debug)]
#[non_exhaustive]
pub enum CommRegion<T: CommData> {
    /// The MPI backend's region, which is a shared window.
    #[cfg(feature = "any-mpi")]
    Mpi(FerrompiRegion<T>),
    /// The local backend's region, which is a vector.
    Local(HeapRegion<T>),
}

impl<T: CommData> SharedRegion<T> for CommRegion<T> {
    fn as_slice(&self) -> &[T] {
        dispatch!(self, region => region.as_slice())
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        dispatch!(self, region => region.as_mut_slice())
    }

    fn fence(&self) -> Result<(), CommError> {
        dispatch!(self, region => region.fence())
    }

    fn try_update<E: From<CommError>>(&mut self, write: impl FnOnce(&mut [T]) -> Result<(), E>) -> Result<(), E> {
        dispatch!(self, region => region.try_update(write))
    }

    fn update_parts<R>(&mut self, row_len: usize, write: impl FnOnce(usize, &mut [T]) -> R) -> Result<R, CommError> {
        dispatch!(self, region => region.update_parts(row_len, write))
    }
}
