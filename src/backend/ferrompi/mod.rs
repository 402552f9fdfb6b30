//! The backend over MPI.

mod board;
mod copy;
mod nodes;
mod pair;
mod region;
mod route;
mod slots;

use std::sync::atomic::AtomicU64;

use bytemuck::{cast_slice, cast_slice_mut};
use nodes::Leaders;
use pair::Pair;
pub use region::FerrompiRegion;
pub(super) use region::foreign_region;
pub use route::AllreduceRoute;
use route::Route;

use super::floats::{self, Key};
use super::{BackendError, BackendKind, CommData, CommError, Communicator, ReduceOp, checks};
use super::{ExecutionTopology, HostInfo, MpiRuntimeInfo, SlurmJobInfo, TopologyProvider};
use crate::blocks::Blocks;
use crate::lifecycle::Lease;
use crate::{DatatypeTag, Error, Mpi, MpiErrorClass, ThreadLevel, TopologyInfo, checked, library};

/// The backend over MPI. Making it and dropping it are collective.
///
/// On a thread that may not call MPI, its operations give [`CommError::CollectiveFailed`]. Dropped on such a
/// thread, it leaves finalising until the process exits, on the first thread or after that one has ended.
#[derive(Debug)]
pub struct FerrompiBackend {
    comm: crate::Communicator,
    node: crate::Communicator,
    /// `None` on followers, and on one node.
    leaders: Option<Leaders>,
    route: Route,
    pair: Option<Pair>,
    regions_made: AtomicU64,
    topology: ExecutionTopology,
    /// Last, so that MPI outlives the rest.
    _lease: Option<Lease>,
}

impl FerrompiBackend {
    /// Initialises MPI at [`ThreadLevel::Funneled`], and takes all ranks. Dropping it finalises MPI.
    /// It fails if MPI has been initialised before.
    pub fn new() -> Result<Self, BackendError> {
        let mpi = Mpi::init_thread(ThreadLevel::Funneled).map_err(initialization_failed)?;
        let backend = Self::from_communicator(mpi.world())?;
        Ok(Self { _lease: mpi.into_lease(), ..backend })
    }

    /// Takes the ranks of a communicator that the caller has. MPI stays the caller's to finalise.
    pub fn from_communicator(comm: crate::Communicator) -> Result<Self, BackendError> {
        Self::start(comm, AllreduceRoute::from_env()).map_err(initialization_failed)
    }

    /// Like [`Self::from_communicator`], with `route` in place of what `COBRE_MPI_ALLREDUCE` says.
    pub fn with_allreduce_route(comm: crate::Communicator, route: AllreduceRoute) -> Result<Self, BackendError> {
        Self::start(comm, Ok(Some(route))).map_err(initialization_failed)
    }

    fn start(comm: crate::Communicator, wish: crate::Result<Option<AllreduceRoute>>) -> crate::Result<Self> {
        let node = comm.split_shared()?;
        let on_one_node = node.size() == comm.size();
        Ok(Self {
            route: Route::open(&comm, on_one_node, wish)?,
            pair: if on_one_node && !checked::is_on() { Pair::new(&node)? } else { None },
            leaders: if on_one_node { None } else { Leaders::find(&comm, &node)? },
            topology: describe(&TopologyInfo::gather(&comm)?, comm.size() as usize),
            comm,
            node,
            regions_made: AtomicU64::new(0),
            _lease: None,
        })
    }

    /// The route that all ranks took. Asking for the shared one does not give it on several nodes, or if its window
    /// cannot be had.
    pub fn allreduce_route(&self) -> AllreduceRoute {
        self.route.kind()
    }

    /// The safe layer's communicator of the same ranks.
    pub fn communicator(&self) -> &crate::Communicator {
        &self.comm
    }

    fn is_on_one_node(&self) -> bool {
        self.node.size() == self.comm.size()
    }

    /// A minimum or maximum of floats, taken over their integer keys.
    fn extreme<K: Key>(&self, send: &[K], recv: &mut [K], op: ReduceOp, float: DatatypeTag) -> crate::Result<()> {
        recv.iter_mut().zip(send).for_each(|(key, bits)| *key = bits.encode(op == ReduceOp::Max));
        self.route.allreduce(&self.comm, (None, recv), op, float)?;
        recv.iter_mut().for_each(|key| *key = key.decode());
        Ok(())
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
        if let Some(pair) = self.pair.as_ref().filter(|pair| pair.pays_for::<T>(counts)) {
            checks::allgatherv("allgatherv", self, send.len(), recv.len(), blocks)?;
            return pair.swap(send, recv, blocks);
        }
        // The safe layer makes the same checks, so ours are needed only for their numbers.
        self.comm.allgatherv_large(send, recv, counts, displs).or_else(|error| {
            checks::allgatherv("allgatherv", self, send.len(), recv.len(), blocks)?;
            Err(failure::<T>("allgatherv", recv.len(), error))
        })
    }

    #[inline]
    fn allreduce<T: CommData>(&self, send: &[T], recv: &mut [T], op: ReduceOp) -> Result<(), CommError> {
        use ReduceOp::{Max, Min};
        self.comm.announce_fault("allreduce", checks::allreduce(send, recv, op))?;
        let reduced = match (T::TAG, op) {
            (DatatypeTag::F32, Min | Max) => self.extreme::<i32>(cast_slice(send), cast_slice_mut(recv), op, T::TAG),
            (DatatypeTag::F64, Min | Max) => self.extreme::<i64>(cast_slice(send), cast_slice_mut(recv), op, T::TAG),
            _ => self.route.allreduce(&self.comm, (Some(send), recv), op, T::TAG),
        };
        reduced.map_err(|error| failure::<T>("allreduce", recv.len(), error))?;
        floats::settle_nans(recv);
        Ok(())
    }

    #[inline]
    fn broadcast<T: CommData>(&self, buf: &mut [T], root: usize) -> Result<(), CommError> {
        self.comm.announce_fault("broadcast", checks::root(self, root))?;
        self.comm.broadcast(buf, root as i32).map_err(|error| match error {
            Error::Mpi { class: MpiErrorClass::Root, .. } => CommError::InvalidRoot { root, size: self.size() },
            other => failure::<T>("broadcast", buf.len(), other),
        })
    }

    #[inline]
    fn barrier(&self) -> Result<(), CommError> {
        self.route.barrier(&self.comm).map_err(|error| failure::<u8>("barrier", 0, error))
    }

    #[inline]
    fn rank(&self) -> usize {
        self.comm.rank() as usize
    }

    #[inline]
    fn size(&self) -> usize {
        self.comm.size() as usize
    }

    fn abort(&self, error_code: i32) -> ! {
        self.comm.abort(error_code)
    }
}

impl TopologyProvider for FerrompiBackend {
    fn topology(&self) -> &ExecutionTopology {
        &self.topology
    }
}

/// `len` is the length of the buffer that the library may have found fault with.
#[cold]
fn failure<T>(operation: &'static str, len: usize, error: Error) -> CommError {
    match error {
        Error::Finalized | Error::Mpi { class: MpiErrorClass::Comm, .. } => CommError::InvalidCommunicator,
        Error::Mpi { class: MpiErrorClass::Buffer | MpiErrorClass::Count, .. } => {
            CommError::InvalidBufferSize { operation, expected: len, actual: len }
        }
        Error::Mpi { class: MpiErrorClass::NoMem, message, .. } => CommError::no_memory::<T>(len, message),
        Error::Mpi { code, message, .. } => CommError::CollectiveFailed { operation, mpi_error_code: code, message },
        other => CommError::refused(operation, other),
    }
}

fn initialization_failed(error: Error) -> BackendError {
    BackendError::InitializationFailed { backend: "mpi".into(), source: error.into() }
}

fn describe(found: &TopologyInfo, world_size: usize) -> ExecutionTopology {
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
