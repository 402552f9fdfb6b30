//! The backend of one process.

use std::sync::LazyLock;

use super::communicator::{CommData, Communicator, ReduceOp};
use super::error::CommError;
use super::kind::BackendKind;
use super::shared::{LocalCommunicator, SharedMemoryProvider, SharedRegion};
use super::topology::{ExecutionTopology, HostInfo, TopologyProvider};
use super::{checks, floats};
use crate::base::blocks::Blocks;

/// The backend of one process, which is rank 0 of 1.
///
/// It makes no MPI call and works on any thread. It refuses the same arguments as the MPI backend, so a mistake shows
/// without a cluster.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalBackend;

/// Both [`Communicator`] and [`LocalCommunicator`] have these methods. They are repeated here so that a call is not
/// ambiguous when both traits are in scope.
impl LocalBackend {
    /// This process's rank, which is always 0.
    #[inline]
    pub fn rank(&self) -> usize {
        0
    }

    /// The number of ranks, which is always 1.
    #[inline]
    pub fn size(&self) -> usize {
        1
    }

    /// Returns at once, since there is no other rank to wait for.
    ///
    /// # Errors
    ///
    /// It never fails. The `Result` matches the traits' methods.
    #[inline]
    pub fn barrier(&self) -> Result<(), CommError> {
        Ok(())
    }
}

impl LocalBackend {
    /// An allgatherv of one rank: checks the arguments, and copies `send` into its block.
    fn gather_own_block<T: CommData>(
        &self,
        operation: &'static str,
        send: &[T],
        recv: &mut [T],
        blocks: Blocks<'_, usize>,
    ) -> Result<(), CommError> {
        checks::allgatherv(operation, self, send.len(), recv.len(), blocks)?;
        recv[blocks.range(0)].copy_from_slice(send);
        Ok(())
    }
}

impl LocalCommunicator for LocalBackend {
    #[inline]
    fn rank(&self) -> usize {
        self.rank()
    }

    #[inline]
    fn size(&self) -> usize {
        self.size()
    }

    #[inline]
    fn barrier(&self) -> Result<(), CommError> {
        self.barrier()
    }
}

impl Communicator for LocalBackend {
    #[inline]
    fn rank(&self) -> usize {
        self.rank()
    }

    #[inline]
    fn size(&self) -> usize {
        self.size()
    }

    #[inline]
    fn barrier(&self) -> Result<(), CommError> {
        self.barrier()
    }

    fn allgatherv<T: CommData>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError> {
        self.gather_own_block("allgatherv", send, recv, Blocks { counts, displs })
    }

    fn allreduce<T: CommData>(&self, send: &[T], recv: &mut [T], op: ReduceOp) -> Result<(), CommError> {
        checks::allreduce(send, recv, op)?;
        recv.copy_from_slice(send);
        floats::canonicalize_nans(recv);
        Ok(())
    }

    fn broadcast<T: CommData>(&self, _: &mut [T], root: usize) -> Result<(), CommError> {
        checks::root(self, root)
    }
}

/// The shared region of a [`LocalBackend`]. With one process there is nothing to share, so it is an ordinary vector.
#[derive(Debug)]
pub struct HeapRegion<T>(Vec<T>);

impl<T: CommData> SharedRegion<T> for HeapRegion<T> {
    fn as_slice(&self) -> &[T] {
        &self.0
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.0
    }

    fn fence(&self) -> Result<(), CommError> {
        Ok(())
    }
}

impl SharedMemoryProvider for LocalBackend {
    type Region<T: CommData> = HeapRegion<T>;

    fn create_shared_region<T: CommData>(&self, count: usize) -> Result<HeapRegion<T>, CommError> {
        match bytemuck::try_zeroed_vec(count) {
            Ok(zeros) => Ok(HeapRegion(zeros)),
            Err(()) => Err(CommError::no_memory::<T>(count, "the allocator refused")),
        }
    }

    #[inline]
    fn split_local(&self) -> Result<Box<dyn LocalCommunicator>, CommError> {
        Ok(Box::new(Self))
    }

    #[inline]
    fn is_leader(&self) -> bool {
        true
    }

    fn allgatherv_shared<T: CommData>(
        &self,
        send: &[T],
        region: &mut HeapRegion<T>,
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError> {
        self.gather_own_block("allgatherv_shared", send, &mut region.0, Blocks { counts, displs })
    }
}

impl TopologyProvider for LocalBackend {
    #[inline]
    fn topology(&self) -> &ExecutionTopology {
        static TOPOLOGY: LazyLock<ExecutionTopology> = LazyLock::new(|| ExecutionTopology {
            backend: BackendKind::Local,
            world_size: 1,
            hosts: vec![HostInfo { hostname: gethostname::gethostname().to_string_lossy().into(), ranks: vec![0] }],
            mpi: None,
            slurm: None,
        });
        &TOPOLOGY
    }
}
