//! The backend of one process.

use std::sync::LazyLock;

use super::{BackendKind, CommData, CommError, Communicator, ExecutionTopology, HostInfo, ReduceOp, TopologyProvider};
use super::{checks, floats};
use crate::blocks::Blocks;

/// Rank 0 of 1. It needs no MPI, and refuses exactly what the MPI backend refuses.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalBackend;

impl Communicator for LocalBackend {
    fn allgatherv<T: CommData>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError> {
        let blocks = Blocks { counts, displs };
        checks::allgatherv(self, send.len(), recv.len(), blocks)?;
        recv[blocks.range(0)].copy_from_slice(send);
        Ok(())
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

    fn barrier(&self) -> Result<(), CommError> {
        Ok(())
    }

    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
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
