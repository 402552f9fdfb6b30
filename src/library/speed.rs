//! Which ways of doing a thing are faster on which library. `scripts/bench ratios` has the evidence.

use super::identity::{Vendor, loaded};

/// Whether a round of a small persistent allreduce beats the blocking call.
pub(crate) fn persistent_allreduce_pays() -> bool {
    let library = loaded();
    (library.vendor(), library.version().major, library.version().minor) == (Vendor::Mpich, 4, 0)
}

/// The most bytes for which two ranks on a node gather faster by `MPI_Sendrecv` than by `MPI_Allgatherv`.
pub(crate) fn swapping_pays_up_to() -> Option<usize> {
    match loaded().vendor() {
        Vendor::Mpich if loaded().version().major < 4 => Some(1 << 19),
        Vendor::Mpich | Vendor::Mvapich => Some(usize::MAX),
        Vendor::Intel => Some(1 << 19),
        Vendor::OpenMpi | Vendor::Other => None,
    }
}
