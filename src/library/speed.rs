//! Which ways of doing a thing are faster on which library. `scripts/bench` gives the evidence.

use super::identity::{Vendor, loaded};

/// Whether an alltoall among that many ranks, with blocks of that many bytes, is faster through our shared memory. A
/// library copies a long block once, where we copy it twice.
pub(crate) fn accelerated_alltoall_pays(ranks: usize, block: usize) -> bool {
    if ranks > 2 { block <= 256 << 10 } else { block <= 8 << 20 || loaded().vendor() != Vendor::Intel }
}
