//! What needs no MPI. The backend traits and `LocalBackend` rest on this alone.
#![cfg_attr(not(feature = "mpi"), allow(dead_code, unused_imports, reason = "the rest is for the safe layer"))]

pub(crate) mod blocks;
pub(crate) mod element;
pub(crate) mod ids;
pub(crate) mod launchers;
pub(crate) mod scratch;
pub mod slurm;
#[cfg(feature = "mpi")]
pub(crate) mod system;
pub(crate) mod test_overrides;
