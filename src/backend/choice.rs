//! Choosing a backend at run time.

use std::env;
use std::str::FromStr;

use super::{
    BackendError, CommData, CommError, Communicator, ExecutionTopology, LocalBackend, ReduceOp, TopologyProvider,
};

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
    ($choice:expr, $backend:ident => $call:expr) => {
        match $choice {
            #[cfg(feature = "mpi")]
            CommBackend::Mpi(boxed) => {
                let $backend = &**boxed;
                $call
            }
            CommBackend::Local($backend) => $call,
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
        either!(self, backend => Communicator::barrier(backend))
    }

    fn rank(&self) -> usize {
        either!(self, backend => Communicator::rank(backend))
    }

    fn size(&self) -> usize {
        either!(self, backend => Communicator::size(backend))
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
