//! The build script. `linked` and `portable` are its two ways to make `api`, and the rest serves both.
//!
//! Both write their code as text, since the portable build is to compile no dependency for its build script.

mod cargo;
mod error;
mod functions;
#[cfg(not(feature = "portable"))]
mod linked;
#[cfg(feature = "portable")]
mod portable;
mod provision;
mod rust;
mod table;
mod version;

#[cfg(not(feature = "portable"))]
pub use linked::build;
#[cfg(feature = "portable")]
pub use portable::build;
