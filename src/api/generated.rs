//! The code that the build script generates, and the two functions that this code calls.

#![allow(non_snake_case, non_camel_case_types, unused_variables)]
#![allow(clippy::missing_safety_doc, clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]

use std::ffi::{c_char, c_int, c_void};

use super::abi::Abi;
use super::error::{Error, FeatureLevelError};
use super::procedure::{Procedure, Provision};

include!(concat!(env!("OUT_DIR"), "/api.rs"));

/// Turns a procedure's return code into a `Result`.
#[inline(always)]
fn check(procedure: &'static str, code: c_int) -> Result<(), Error> {
    if code == MPI_SUCCESS { Ok(()) } else { Err(Error::Mpi { procedure, code }) }
}

/// Converts an [`MPI_Count`] or an `MPI_Aint` for a narrow twin.
#[allow(dead_code, reason = "a library with every `_c` procedure narrows nothing")]
#[inline(always)]
fn narrow<Wide, Narrow>(procedure: &'static str, value: Wide) -> Result<Narrow, Error>
where
    Wide: Copy + TryInto<Narrow> + TryInto<MPI_Count>,
{
    value.try_into().map_err(|_| Error::CountOverflow { procedure, value: value.try_into().unwrap_or(MPI_Count::MAX) })
}
