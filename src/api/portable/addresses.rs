//! The roles of addresses that may be a constant in disguise.

use std::ffi::c_void;
use std::ptr;

use super::family::Constant;
use super::generated::{MPI_BUFFER_AUTOMATIC, MPI_IN_PLACE, values};
use super::handles::NATIVE;
use super::loaded;
use super::role::Role;

/// For the constants that are functions, which give the library's own value and so need no translation.
pub(super) fn own_address(constant: &Constant) -> usize {
    loaded::get().ok().and_then(|_| constant.own()).unwrap_or(0) as usize
}

#[cold]
fn own_pointer(constant: &Constant) -> *mut c_void {
    ptr::without_provenance_mut(constant.own().unwrap_or(0) as usize)
}

/// A buffer, or `MPI_IN_PLACE`.
pub(super) struct CollectiveBuffer;

impl CollectiveBuffer {
    #[inline(always)]
    pub(super) fn to_native(buffer: *mut c_void) -> *mut c_void {
        if buffer == MPI_IN_PLACE { own_pointer(&values::MPI_IN_PLACE) } else { buffer }
    }
}

/// A buffer, or `MPI_BUFFER_AUTOMATIC`.
pub(super) struct AttachedBuffer;

impl Role for AttachedBuffer {
    type Value = *mut c_void;
    type Native = *mut c_void;

    fn to_native(buffer: *mut c_void) -> *mut c_void {
        if buffer == MPI_BUFFER_AUTOMATIC { own_pointer(&values::MPI_BUFFER_AUTOMATIC) } else { buffer }
    }

    fn from_native(native: *mut c_void) -> *mut c_void {
        if !native.is_null() && native == Self::to_native(MPI_BUFFER_AUTOMATIC) { MPI_BUFFER_AUTOMATIC } else { native }
    }

    fn unset() -> *mut c_void {
        ptr::null_mut()
    }
}

/// The address of a handle of any type, in the tool interface.
pub(super) struct AnyHandle;

impl AnyHandle {
    /// # Safety
    /// The address is null, or that of a handle.
    pub(super) unsafe fn to_native(handle: *mut c_void) -> *mut c_void {
        // SAFETY: every handle is a `usize`.
        match unsafe { handle.cast::<usize>().as_ref() }.and_then(|bits| NATIVE.get(*bits)) {
            Some(native) => native.as_ptr().cast(),
            None => handle,
        }
    }
}
