//! Translating statuses.
//!
//! Open MPI's status starts as the standard ABI's does, so it is laid over all of one of ours. MPICH's has its private
//! fields first, and is laid over just our five private fields. Either way those fields then stay where they are.

use std::ffi::c_int;
use std::mem::offset_of;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::family::{is_mpich, is_open_mpi};
use super::generated::types::MPI_Status;
use super::generated::values;
use super::integers::{ErrorCode, Rank, Tag};
use super::role::Role;
use super::tables::TABLES;

/// The loader calls this once it has chosen the family.
pub(super) fn fill_table() {
    TABLES.status_ignore.store(values::MPI_STATUS_IGNORE.own().unwrap_or(0) as usize, Relaxed);
    if is_mpich() {
        let start = offset_of!(MPI_Status, internal);
        TABLES.status_start.store(start, Relaxed);
        TABLES.status_source.store(start + 2 * size_of::<c_int>(), Relaxed);
    }
}

/// The library's public fields.
#[derive(Clone, Copy)]
#[repr(C)]
struct Public {
    source: c_int,
    tag: c_int,
    error: c_int,
}

#[inline(always)]
fn own_status_in(status: *mut MPI_Status) -> *mut u8 {
    status.wrapping_byte_add(TABLES.status_start.load(Relaxed)).cast()
}

#[inline(always)]
fn own_fields_in(status: *mut MPI_Status) -> *mut Public {
    status.wrapping_byte_add(TABLES.status_source.load(Relaxed)).cast()
}

/// The input of a call that reads only the private fields, such as `MPI_Get_count`. The library reads it in place.
pub(super) struct PrivateStatus;

impl PrivateStatus {
    #[inline(always)]
    pub(super) fn to_native(status: *mut MPI_Status) -> *mut u8 {
        if status.is_null() { WholeStatus::ignored() } else { own_status_in(status) }
    }
}

/// The output of a call that completes one operation, and so does not set `MPI_ERROR`. The library writes it in place.
pub(super) struct SingleStatus {
    status: *mut MPI_Status,
    own: *mut Public,
}

impl SingleStatus {
    /// # Safety
    /// The pointer is `MPI_STATUS_IGNORE`, or can be written until [`Self::translate`].
    #[inline(always)]
    pub(super) unsafe fn new(status: *mut MPI_Status) -> Self {
        if status.is_null() {
            return Self { status, own: ptr::null_mut() };
        }
        let own = own_fields_in(status);
        // SAFETY: the fields lie inside the status. The library leaves them as they are for a send.
        unsafe {
            (*own).source = 0;
            (*own).tag = 0;
        }
        Self { status, own }
    }

    #[inline(always)]
    pub(super) fn as_mut_ptr(&self) -> *mut u8 {
        PrivateStatus::to_native(self.status)
    }

    #[inline(always)]
    pub(super) fn translate(self) {
        #[cold]
        unsafe fn translate_names(status: *mut MPI_Status) {
            // SAFETY: the two fields have been set.
            unsafe {
                (*status).MPI_SOURCE = Rank::from_native((*status).MPI_SOURCE);
                (*status).MPI_TAG = Tag::from_native((*status).MPI_TAG);
            }
        }
        if self.status.is_null() {
            return;
        }
        // SAFETY: the status can be written, and the library's two fields have been set.
        unsafe {
            let source = (*self.own).source;
            let tag = (*self.own).tag;
            (*self.status).MPI_SOURCE = source;
            (*self.status).MPI_TAG = tag;
            if (source | tag) < 0 {
                translate_names(self.status);
            }
        }
    }
}

/// A status of which the library gets a copy. Its native form is one of ours with the library's laid over it.
pub(super) struct Status<const ALWAYS_SETS_ERROR: bool>;

/// An output of a call that completes several operations, which sets `MPI_ERROR` only if it fails.
pub(super) type StatusAmongMany = Status<false>;
/// A status that a call reads or changes.
pub(super) type WholeStatus = Status<true>;

impl<const ALWAYS_SETS_ERROR: bool> Role for Status<ALWAYS_SETS_ERROR> {
    type Value = MPI_Status;
    type Native = MPI_Status;

    fn to_native(mut status: MPI_Status) -> MPI_Status {
        let source = Rank::to_native(status.MPI_SOURCE);
        let tag = Tag::to_native(status.MPI_TAG);
        let error = ErrorCode::to_native(status.MPI_ERROR);
        // SAFETY: the fields lie inside the status.
        unsafe { own_fields_in(&mut status).write(Public { source, tag, error }) };
        status
    }

    fn from_native(native: MPI_Status) -> MPI_Status {
        let mut status = MPI_Status::default();
        // SAFETY: the status is ours.
        unsafe { WholeStatus::write(&mut status, &native, 0) };
        status
    }

    #[inline]
    fn unset() -> MPI_Status {
        MPI_Status::default()
    }

    fn size() -> usize {
        if is_mpich() {
            20
        } else if is_open_mpi() {
            24
        } else {
            32
        }
    }

    unsafe fn load(address: *const u8) -> MPI_Status {
        let mut native = MPI_Status::default();
        // SAFETY: the caller gives a status of the library's size, which fits.
        unsafe { address.copy_to_nonoverlapping(own_status_in(&mut native), Self::size()) };
        native
    }

    unsafe fn store(address: *mut u8, mut native: MPI_Status) {
        // SAFETY: the caller gives room for a status of the library's size, which `native` holds.
        unsafe { address.copy_from_nonoverlapping(own_status_in(&mut native), Self::size()) };
    }

    #[inline]
    fn address(native: &mut MPI_Status) -> *mut u8 {
        own_status_in(native)
    }

    #[inline(always)]
    fn ignored() -> *mut u8 {
        ptr::without_provenance_mut(TABLES.status_ignore.load(Relaxed))
    }

    unsafe fn write(output: *mut MPI_Status, native: &MPI_Status, code: c_int) {
        // SAFETY: the fields lie inside the status, and the caller vouches for `output`.
        unsafe {
            let Public { source, tag, error } = own_fields_in(ptr::from_ref(native).cast_mut()).read();
            (*output).internal = native.internal;
            (*output).MPI_SOURCE = Rank::from_native(source);
            (*output).MPI_TAG = Tag::from_native(tag);
            if ALWAYS_SETS_ERROR || code != 0 {
                (*output).MPI_ERROR = ErrorCode::from_native(error);
            }
        }
    }
}
