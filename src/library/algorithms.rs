//! What a library's choice of algorithm depends on.

use super::identity::{Vendor, loaded};

/// Whether a reduce or an allreduce of `count` numbers matches between ranks with a predefined operation and ranks with
/// a user's commutative one. MPICH and its relatives cut a buffer into shares only for a predefined operation.
// Inlined, its tests would come before the caller's own, which most operations fail.
#[inline(never)]
pub(crate) fn reduces_alike_by_any_operation(count: usize) -> bool {
    count <= 1 || loaded().vendor() == Vendor::OpenMpi
}
