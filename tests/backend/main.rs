//! The backends and the SDDP example. What needs no MPI also runs with `--no-default-features`.
#![allow(clippy::undocumented_unsafe_blocks)]

mod choice;
mod conformance;
#[cfg(feature = "_api")]
mod ferrompi;
mod regions;
#[cfg(feature = "_api")]
mod routes;
mod sddp;
