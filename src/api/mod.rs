//! Every procedure, type and constant of MPI 5.0, one to one with C, on every library.
//!
//! The build script generates this module for the library that it finds. Nothing appears or vanishes with
//! the library. A large-count (`_c`) procedure that the library lacks is *narrowed* where that is possible: it calls
//! its narrow twin, the procedure of the same name without `_c`. Whatever else the library lacks returns
//! [`FeatureLevelError`]. Each function's documentation and [`PROCEDURES`] say how this build provides it.
//!
//! With the `portable` feature the module has the types and constants of MPI 5's standard ABI, and each function
//! translates for the library that is loaded. [`library::procedures`](crate::library::procedures) says what that has.
//!
//! - Functions take C's parameters in C's order, and turn the return code into a `Result`. MPI returns a
//!   code only under the `MPI_ERRORS_RETURN` handler, which [`Mpi`](crate::Mpi) sets; by default MPI aborts.
//! - A function is collective exactly if its C procedure is.
//! - Handles are distinct types, and constants are read without `unsafe`. The few constants that are
//!   variables in some library, such as [`MPI_UNWEIGHTED`], are functions.
//! - A `_c` procedure takes counts by value as [`MPI_Count`], and through pointers as [`Count`], [`Displ`]
//!   or [`TypeDispl`], so a wrong width does not compile.
//! - Constants have the library's own values, or the standard ABI's. The safe layer's `PROC_NULL`, `ANY_SOURCE` and
//!   `ANY_TAG` are the same on every library, and so differ. Pass a rank from here to there through
//!   [`Communicator::rank_from_raw`](crate::Communicator::rank_from_raw), and see its relatives.
//! - [`MPI_Pcontrol`] passes only its `level`.
//!
//! ```
//! use cobre_mpi::api::{self, MPI_COMM_WORLD, MPI_DOUBLE, MPI_SUM};
//!
//! let mpi = cobre_mpi::Mpi::init()?;
//! let mine = 1.0_f64;
//! let mut total = 0.0_f64;
//! // SAFETY: MPI is initialised on this thread, and each buffer holds one double.
//! unsafe {
//!     let send = (&raw const mine).cast();
//!     let recv = (&raw mut total).cast();
//!     api::MPI_Allreduce_c(send, recv, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD)?;
//! }
//! assert_eq!(total, f64::from(mpi.world().size()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A handle of the wrong kind does not compile:
//!
//! ```compile_fail,E0308
//! # use cobre_mpi::api;
//! let barrier = || unsafe { api::MPI_Barrier(api::MPI_DOUBLE) }; // not a communicator, even on MPICH
//! ```
//!
//! The right kind does:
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
pub(crate) mod origin;
mod procedure;
mod provision;
mod text;

cfg_if::cfg_if! {
    if #[cfg(portable)] {
        mod portable;
        use portable as binding;
    } else {
        mod linked;
        use linked as binding;
    }
}

#[cfg(feature = "cli")]
pub(crate) use abi::address_of;
pub(crate) use abi::{Abi, library_exports, loaded_file, loaded_is_standard_abi};
pub use binding::generated::*;
// What the linked build knows when it is built, and the portable build once it has loaded a library.
pub(crate) use binding::{
    BUILT_FOR, abi, has_large_counts, is_in_process, launcher, load, max_info_key, max_info_value, procedures,
    stand_in_constants,
};
// Values as C code that is linked to the same library takes them. The linked build's are that already.
pub(crate) use binding::{own_error_code, own_handle, own_size_of_handle};
pub use error::{Error, FeatureLevelError};
pub use procedure::Procedure;
pub use provision::Provision;
pub(crate) use text::{LONGEST_DESCRIPTION, text_of};
