//! The procedures that are macros in some family's header, and so are not in its library.

use std::ffi::c_void;

use super::family::is_mpich;
use crate::api::abi::address_of;

/// A function that does what the macro of that name does.
pub(super) fn address_of_macro(name: &str) -> Option<*mut c_void> {
    match name {
        "MPI_Aint_add" => Some(add as _),
        "MPI_Aint_diff" => Some(subtract as _),
        "MPI_File_c2f" | "MPI_File_f2c" => None,
        "MPI_Session_c2f" | "MPI_Session_f2c" if address_of(c"MPI_Session_init").is_none() => None,
        // MPICH's handles are the same in Fortran.
        _ if is_mpich() && (name.ends_with("_c2f") || name.ends_with("_f2c")) => Some(same as _),
        _ => None,
    }
}

extern "C" fn add(base: isize, displacement: isize) -> isize {
    base.wrapping_add(displacement)
}

extern "C" fn subtract(address: isize, base: isize) -> isize {
    address.wrapping_sub(base)
}

extern "C" fn same(handle: i32) -> i32 {
    handle
}
