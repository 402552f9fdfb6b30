//! The build script. `linked` and `portable` are its two ways to make `api`, and the rest serves both.

mod cargo;
mod error;
#[cfg(not(feature = "portable"))]
mod linked;
#[cfg(feature = "portable")]
mod portable;
mod rust;
mod table;
mod version;

#[cfg(not(feature = "portable"))]
pub use linked::build;
#[cfg(feature = "portable")]
pub use portable::build;
