//! The backend over MPI.

use bytemuck::{cast_slice, cast_slice_mut};

use super::floats::{self, Key};
use super::{BackendError, BackendKind, CommData, CommError, Communicator, ReduceOp, checks};
use super::{ExecutionTopology, HostInfo, MpiRuntimeInfo, SlurmJobInfo, TopologyProvider};
use crate::blocks::Blocks;
use crate::lifecycle::Lease;
use crate::{DatatypeTag, Error, Mpi, MpiErrorClass, ThreadLevel, TopologyInfo, library};

/// The backend over MPI.
///
/// On a thread that may not call MPI, its operations give [`CommError::CollectiveFailed`]. Dropped on such a
/// thread, it leaves finalising until the process exits, on the first thread or after that one has ended.
#[derive(Debug)]
pub struct FerrompiBackend {
    comm: crate::Communicator,
    node: crate::Communicator,
    topology: ExecutionTopology,
    /// Last, so that MPI outlives the rest.
    _lease: Option<Lease>,
}

impl FerrompiBackend {
    /// Initialises MPI at [`ThreadLevel::Funneled`], and takes all ranks. Collective, and so is dropping it,
    /// which finalises MPI. It fails if MPI has been initialised before.
    pub fn new() -> Result<Self, BackendError> {
        let mpi = Mpi::init_thread(ThreadLevel::Funneled).map_err(initialization_failed)?;
        let backend = Self::from_communicator(mpi.world())?;
        Ok(Self { _lease: Some(mpi.into_lease()), ..backend })
    }

    /// Takes the ranks of a communicator that the caller has. Collective. MPI stays the caller's to finalise.
    pub fn from_communicator(comm: crate::Communicator) -> Result<Self, BackendError> {
        let node = comm.split_shared().map_err(initialization_failed)?;
        let topology = describe(&TopologyInfo::gather(&comm).map_err(initialization_failed)?, comm.size() as usize);
        Ok(Self { comm, node, topology, _lease: None })
    }

    /// The safe layer's communicator of the same ranks.
    pub fn communicator(&self) -> &crate::Communicator {
        &self.comm
    }

    /// The ranks on this rank's node.
    pub fn node_communicator(&self) -> &crate::Communicator {
        &self.node
    }

    /// A minimum or maximum of floats, taken over their integer keys.
    fn extreme<K: Key>(&self, send: &[K], recv: &mut [K], op: crate::ReduceOp) -> crate::Result<()> {
        recv.iter_mut().zip(send).for_each(|(key, bits)| *key = bits.encode(op == crate::ReduceOp::Max));
        self.comm.allreduce_inplace(recv, op)?;
        recv.iter_mut().for_each(|key| *key = key.decode());
        Ok(())
    }

    /// `data` is the buffer, and `root` the root, that the library may have found fault with.
    #[cold]
    fn failure<T>(&self, operation: &'static str, data: &[T], root: usize, error: Error) -> CommError {
        match error {
            Error::Finalized | Error::Mpi { class: MpiErrorClass::Comm, .. } => CommError::InvalidCommunicator,
            Error::Mpi { class: MpiErrorClass::Root, .. } => CommError::InvalidRoot { root, size: self.size() },
            Error::Mpi { class: MpiErrorClass::Buffer | MpiErrorClass::Count, .. } => {
                CommError::InvalidBufferSize { operation, expected: data.len(), actual: data.len() }
            }
            Error::Mpi { class: MpiErrorClass::NoMem, message, .. } => {
                CommError::AllocationFailed { requested_bytes: size_of_val(data), message }
            }
            Error::Mpi { code, message, .. } => {
                CommError::CollectiveFailed { operation, mpi_error_code: code, message }
            }
            other => CommError::CollectiveFailed { operation, mpi_error_code: -1, message: other.to_string() },
        }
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
        // The safe layer makes the same checks, so ours are needed only for their numbers.
        self.comm.allgatherv_large(send, recv, counts, displs).or_else(|error| {
            checks::allgatherv(self, send.len(), recv.len(), Blocks { counts, displs })?;
            Err(self.failure("allgatherv", recv, 0, error))
        })
    }

    #[inline]
    fn allreduce<T: CommData>(&self, send: &[T], recv: &mut [T], op: ReduceOp) -> Result<(), CommError> {
        use crate::ReduceOp::{BitwiseOr, Max, Min, Sum};
        checks::allreduce(send, recv, op)?;
        let op = match op {
            ReduceOp::Sum => Sum,
            ReduceOp::Min => Min,
            ReduceOp::Max => Max,
            ReduceOp::BitwiseOr => BitwiseOr,
        };
        let reduced = match (T::TAG, op) {
            (DatatypeTag::F32, Min | Max) => self.extreme::<i32>(cast_slice(send), cast_slice_mut(recv), op),
            (DatatypeTag::F64, Min | Max) => self.extreme::<i64>(cast_slice(send), cast_slice_mut(recv), op),
            _ => self.comm.allreduce(send, recv, op),
        };
        reduced.map_err(|error| self.failure("allreduce", recv, 0, error))?;
        floats::settle_nans(recv);
        Ok(())
    }

    #[inline]
    fn broadcast<T: CommData>(&self, buf: &mut [T], root: usize) -> Result<(), CommError> {
        checks::root(self, root)?;
        self.comm.broadcast(buf, root as i32).map_err(|error| self.failure("broadcast", buf, root, error))
    }

    #[inline]
    fn barrier(&self) -> Result<(), CommError> {
        self.comm.barrier().map_err(|error| self.failure::<u8>("barrier", &[], 0, error))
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
