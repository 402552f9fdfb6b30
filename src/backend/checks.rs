//! The checks that every backend makes, so that a bug shows on a laptop as it would on a cluster.

use super::communicator::{CommData, Communicator, ReduceOp};
use super::error::CommError;
use crate::base::blocks::{Blocks, BlocksError};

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
    // Ascending blocks are the usual case, and need no sorting to be checked.
    if !blocks.is_ascending(comm.size(), recv_len)
        && let Err(error) = blocks.check_disjoint(comm.size(), recv_len)
    {
        return match error {
            BlocksError::Counts { ranks, actual } | BlocksError::Displacements { ranks, actual } => {
                wrong_size(operation, ranks, actual)
            }
            BlocksError::Outside { end, len, .. } => wrong_size(operation, end.try_into().unwrap_or(usize::MAX), len),
            BlocksError::Overlap { end, start, .. } => wrong_size(operation, end, start),
            BlocksError::Negative { .. } => unreachable!("a usize is not negative"),
        };
    }
    let own_count = blocks.count(comm.rank());
    if send_len != own_count {
        return wrong_size(operation, own_count, send_len);
    }
    Ok(())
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

/// The number of rows in a region of `len` elements, which must hold whole rows.
#[inline]
pub(super) fn rows(len: usize, row_len: usize) -> Result<usize, CommError> {
    match len.checked_next_multiple_of(row_len) {
        Some(whole) if whole == len => Ok(len / row_len),
        Some(whole) => wrong_size("update_parts", whole, len),
        None => wrong_size("update_parts", 1, row_len),
    }
}
