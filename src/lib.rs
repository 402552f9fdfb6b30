//! MPI for Rust.

#[cfg(feature = "mpi")]
pub mod api;
