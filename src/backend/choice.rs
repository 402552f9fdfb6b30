//! Choosing a backend at run time.

use std::env;
use std::str::FromStr;

use super::{BackendError, CommData, CommError, Communicator, ExecutionTopology, ReduceOp, TopologyProvider};
use super::{HeapRegion, LocalBackend, LocalCommunicator, SharedMemoryProvider, SharedRegion};

/// A process that has one of these was started by an MPI launcher.
const LAUNCHER_VARIABLES: [&str; 7] = [
    "PMI_RANK",
    "PMI_SIZE",
    "PMIX_RANK",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_SIZE",
    "MPI_LOCALRANKID",
    "SLURM_PROCID",
];

/// Which backend to use. It parses from its name, in any letter case and with blanks around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BackendKind {
    /// MPI if this build has it and a launcher started the process, and else local.
    #[default]
    Auto,
    /// `FerrompiBackend`.
    Mpi,
    /// [`LocalBackend`].
    Local,
}

impl FromStr for BackendKind {
    type Err = BackendError;

    fn from_str(name: &str) -> Result<Self, BackendError> {
        match name.trim().to_lowercase().as_str() {
            "auto" | "" => Ok(Self::Auto),
            "mpi" => Ok(Self::Mpi),
            "local" => Ok(Self::Local),
            _ => Err(BackendError::InvalidBackend { requested: name.trim().into(), available: available_backends() }),
        }
    }
}

/// The names of the backends in this build.
#[must_use]
pub fn available_backends() -> Vec<String> {
    cfg!(feature = "mpi").then_some("mpi").into_iter().chain(["local"]).map(String::from).collect()
}

/// Starts the backend that `COBRE_COMM_BACKEND` names: `mpi`, `local` or, by default, `auto`.
pub fn create_communicator() -> Result<CommBackend, BackendError> {
    CommBackend::new(env::var_os("COBRE_COMM_BACKEND").unwrap_or_default().to_string_lossy().parse()?)
}

/// Either backend.
#[derive(Debug)]
#[non_exhaustive]
pub enum CommBackend {
    /// Over MPI.
    #[cfg(feature = "mpi")]
    Mpi(Box<super::FerrompiBackend>),
    /// In one process.
    Local(LocalBackend),
}

impl CommBackend {
    /// Starts a backend. Collective, if it is MPI.
    pub fn new(kind: BackendKind) -> Result<Self, BackendError> {
        let launched = || LAUNCHER_VARIABLES.iter().any(|name| env::var_os(name).is_some());
        match kind {
            BackendKind::Auto if cfg!(feature = "mpi") && launched() => Self::new(BackendKind::Mpi),
            BackendKind::Auto | BackendKind::Local => Ok(Self::Local(LocalBackend)),
            #[cfg(feature = "mpi")]
            BackendKind::Mpi => Ok(Self::Mpi(Box::new(super::FerrompiBackend::new()?))),
            #[cfg(not(feature = "mpi"))]
            BackendKind::Mpi => {
                Err(BackendError::BackendNotAvailable { requested: "mpi".into(), available: available_backends() })
            }
        }
    }
}

macro_rules! either {
    ($choice:expr, $inner:ident => $call:expr) => {
        match $choice {
            #[cfg(feature = "mpi")]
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
        either!(self, backend => backend.allgatherv(send, recv, counts, displs))
    }

    fn allreduce<T: CommData>(&self, send: &[T], recv: &mut [T], op: ReduceOp) -> Result<(), CommError> {
        either!(self, backend => backend.allreduce(send, recv, op))
    }

    fn broadcast<T: CommData>(&self, buf: &mut [T], root: usize) -> Result<(), CommError> {
        either!(self, backend => backend.broadcast(buf, root))
    }

    fn barrier(&self) -> Result<(), CommError> {
        either!(self, backend => backend.barrier())
    }

    fn rank(&self) -> usize {
        either!(self, backend => backend.rank())
    }

    fn size(&self) -> usize {
        either!(self, backend => backend.size())
    }

    fn abort(&self, error_code: i32) -> ! {
        either!(self, backend => backend.abort(error_code))
    }
}

impl TopologyProvider for CommBackend {
    fn topology(&self) -> &ExecutionTopology {
        either!(self, backend => backend.topology())
    }
}

impl SharedMemoryProvider for CommBackend {
    type Region<T: CommData> = CommRegion<T>;

    fn create_shared_region<T: CommData>(&self, count: usize) -> Result<CommRegion<T>, CommError> {
        match self {
            #[cfg(feature = "mpi")]
            Self::Mpi(backend) => backend.create_shared_region(count).map(CommRegion::Mpi),
            Self::Local(backend) => backend.create_shared_region(count).map(CommRegion::Local),
        }
    }

    fn split_local(&self) -> Result<Box<dyn LocalCommunicator>, CommError> {
        either!(self, backend => backend.split_local())
    }

    fn is_leader(&self) -> bool {
        either!(self, backend => backend.is_leader())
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
            #[cfg(feature = "mpi")]
            (Self::Mpi(backend), CommRegion::Mpi(region)) => backend.allgatherv_shared(send, region, counts, displs),
            #[cfg(feature = "mpi")]
            (Self::Mpi(backend), _) => backend.agree_to_gather(Err(super::ferrompi::foreign_region())),
            #[cfg(feature = "mpi")]
            _ => Err(super::ferrompi::foreign_region()),
        }
    }
}

/// Either backend's region.
#[derive(Debug)]
#[non_exhaustive]
pub enum CommRegion<T: CommData> {
    /// A shared window.
    #[cfg(feature = "mpi")]
    Mpi(super::FerrompiRegion<T>),
    /// A vector.
    Local(HeapRegion<T>),
}

impl<T: CommData> SharedRegion<T> for CommRegion<T> {
    fn as_slice(&self) -> &[T] {
        either!(self, region => region.as_slice())
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        either!(self, region => region.as_mut_slice())
    }

    fn fence(&self) -> Result<(), CommError> {
        either!(self, region => region.fence())
    }

    fn try_update<E: From<CommError>>(&mut self, write: impl FnOnce(&mut [T]) -> Result<(), E>) -> Result<(), E> {
        either!(self, region => region.try_update(write))
    }

    fn update_parts<R>(&mut self, row_len: usize, write: impl FnOnce(usize, &mut [T]) -> R) -> Result<R, CommError> {
        either!(self, region => region.update_parts(row_len, write))
    }
}
