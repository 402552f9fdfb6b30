//! The checks that every backend makes, so that a bug shows on a laptop as it would on a cluster.

use super::{CommData, CommError, Communicator, ReduceOp};
use crate::blocks::{Blocks, Fault};

fn wrong_size(operation: &'static str, expected: usize, actual: usize) -> Result<(), CommError> {
    Err(CommError::InvalidBufferSize { operation, expected, actual })
}

pub(super) fn allgatherv(
    comm: &impl Communicator,
    send_len: usize,
    recv_len: usize,
    blocks: Blocks<'_, usize>,
) -> Result<(), CommError> {
    let (expected, actual) = match blocks.check_disjoint(comm.size(), recv_len) {
        Ok(()) if send_len == blocks.count(comm.rank()) => return Ok(()),
        Ok(()) => (blocks.count(comm.rank()), send_len),
        Err(Fault::Counts { ranks, actual } | Fault::Displacements { ranks, actual }) => (ranks, actual),
        Err(Fault::Outside { end, len, .. }) => (end.try_into().unwrap_or(usize::MAX), len),
        Err(Fault::Overlap { end, start, .. }) => (end, start),
        Err(Fault::Negative { .. }) => unreachable!("a usize is not negative"),
    };
    wrong_size("allgatherv", expected, actual)
}

#[inline]
pub(super) fn allreduce<T: CommData>(send: &[T], recv: &[T], op: ReduceOp) -> Result<(), CommError> {
    if send.len() != recv.len() {
        return wrong_size("allreduce", send.len(), recv.len());
    }
    if send.is_empty() {
        return wrong_size("allreduce", 1, 0);
    }
    if op == ReduceOp::BitwiseOr && T::TAG.is_float() {
        let message = format!("BitwiseOr is for integers, not for {}", std::any::type_name::<T>());
        return Err(CommError::CollectiveFailed { operation: "allreduce", mpi_error_code: -1, message });
    }
    Ok(())
}

#[inline]
pub(super) fn root(comm: &impl Communicator, root: usize) -> Result<(), CommError> {
    if root < comm.size() { Ok(()) } else { Err(CommError::InvalidRoot { root, size: comm.size() }) }
}
