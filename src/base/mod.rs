//! What needs no MPI. The backend traits and `LocalBackend` rest on this alone.
#![cfg_attr(not(feature = "_api"), allow(dead_code, unused_imports, reason = "the rest is for the safe layer"))]

pub(crate) mod backoff;
pub(crate) mod blocks;
#[cfg(feature = "_api")]
pub(crate) mod copy;
#[cfg(feature = "_api")]
pub(crate) mod cores;
#[cfg(feature = "_api")]
pub(crate) mod digest;
pub(crate) mod element;
#[cfg(feature = "_api")]
pub(crate) mod environment;
pub(crate) mod ids;
pub(crate) mod launchers;
#[cfg(feature = "_api")]
pub(crate) mod loader;
#[cfg(feature = "_api")]
pub(crate) mod opaque;
#[cfg(feature = "_api")]
pub(crate) mod pace;
pub(crate) mod pieces;
#[cfg(feature = "_api")]
pub(crate) mod pmi;
pub(crate) mod scratch;
pub(crate) mod settings;
pub mod slurm;
pub(crate) mod stderr;
#[cfg(feature = "_api")]
pub(crate) mod system;
pub(crate) mod test_overrides;
pub(crate) mod test_reports;
#[cfg(feature = "_api")]
pub(crate) mod threads;
#[cfg(feature = "_api")]
pub(crate) mod ucx;
