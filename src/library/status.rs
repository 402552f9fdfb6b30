//! Reading a message's length out of its status.
//!
//! `MPI_Get_count` costs more than all of a receive's checks together. Libraries keep a small length as a plain
//! number, so a self-test finds where, by setting lengths and looking. If it finds no such place, MPI is asked.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::api::{self, MPI_Count, MPI_Status};

/// The number at [`OFFSET`] is the length if it is below this.
const PLAIN: u64 = 1 << 31;
const LAST_OFFSET: usize = size_of::<MPI_Status>() - size_of::<u64>();

static OFFSET: AtomicUsize = AtomicUsize::new(usize::MAX);

/// # Safety
/// This thread may call MPI, and a receive or a probe has filled the status.
#[inline(always)]
pub(crate) unsafe fn bytes_in(status: *const MPI_Status) -> MPI_Count {
    // SAFETY: the offset lies inside the status, at the length, which the library has set.
    unsafe {
        match OFFSET.load(Relaxed) {
            offset @ ..=LAST_OFFSET if number_at(status, offset) < PLAIN => number_at(status, offset) as MPI_Count,
            _ => ask(status),
        }
    }
}

#[inline(always)]
unsafe fn number_at(status: *const MPI_Status, offset: usize) -> u64 {
    // SAFETY: the callers keep the offset inside.
    unsafe { status.byte_add(offset).cast::<u64>().read_unaligned() }
}

#[cold]
unsafe fn ask(status: *const MPI_Status) -> MPI_Count {
    let mut bytes = 0;
    // SAFETY: the caller has had the status filled, but for its error, which the portable build reads. Libraries count
    // in bytes, whatever the datatype was.
    unsafe {
        let mut copy = status.cast::<MaybeUninit<MPI_Status>>().read();
        (*copy.as_mut_ptr()).MPI_ERROR = api::MPI_SUCCESS;
        let _ = api::MPI_Get_elements_x(copy.as_ptr(), api::MPI_BYTE, &mut bytes);
    }
    bytes
}

/// # Safety
/// MPI is initialised, and this thread may call it.
pub(crate) unsafe fn find_status_layout() {
    let shows_the_length = |offset: usize, bytes: u64| {
        let mut status = MPI_Status::default();
        // SAFETY: this thread may call MPI, and the status is ours.
        if unsafe { api::MPI_Status_set_elements_x(&mut status, api::MPI_BYTE, bytes as MPI_Count) }.is_err() {
            return false;
        }
        // SAFETY: the offsets that are tried lie inside the status.
        let number = unsafe { number_at(&status, offset) };
        if bytes < PLAIN { number == bytes } else { number >= PLAIN }
    };
    let lengths = || (0..48).flat_map(|bit| [1 << bit, (1 << bit) - 1]);
    let found = (0..=LAST_OFFSET).find(|&offset| lengths().all(|bytes| shows_the_length(offset, bytes)));
    OFFSET.store(found.unwrap_or(usize::MAX), Relaxed);
}
