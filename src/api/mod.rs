//! Every procedure, type and constant of MPI 5.0, one to one with C, on every library.
//!
//! The build script generates this module for the library that it finds. Nothing appears or vanishes with
//! the library: what it lacks is narrowed or returns [`FeatureLevelError`], as each function's
//! documentation and [`PROCEDURES`] say.
//!
//! - Functions take C's parameters in C's order, and turn the return code into a `Result`. MPI returns a
//!   code only under the `MPI_ERRORS_RETURN` handler, which [`Mpi`](crate::Mpi) sets; by default it aborts.
//! - Handles are distinct types, and constants are read without `unsafe`. The few constants that are
//!   variables in some library, such as [`MPI_UNWEIGHTED`], are functions.
//! - A `_c` procedure takes counts by value as [`MPI_Count`], and through pointers as [`Count`], [`Displ`]
//!   or [`TypeDispl`], so a wrong width does not compile.
//! - [`MPI_Pcontrol`] passes only its `level`.
//!
//! ```
//! use cobre_mpi::api::{self, MPI_COMM_WORLD, MPI_DOUBLE, MPI_SUM};
//!
//! let mpi = cobre_mpi::Mpi::init()?;
//! let (mine, mut total) = (1.0_f64, 0.0_f64);
//! // SAFETY: MPI is initialised on this thread, and each buffer holds one double.
//! unsafe {
//!     api::MPI_Allreduce_c((&raw const mine).cast(), (&raw mut total).cast(), 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD)?;
//! }
//! assert_eq!(total, f64::from(mpi.world().size()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! ```compile_fail,E0308
//! # use cobre_mpi::api;
//! let barrier = || unsafe { api::MPI_Barrier(api::MPI_DOUBLE) }; // not a communicator, even on MPICH
//! ```
//!
//! ```
//! # use cobre_mpi::api;
//! let barrier = || unsafe { api::MPI_Barrier(api::MPI_COMM_WORLD) };
//! ```
//!
//! # Safety
//!
//! Each function asks of its caller what the MPI standard asks of a C caller.

mod abi;
mod error;
mod procedure;

#[allow(non_snake_case, non_camel_case_types, unused_variables)]
#[allow(clippy::missing_safety_doc, clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]
mod generated {
    use std::ffi::{c_char, c_int, c_void};

    #[allow(unused_imports, reason = "a library with every `_c` procedure narrows nothing")]
    use super::error::{check, narrow};
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/api.rs"));
}

#[cfg(feature = "cli")]
pub(crate) use abi::loaded_file;
pub(crate) use abi::{Abi, loaded_is_standard_abi};
pub use error::{Error, FeatureLevelError};
pub use generated::*;
pub use procedure::{Procedure, Provision};

/// The launcher that belongs to the library that this build is for.
pub(crate) const LAUNCHER: &str = env!("COBRE_MPI_LAUNCHER");

/// The text that a procedure wrote into a zeroed buffer.
pub(crate) fn text_of(buffer: &[u8]) -> String {
    std::ffi::CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().trim().to_owned()
}
