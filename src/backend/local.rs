//! The backend of one process.

use std::sync::LazyLock;

use super::{BackendKind, CommData, CommError, Communicator, ExecutionTopology, HostInfo, ReduceOp, TopologyProvider};
use super::{LocalCommunicator, SharedMemoryProvider, SharedRegion, checks, floats};
use crate::blocks::Blocks;

/// Rank 0 of 1. It needs no MPI, and refuses the same arguments as the MPI backend. It works on any thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalBackend;

/// Both [`Communicator`] and [`LocalCommunicator`] have these. Being here too, they are never ambiguous.
impl LocalBackend {
    /// 0.
    pub fn rank(&self) -> usize {
        0
    }

    /// 1.
    pub fn size(&self) -> usize {
        1
    }

    /// Returns at once.
    pub fn barrier(&self) -> Result<(), CommError> {
        Ok(())
    }
}

impl LocalBackend {
    fn place<T: CommData>(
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

macro_rules! as_the_only_rank {
    () => {
        fn rank(&self) -> usize {
            self.rank()
        }

        fn size(&self) -> usize {
            self.size()
        }

        fn barrier(&self) -> Result<(), CommError> {
            self.barrier()
        }
    };
}

impl LocalCommunicator for LocalBackend {
    as_the_only_rank!();
}

impl Communicator for LocalBackend {
    as_the_only_rank!();

    fn allgatherv<T: CommData>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError> {
        self.place("allgatherv", send, recv, Blocks { counts, displs })
    }

    fn allreduce<T: CommData>(&self, send: &[T], recv: &mut [T], op: ReduceOp) -> Result<(), CommError> {
        checks::allreduce(send, recv, op)?;
        recv.copy_from_slice(send);
        floats::settle_nans(recv);
        Ok(())
    }

    fn broadcast<T: CommData>(&self, _: &mut [T], root: usize) -> Result<(), CommError> {
        checks::root(self, root)
    }
}

/// [`LocalBackend`]'s region: a vector.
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
        let refused = |()| CommError::no_memory::<T>(count, "the allocator refused");
        bytemuck::try_zeroed_vec(count).map(HeapRegion).map_err(refused)
    }

    fn split_local(&self) -> Result<Box<dyn LocalCommunicator>, CommError> {
        Ok(Box::new(Self))
    }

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
        self.place("allgatherv_shared", send, &mut region.0, Blocks { counts, displs })
    }
}

impl TopologyProvider for LocalBackend {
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
