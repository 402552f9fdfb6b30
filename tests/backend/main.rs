//! The backends and the SDDP example. What needs no MPI also runs with `--no-default-features`.
#![allow(clippy::undocumented_unsafe_blocks)]

mod choice;
mod conformance;
#[cfg(feature = "mpi")]
mod ferrompi;
mod ordering;
mod regions;
#[cfg(feature = "mpi")]
mod routes;
mod sddp;
