//! Starting the MPI backend, and its collective operations.

use std::sync::atomic::AtomicU64;

use super::error::{failure, initialization_failed};
use crate::backend::checks;
use crate::backend::communicator::{CommData, Communicator, ReduceOp};
use crate::backend::error::{BackendError, CommError};
use crate::backend::floats;
use crate::backend::kind::BackendKind;
use crate::backend::topology::{ExecutionTopology, HostInfo, MpiRuntimeInfo, SlurmJobInfo, TopologyProvider};
use crate::base::blocks::Blocks;
use crate::comm::Nodes;
use crate::comm::acceleration::{self, Collectives};
use crate::data::{self, WithoutC};
use crate::error::{Error, MpiErrorClass};
use crate::init::{InitGuard, Mpi, TopologyInfo};
use crate::library;
use crate::lifecycle::ThreadLevel;
use crate::{comm, error};

/// The backend over MPI. Making it is collective, and so is dropping one that has initialised MPI.
///
/// On a thread that may not call MPI, its operations give [`CommError::CollectiveFailed`]. If the backend is dropped on
/// such a thread, MPI is finalised only when the process exits, either on the thread that initialised MPI or after that
/// thread has ended.
#[derive(Debug)]
pub struct FerrompiBackend {
    given: comm::Communicator,
    /// The same communicator, accelerated if it can be.
    pub(super) comm: comm::Communicator,
    /// The ranks of `comm` on this rank's node.
    pub(super) node: comm::Communicator,
    /// `None` if all the ranks are on one node.
    pub(super) nodes: Option<Nodes>,
    pub(super) regions_made: AtomicU64,
    topology: ExecutionTopology,
    /// This is the last field, so that MPI is finalised after the others have been dropped.
    _init_guard: Option<InitGuard>,
}

impl FerrompiBackend {
    /// Initialises MPI at [`ThreadLevel::Funneled`] with `MPI_Init_thread`, and makes a backend of all the ranks of
    /// `MPI_COMM_WORLD`. Collective.
    ///
    /// Dropping the backend finalises MPI.
    ///
    /// # Errors
    ///
    /// [`BackendError::InitializationFailed`] if MPI has been initialised before or cannot be initialised, and the
    /// errors of [`Self::from_communicator`].
    #[track_caller]
    #[inline]
    pub fn new() -> Result<Self, BackendError> {
        let mpi = Mpi::init_thread(ThreadLevel::Funneled).map_err(initialization_failed)?;
        let backend = Self::from_communicator(mpi.world())?;
        Ok(Self { _init_guard: mpi.into_init_guard(), ..backend })
    }

    /// Makes a backend of the ranks of `comm`. Finalising MPI remains the caller's job. Collective.
    ///
    /// It finds the nodes with `MPI_Comm_split_type`, [accelerates](crate::Communicator::accelerated) its collectives,
    /// and gathers the hosts' names with `MPI_Allgatherv`.
    ///
    /// # Errors
    ///
    /// [`BackendError::InitializationFailed`], with one of the [usual errors](crate::Error#errors-of-every-call) as its
    /// source.
    #[track_caller]
    #[inline]
    pub fn from_communicator(comm: comm::Communicator) -> Result<Self, BackendError> {
        Self::start(comm).map_err(initialization_failed)
    }

    #[track_caller]
    #[inline]
    fn start(given: comm::Communicator) -> error::Result<Self> {
        let _turn = given.take_turn("FerrompiBackend::new")?;
        let plain = given.plain();
        let node = plain.split_shared()?;
        let on_one_node = node.size() == plain.size();
        let comm = plain.accelerate(acceleration::setting().unwrap_or(Collectives::ALL))?;
        Ok(Self {
            nodes: if on_one_node { None } else { Some(plain.find_nodes(&node)?) },
            topology: execution_topology(&TopologyInfo::gather(&plain)?, plain.size() as usize),
            given,
            comm,
            node,
            regions_made: AtomicU64::new(0),
            _init_guard: None,
        })
    }

    /// Whether the backend's collectives [go through shared memory](crate::Communicator::accelerated). Not collective,
    /// and it makes no MPI call.
    ///
    /// They do unless no two ranks share a node, shared memory cannot be had, or `COBRE_MPI_ACCELERATE` is 0.
    #[inline]
    pub fn is_accelerated(&self) -> bool {
        self.comm.is_accelerated()
    }

    /// The [`Communicator`](crate::Communicator) of the same ranks, for operations that the backend lacks. Not
    /// collective, and it makes no MPI call.
    ///
    /// A collective on it matches one of the backend's on other ranks only if `COBRE_MPI_ACCELERATE` is 0. A
    /// minimum or a maximum of floats never does.
    #[inline]
    pub fn communicator(&self) -> &comm::Communicator {
        &self.given
    }
}

impl Communicator for FerrompiBackend {
    #[inline]
    fn allgatherv<T: CommData>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError> {
        let blocks = Blocks { counts, displs };
        if let Err(error) = self.comm.allgatherv_large(send, recv, counts, displs) {
            // The communicator makes the same checks, so ours run only after a failure, to get the error's numbers.
            checks::allgatherv("allgatherv", self, send.len(), recv.len(), blocks)?;
            return Err(failure::<T>("allgatherv", recv.len(), error));
        }
        Ok(())
    }

    #[inline]
    fn allreduce<T: CommData>(&self, send: &[T], recv: &mut [T], op: ReduceOp) -> Result<(), CommError> {
        self.comm.check_arguments("allreduce", checks::allreduce(send, recv, op))?;
        let reduced = self.comm.allreduce(send, recv, reduction(op));
        reduced.map_err(|error| failure::<T>("allreduce", recv.len(), error))?;
        floats::canonicalize_nans(recv);
        Ok(())
    }

    #[inline]
    fn broadcast<T: CommData>(&self, buf: &mut [T], root: usize) -> Result<(), CommError> {
        self.comm.check_arguments("broadcast", checks::root(self, root))?;
        self.comm.broadcast(buf, root as i32).map_err(|error| match error {
            Error::Mpi { class: MpiErrorClass::Root, .. } => CommError::InvalidRoot { root, size: self.size() },
            other => failure::<T>("broadcast", buf.len(), other),
        })
    }

    #[inline]
    fn barrier(&self) -> Result<(), CommError> {
        self.comm.barrier().map_err(|error| failure::<u8>("barrier", 0, error))
    }

    #[inline]
    fn rank(&self) -> usize {
        self.comm.rank() as usize
    }

    #[inline]
    fn size(&self) -> usize {
        self.comm.size() as usize
    }

    #[inline]
    fn abort(&self, error_code: i32) -> ! {
        self.comm.abort(error_code)
    }
}

#[inline]
fn reduction(op: ReduceOp) -> WithoutC {
    WithoutC(match op {
        ReduceOp::Sum => data::ReduceOp::Sum,
        ReduceOp::Min => data::ReduceOp::Min,
        ReduceOp::Max => data::ReduceOp::Max,
        ReduceOp::BitwiseOr => data::ReduceOp::BitwiseOr,
    })
}

impl TopologyProvider for FerrompiBackend {
    #[inline]
    fn topology(&self) -> &ExecutionTopology {
        &self.topology
    }
}

#[inline]
fn execution_topology(found: &TopologyInfo, world_size: usize) -> ExecutionTopology {
    let hosts = found.hosts().iter().map(|host| HostInfo {
        hostname: host.hostname.clone(),
        ranks: host.ranks.iter().map(|&rank| rank as usize).collect(),
    });
    let mpi = MpiRuntimeInfo {
        library_version: library::loaded().to_string(),
        standard_version: found.standard_version().into(),
        thread_level: format!("{:?}", found.thread_level()),
    };
    let slurm = found.slurm().cloned().map(|job| SlurmJobInfo {
        job_id: job.job_id,
        node_list: job.node_list,
        cpus_per_task: job.cpus_per_task.and_then(|cpus| cpus.try_into().ok()),
    });
    ExecutionTopology { backend: BackendKind::Mpi, world_size, hosts: hosts.collect(), mpi: Some(mpi), slurm }
}
