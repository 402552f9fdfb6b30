//! The portable build: `api` has the standard ABI's types and constants, and translates each call.
//!
//! - [`search`] chooses a library and opens it, and [`loaded`] looks its procedures up.
//! - [`built_in`] is the library for one process, for where there is no other.
//! - [`family`] says what each constant is in that library.
//! - A parameter's [`role`] translates it: [`handles`], [`integers`], [`addresses`] and [`statuses`] have the roles.
//! - [`pointers`] holds the translated copies for the length of a call.

#[cfg(not(all(unix, target_pointer_width = "64", target_endian = "little")))]
compile_error!("the `portable` feature is for 64-bit little-endian Unix; use the `mpi` feature here");

mod addresses;
mod attributes;
mod built_in;
mod contents;
mod family;
pub(super) mod generated;
mod handles;
mod integers;
mod lengths;
mod loaded;
mod macros;
mod pointers;
mod role;
mod search;
mod slots;
mod statuses;
mod tables;

use std::ffi::c_int;

use family::{Constant, Family};
use generated::types::{self, MPI_Comm};
use generated::values;
use handles::Handle;
use integers::ErrorCode;
use role::Role;

use super::abi::Abi;
use super::error::Error;
use super::origin::FoundBy;
use super::procedure::Procedure;

pub(crate) const BUILT_FOR: &str = "any MPI library";

/// Loads a library, unless that has been tried before.
pub(crate) fn load() -> Result<FoundBy, Error> {
    Ok(loaded::get()?.found_by)
}

/// Whether we or other code have loaded an MPI library. Asking loads none.
pub(crate) fn is_in_process() -> bool {
    loaded::is_built_in() || search::in_process().is_some()
}

pub(crate) fn abi() -> Option<Abi> {
    Some(match loaded::get().ok()?.family {
        Family::Standard => Abi::Standard,
        Family::OpenMpi => Abi::OpenMpi,
        Family::Mpich | Family::OldIntel => Abi::Mpich,
    })
}

#[inline]
pub(crate) fn has_large_counts() -> bool {
    loaded::get().is_ok_and(|library| library.has_large_counts)
}

pub(crate) fn procedures() -> &'static [Procedure] {
    loaded::get().map_or(&[], |library| &library.procedures)
}

pub(crate) fn stand_in_constants() -> &'static [&'static str] {
    loaded::get().map_or(&[], |library| &library.stand_in_constants)
}

pub(crate) fn launcher() -> &'static str {
    loaded::get().ok().and_then(|library| library.launcher.as_deref()).unwrap_or("mpiexec")
}

pub(crate) fn max_info_key() -> c_int {
    own_number(&values::MPI_MAX_INFO_KEY).unwrap_or(types::MPI_MAX_INFO_KEY)
}

pub(crate) fn max_info_value() -> c_int {
    own_number(&values::MPI_MAX_INFO_VAL).unwrap_or(types::MPI_MAX_INFO_VAL)
}

fn own_number(constant: &Constant) -> Option<c_int> {
    load().ok()?;
    Some(constant.own()? as c_int)
}

pub(crate) fn own_handle<H: Handle>(handle: H) -> H {
    if load().is_ok() { H::from_bits(H::to_native(handle)) } else { handle }
}

pub(crate) fn own_error_code(code: c_int) -> c_int {
    if load().is_ok() { ErrorCode::to_native(code) } else { code }
}

/// It is for every type of handle but a file's.
pub(crate) fn own_size_of_handle() -> usize {
    let _ = load();
    MPI_Comm::size()
}
