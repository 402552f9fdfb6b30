//! What a library's choice of algorithm depends on.

use super::defects::Defect;
use super::identity::{Vendor, loaded};

/// Whether a reduce or an allreduce of `count` numbers matches between ranks with a predefined operation and ranks with
/// a user's commutative one. MPICH and its relatives cut a buffer into shares only for a predefined operation.
// Inlined, its tests would come before the caller's own, which most operations fail.
#[inline(never)]
pub(crate) fn reduces_alike_by_any_operation(count: usize) -> bool {
    count <= 1 || loaded().vendor() == Vendor::OpenMpi
}

/// Whether any allreduce on so many ranks may meet [`Defect::FewElementAllreduce`]. More than 64 may be on fewer nodes.
#[inline]
pub(crate) fn may_abort_an_allreduce(ranks: i32) -> bool {
    ranks > 32 && Defect::FewElementAllreduce.is_present()
}

/// Whether this one may. The algorithm that aborts gives a share to each of a power of two of the ranks, or of the nodes.
#[inline]
pub(crate) fn may_abort_this_allreduce(ranks: i32, count: usize, element_size: usize) -> bool {
    let most_shares = if ranks < 64 { 32 } else { 64 };
    may_abort_an_allreduce(ranks) && count < most_shares && count * element_size >= 128
}
