//! The build script. `linked` and `portable` are its two ways to make `api`, and the rest serves both.
//!
//! Both write their code as text, since the portable build is to compile no dependency for its build script.

mod cargo;
mod error;
mod functions;
#[cfg(all(feature = "mpi", not(feature = "portable")))]
mod linked;
#[cfg(any(feature = "portable", not(feature = "mpi")))]
mod portable;
mod provision;
mod rust;
mod table;
mod version;

#[cfg(all(feature = "mpi", not(feature = "portable")))]
pub use linked::build;
#[cfg(any(feature = "portable", not(feature = "mpi")))]
pub use portable::build;
