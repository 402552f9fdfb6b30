//! The backends and the SDDP example. What needs no MPI also runs with `--no-default-features`.
#![allow(clippy::undocumented_unsafe_blocks)]

mod choice;
mod conformance;
#[cfg(feature = "any-mpi")]
mod ferrompi;
#[cfg(feature = "any-mpi")]
mod reductions;
mod regions;
mod sddp;
