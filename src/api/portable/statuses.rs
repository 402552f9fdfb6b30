//! Translating statuses. The three roles differ in when they set `MPI_ERROR`.
//!
//! Open MPI's status starts as the standard ABI's does. MPICH's has its two private fields before the public three.

use std::ffi::c_int;
use std::ptr;

use super::family::{is_mpich, is_open_mpi};
use super::generated::MPI_Status;
use super::integers::{ErrorCode, Rank, Tag};
use super::role::Role;

/// Room for any family's status. Open MPI's has a `size_t`.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(super) struct Native([c_int; 8]);

/// Moves the fields to their places, and translates none.
#[inline(always)]
fn unpack(native: Native) -> MPI_Status {
    if is_mpich() {
        let Native([first, second, source, tag, error, ..]) = native;
        MPI_Status { MPI_SOURCE: source, MPI_TAG: tag, MPI_ERROR: error, internal: [first, second, 0, 0, 0] }
    } else {
        let Native([source, tag, error, internal @ ..]) = native;
        MPI_Status { MPI_SOURCE: source, MPI_TAG: tag, MPI_ERROR: error, internal }
    }
}

/// When a call sets `MPI_ERROR`.
const NEVER: u8 = 0;
const IF_IT_FAILS: u8 = 1;
const ALWAYS: u8 = 2;

pub(super) struct Status<const SETS_ERROR: u8>;

/// The output of a call that completes one operation.
pub(super) type SingleStatus = Status<NEVER>;
/// An output of a call that completes several.
pub(super) type StatusAmongMany = Status<IF_IT_FAILS>;
/// A status that a call reads or changes.
pub(super) type WholeStatus = Status<ALWAYS>;

impl<const SETS_ERROR: u8> Role for Status<SETS_ERROR> {
    type Value = MPI_Status;
    type Native = Native;

    #[inline]
    fn to_native(status: MPI_Status) -> Native {
        let source = Rank::to_native(status.MPI_SOURCE);
        let tag = Tag::to_native(status.MPI_TAG);
        let error = ErrorCode::to_native(status.MPI_ERROR);
        let [first, second, third, fourth, fifth] = status.internal;
        if is_mpich() {
            Native([first, second, source, tag, error, 0, 0, 0])
        } else {
            Native([source, tag, error, first, second, third, fourth, fifth])
        }
    }

    #[inline]
    fn from_native(native: Native) -> MPI_Status {
        let mut status = MPI_Status::default();
        // SAFETY: the status is ours.
        unsafe { WholeStatus::write(&mut status, native, 0) };
        status
    }

    #[inline(always)]
    fn unset() -> Native {
        Native::default()
    }

    #[inline]
    fn size() -> usize {
        if is_mpich() {
            20
        } else if is_open_mpi() {
            24
        } else {
            32
        }
    }

    #[inline]
    unsafe fn load(address: *const u8) -> Native {
        let mut native = Native::default();
        // SAFETY: the caller gives a status of the library's size, which is no more than ours.
        unsafe { address.copy_to_nonoverlapping((&raw mut native).cast(), Self::size()) };
        native
    }

    #[inline]
    unsafe fn store(address: *mut u8, native: Native) {
        // SAFETY: the caller gives room for a status of the library's size, which is no more than ours.
        unsafe { address.copy_from_nonoverlapping((&raw const native).cast(), Self::size()) };
    }

    /// MPICH's `MPI_STATUS_IGNORE` is 1.
    #[inline(always)]
    fn ignored() -> *mut u8 {
        ptr::without_provenance_mut(is_mpich().into())
    }

    #[inline(always)]
    unsafe fn write(output: *mut MPI_Status, native: Native, code: c_int) {
        let status = unpack(native);
        // SAFETY: the caller vouches for the address.
        unsafe {
            (*output).internal = status.internal;
            (*output).MPI_SOURCE = Rank::from_native(status.MPI_SOURCE);
            (*output).MPI_TAG = Tag::from_native(status.MPI_TAG);
            if SETS_ERROR == ALWAYS || (SETS_ERROR == IF_IT_FAILS && code != 0) {
                (*output).MPI_ERROR = ErrorCode::from_native(status.MPI_ERROR);
            }
        }
    }
}
