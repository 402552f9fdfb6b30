//! Which ways of doing a thing are faster on which library. `scripts/bench` gives the evidence.

use super::identity::{Vendor, loaded};

/// Whether a round of a small persistent allreduce beats the blocking call.
pub(crate) fn persistent_allreduce_pays() -> bool {
    let library = loaded();
    (library.vendor(), library.version().major, library.version().minor) == (Vendor::Mpich, 4, 0)
}

/// Whether an alltoall in which each rank sends this many bytes is faster through our shared memory.
pub(crate) fn accelerated_alltoall_pays(bytes: usize) -> bool {
    bytes <= 16 << 20 || loaded().vendor() != Vendor::Intel
}
