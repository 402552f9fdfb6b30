//! The backends and the SDDP example. What needs no MPI also runs with `--no-default-features`.
#![allow(clippy::undocumented_unsafe_blocks)]

mod choice;
mod conformance;
#[cfg(feature = "_api")]
mod ferrompi;
#[cfg(feature = "_api")]
mod reductions;
mod regions;
mod sddp;
