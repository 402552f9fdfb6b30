//! The code that the build script generates, with what each part of it uses.

#![allow(non_snake_case, non_camel_case_types, non_upper_case_globals, unsafe_op_in_unsafe_fn, unused_variables)]
#![allow(clippy::missing_safety_doc, clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]
#![allow(clippy::missing_transmute_annotations, clippy::unnecessary_cast, clippy::needless_return)]

use std::ffi::{c_char, c_int, c_void};
use std::mem::{self, MaybeUninit, transmute};
use std::ptr;

use super::addresses::{AnyHandle, AttachedBuffer, CollectiveBuffer, own_address};
#[allow(unused_imports, reason = "it is for Apple's processors")]
use super::family::is_mpich;
use super::handles::{Handle, compare_by_meaning, handle};
use super::integers::*;
use super::lengths::*;
use super::loaded::{Symbol, is_narrowed, procedure_at};
use super::pointers::{Array, narrow_all, read, substitute, translate_in_place, write_back};
use super::role::Role;
use super::statuses::{SingleStatus, StatusAmongMany, WholeStatus};
use super::{attributes, contents};
use crate::api::error::{Error, narrow};
use crate::api::procedure::{Procedure, Provision};

/// Whether [`Count`], [`Displ`] and [`TypeDispl`] are wide, which in the portable build they always are.
/// [`library::has_large_counts`](crate::library::has_large_counts) tells about the library that is loaded.
pub const HAS_LARGE_COUNT: bool = true;

/// The constants that this build lacks, which in the portable build are none.
/// [`library::stand_in_constants`](crate::library::stand_in_constants) tells about the library that is loaded.
pub const STAND_IN_CONSTANTS: &[&str] = &[];

include!(concat!(env!("OUT_DIR"), "/types.rs"));
include!(concat!(env!("OUT_DIR"), "/symbols.rs"));
include!(concat!(env!("OUT_DIR"), "/procedures.rs"));

/// What each constant is in each family, and a list of the constants of each role.
pub(super) mod values {
    use super::super::family::Constant;
    use super::super::family::Value::{Absent, Address, LaterNumber, Number, Variable};
    use super::super::handles::Predefined;

    include!(concat!(env!("OUT_DIR"), "/values.rs"));
}

mod callbacks {
    use super::super::slots::{Slots, trampolines};
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/callbacks.rs"));
}

/// Turns the library's return code into a `Result`.
#[inline(always)]
fn check(procedure: &'static str, code: c_int) -> Result<(), Error> {
    if code == MPI_SUCCESS { Ok(()) } else { Err(Error::Mpi { procedure, code: ErrorCode::from_native(code) }) }
}

/// Has a narrow twin's error name the `_c` procedure that was called.
#[inline]
fn renamed(procedure: &'static str, result: Result<(), Error>) -> Result<(), Error> {
    match result {
        Err(Error::Mpi { code, .. }) => Err(Error::Mpi { procedure, code }),
        other => other,
    }
}
