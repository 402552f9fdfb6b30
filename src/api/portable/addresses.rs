//! The roles of addresses that may be a constant in disguise.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::family::Constant;
use super::generated::types::{MPI_BUFFER_AUTOMATIC, MPI_IN_PLACE};
use super::generated::values;
use super::loaded;
use super::role::Role;
use super::tables::TABLES;

/// For the constants that are functions, which give the library's own value and so need no translation.
pub(super) fn own_address(constant: &Constant) -> usize {
    loaded::get().ok().and_then(|_| constant.own()).unwrap_or(0) as usize
}

/// The loader calls this once it has chosen the family.
pub(super) fn fill_table() {
    TABLES.in_place.store(values::MPI_IN_PLACE.own().unwrap_or(0) as usize, Relaxed);
}

/// A buffer, or `MPI_IN_PLACE`.
pub(super) struct CollectiveBuffer;

impl CollectiveBuffer {
    #[inline(always)]
    pub(super) fn to_native(buffer: *mut c_void) -> *mut c_void {
        if buffer == MPI_IN_PLACE { ptr::without_provenance_mut(TABLES.in_place.load(Relaxed)) } else { buffer }
    }
}

/// A buffer, or `MPI_BUFFER_AUTOMATIC`.
pub(super) struct AttachedBuffer;

impl Role for AttachedBuffer {
    type Value = *mut c_void;
    type Native = *mut c_void;

    fn to_native(buffer: *mut c_void) -> *mut c_void {
        if buffer == MPI_BUFFER_AUTOMATIC {
            ptr::without_provenance_mut(own_address(&values::MPI_BUFFER_AUTOMATIC))
        } else {
            buffer
        }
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
        match unsafe { handle.cast::<usize>().as_ref() }.and_then(|bits| TABLES.handles.get(*bits)) {
            Some(native) => native.as_ptr().cast(),
            None => handle,
        }
    }
}
