//! The procedures, each of which translates its arguments and calls the library.

use std::ffi::{c_char, c_int, c_void};
use std::mem::transmute;

use super::super::addresses::{AnyHandle, AttachedBuffer, CollectiveBuffer};
#[allow(unused_imports, reason = "it is for Apple's processors")]
use super::super::family::is_mpich;
use super::super::handles::Handle;
use super::super::integers::*;
use super::super::lengths::*;
use super::super::loaded::{is_narrowed, procedure_at};
use super::super::pointers::{Array, narrow_all, read, substitute, translate_in_place, write_back};
use super::super::role::Role;
use super::super::statuses::{PrivateStatus, SingleStatus, StatusAmongMany, WholeStatus};
use super::super::{attributes, contents};
use super::callbacks;
use super::types::*;
use crate::api::error::{Error, narrow};

include!(concat!(env!("OUT_DIR"), "/procedures.rs"));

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
