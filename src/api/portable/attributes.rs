//! The predefined callbacks of attributes, and the predefined attributes whose values are constants.

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, PoisonError};

use super::generated::types::{
    MPI_ERR_LASTCODE, MPI_HOST, MPI_IO, MPI_LASTUSEDCODE, MPI_SUCCESS, MPI_WIN_CREATE_FLAVOR, MPI_WIN_MODEL,
};
use super::integers::{ErrorCode, Rank, WindowFlavor, WindowModel};
use super::role::Role;

type Address = *mut c_void;

/// `MPI_COMM_DUP_FN` and the like.
pub(super) unsafe extern "C" fn copy<H>(
    _: H,
    _: c_int,
    _: Address,
    old: Address,
    new: Address,
    flag: *mut c_int,
) -> c_int {
    // SAFETY: MPI gives room for the value and the flag.
    unsafe {
        new.cast::<Address>().write(old);
        flag.write(1);
    }
    MPI_SUCCESS
}

/// `MPI_COMM_NULL_COPY_FN` and the like.
pub(super) unsafe extern "C" fn do_not_copy<H>(
    _: H,
    _: c_int,
    _: Address,
    _: Address,
    _: Address,
    flag: *mut c_int,
) -> c_int {
    // SAFETY: MPI gives room for the flag.
    unsafe { flag.write(0) };
    MPI_SUCCESS
}

/// `MPI_COMM_NULL_DELETE_FN` and the like.
pub(super) unsafe extern "C" fn do_not_delete<H>(_: H, _: c_int, _: Address, _: Address) -> c_int {
    MPI_SUCCESS
}

/// Points the value of a predefined attribute at the translation of the library's integer.
///
/// # Safety
/// A procedure that gets the attribute with this key has just succeeded with these arguments.
pub(super) unsafe fn translate_value(key: c_int, value: Address, flag: *const c_int) {
    let translate: fn(c_int) -> c_int = match key {
        MPI_HOST | MPI_IO => Rank::from_native,
        MPI_LASTUSEDCODE => |code| ErrorCode::from_native(code).max(MPI_ERR_LASTCODE),
        MPI_WIN_CREATE_FLAVOR => WindowFlavor::from_native,
        MPI_WIN_MODEL => WindowModel::from_native,
        _ => return,
    };
    let value = value.cast::<*const c_int>();
    // SAFETY: if the flag is set, the value of these keys points at an `int`.
    unsafe {
        if flag.read() != 0 {
            value.write(lasting(translate(value.read().read())));
        }
    }
}

/// An address that holds this number for ever.
fn lasting(number: c_int) -> &'static c_int {
    static NUMBERS: Mutex<Vec<&'static c_int>> = Mutex::new(Vec::new());
    let mut numbers = NUMBERS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(address) = numbers.iter().find(|address| ***address == number) {
        return address;
    }
    let address = Box::leak(Box::new(number));
    numbers.push(address);
    address
}
