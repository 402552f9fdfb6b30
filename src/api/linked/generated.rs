//! The code that the build script generates, and the check that this code makes.

#![allow(non_snake_case, non_camel_case_types, unsafe_op_in_unsafe_fn, unused_variables)]
#![allow(clippy::missing_safety_doc, clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]

use std::ffi::{c_char, c_int, c_void};

use crate::api::abi::Abi;
#[allow(unused_imports, reason = "a library with every `_c` procedure narrows nothing")]
use crate::api::error::narrow;
use crate::api::error::{Error, FeatureLevelError};
use crate::api::procedure::Procedure;
use crate::api::provision::Provision;

include!(concat!(env!("OUT_DIR"), "/api.rs"));

/// Turns a procedure's return code into a `Result`.
#[inline(always)]
fn check(procedure: &'static str, code: c_int) -> Result<(), Error> {
    if code == MPI_SUCCESS { Ok(()) } else { Err(Error::Mpi { procedure, code }) }
}
