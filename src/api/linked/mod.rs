//! The linked build: the generated code calls the library directly, and all is known when the program is built.

pub(super) mod generated;

use std::ffi::c_int;

use generated::{
    BUILT_ABI, HAS_LARGE_COUNT, MPI_Comm, MPI_MAX_INFO_KEY, MPI_MAX_INFO_VAL, PROCEDURES, STAND_IN_CONSTANTS,
};

use super::abi::Abi;
use super::error::Error;
use super::origin::FoundBy;
use super::procedure::Procedure;

pub(crate) use generated::BUILT_FOR;

pub(crate) fn load() -> Result<FoundBy, Error> {
    Ok(FoundBy::Linker)
}

pub(crate) fn is_in_process() -> bool {
    true
}

pub(crate) fn abi() -> Option<Abi> {
    BUILT_ABI
}

#[inline(always)]
pub(crate) fn has_large_counts() -> bool {
    HAS_LARGE_COUNT
}

pub(crate) fn procedures() -> &'static [Procedure] {
    PROCEDURES
}

pub(crate) fn stand_in_constants() -> &'static [&'static str] {
    STAND_IN_CONSTANTS
}

pub(crate) fn launcher() -> &'static str {
    env!("COBRE_MPI_LAUNCHER")
}

pub(crate) fn max_info_key() -> c_int {
    MPI_MAX_INFO_KEY
}

pub(crate) fn max_info_value() -> c_int {
    MPI_MAX_INFO_VAL
}

#[inline(always)]
pub(crate) fn own_handle<H>(handle: H) -> H {
    handle
}

pub(crate) fn own_error_code(code: c_int) -> c_int {
    code
}

pub(crate) fn own_size_of_handle() -> usize {
    size_of::<MPI_Comm>()
}
