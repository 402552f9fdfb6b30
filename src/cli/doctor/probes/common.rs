//! What all the probes use.

use std::ffi::c_void;
use std::ptr;

use crate::api::Error;

/// Whether the library got it wrong.
pub(super) type Verdict = Result<bool, Error>;

pub(super) fn send_ptr<T>(data: &T) -> *const c_void {
    ptr::from_ref(data).cast()
}

pub(super) fn recv_ptr<T>(data: &mut T) -> *mut c_void {
    ptr::from_mut(data).cast()
}
