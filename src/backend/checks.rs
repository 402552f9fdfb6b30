//! The checks that every backend makes, so that a bug shows on a laptop as it would on a cluster.

use super::{CommData, CommError, Communicator, ReduceOp};
use crate::blocks::{Blocks, Fault};

fn wrong_size<T>(operation: &'static str, expected: usize, actual: usize) -> Result<T, CommError> {
    Err(CommError::InvalidBufferSize { operation, expected, actual })
}

pub(super) fn allgatherv(
    operation: &'static str,
    comm: &impl Communicator,
    send_len: usize,
    recv_len: usize,
    blocks: Blocks<'_, usize>,
) -> Result<(), CommError> {
    let usual = blocks.is_ascending(comm.size(), recv_len);
    let (expected, actual) = match if usual { Ok(()) } else { blocks.check_disjoint(comm.size(), recv_len) } {
        Ok(()) if send_len == blocks.count(comm.rank()) => return Ok(()),
        Ok(()) => (blocks.count(comm.rank()), send_len),
        Err(Fault::Counts { ranks, actual } | Fault::Displacements { ranks, actual }) => (ranks, actual),
        Err(Fault::Outside { end, len, .. }) => (end.try_into().unwrap_or(usize::MAX), len),
        Err(Fault::Overlap { end, start, .. }) => (end, start),
        Err(Fault::Negative { .. }) => unreachable!("a usize is not negative"),
    };
    wrong_size(operation, expected, actual)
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
        return Err(CommError::refused("allreduce", message));
    }
    Ok(())
}

#[inline]
pub(super) fn root(comm: &impl Communicator, root: usize) -> Result<(), CommError> {
    if root < comm.size() { Ok(()) } else { Err(CommError::InvalidRoot { root, size: comm.size() }) }
}

/// The number of rows in a region.
pub(super) fn rows(len: usize, row_len: usize) -> Result<usize, CommError> {
    match len.checked_next_multiple_of(row_len) {
        Some(whole) if whole == len => Ok(len / row_len),
        Some(whole) => wrong_size("update_parts", whole, len),
        None => wrong_size("update_parts", 1, row_len),
    }
}
