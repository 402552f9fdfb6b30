//! The probes of one-sided access.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use super::common::{Verdict, recv_ptr, send_ptr};
use crate::api::*;

/// How long a target stays outside MPI. An operation that does not need it takes microseconds.
const TIME_AWAY: Duration = Duration::from_millis(500);

#[repr(align(16))]
struct Aligned([u64; 4]);

/// Makes a window of 64 zeroed bytes on each rank of a valid `comm`, and gives this rank's address.
unsafe fn allocate(comm: MPI_Comm) -> Result<(MPI_Win, *mut u8), Error> {
    let mut window = MPI_WIN_NULL;
    let mut base = null_mut::<u8>();
    // SAFETY: the caller vouches for `comm`, and the window has those bytes.
    unsafe {
        MPI_Win_allocate(64, 1, MPI_INFO_NULL, comm, recv_ptr(&mut base), &mut window)?;
        base.write_bytes(0, 64);
        MPI_Barrier(comm)?;
    }
    Ok((window, base))
}

pub(super) unsafe fn unaligned(comm: MPI_Comm, _rank: c_int) -> Verdict {
    // SAFETY: the window is not used.
    unsafe {
        let (mut window, base) = allocate(comm)?;
        MPI_Win_free(&mut window)?;
        Ok(!base.addr().is_multiple_of(16))
    }
}

pub(super) unsafe fn misplaced(comm: MPI_Comm, rank: c_int) -> Verdict {
    let mut memory = Aligned([1, 2, 3, 4]);
    let mut window = MPI_WIN_NULL;
    let mut got = 0_u64;
    // SAFETY: the window is two of the numbers, and is freed before they end.
    unsafe {
        MPI_Win_create(memory.0.as_mut_ptr().add(1).cast(), 16, 1, MPI_INFO_NULL, comm, &mut window)?;
        MPI_Win_fence(0, window)?;
        MPI_Get(recv_ptr(&mut got), 8, MPI_BYTE, 1 - rank, 0, 8, MPI_BYTE, window)?;
        MPI_Win_fence(0, window)?;
        MPI_Win_free(&mut window)?;
    }
    Ok(got != 2)
}

/// The library cannot map the program's own memory, so it goes through its transport as it does between nodes.
pub(super) unsafe fn short_accumulate(comm: MPI_Comm, rank: c_int) -> Verdict {
    let mut memory = Aligned([0; 4]);
    let mut window = MPI_WIN_NULL;
    // SAFETY: the window is the numbers, and is freed before they are read.
    unsafe {
        MPI_Win_create(memory.0.as_mut_ptr().cast(), 32, 1, MPI_INFO_NULL, comm, &mut window)?;
        MPI_Win_fence(0, window)?;
        MPI_Accumulate(send_ptr(&5_u64), 1, MPI_UINT64_T, 1 - rank, 0, 1, MPI_UINT64_T, MPI_LOR, window)?;
        MPI_Win_fence(0, window)?;
        MPI_Win_free(&mut window)?;
    }
    Ok(memory.0[0] != 1)
}

pub(super) unsafe fn passive_needs_target(comm: MPI_Comm, rank: c_int) -> Verdict {
    let mut is_wrong = false;
    // SAFETY: each buffer is one number, and outlives the flush. The target reads its own as an atomic.
    unsafe {
        let (mut window, base) = allocate(comm)?;
        MPI_Win_lock_all(0, window)?;
        MPI_Barrier(comm)?;
        if rank == 0 {
            let start = Instant::now();
            while !is_wrong && AtomicU32::from_ptr(base.cast()).load(SeqCst) == 0 {
                thread::yield_now();
                is_wrong = start.elapsed() > TIME_AWAY;
            }
        } else {
            let mut old = 0_u32;
            // By then the target has left the barrier.
            thread::sleep(TIME_AWAY / 10);
            MPI_Fetch_and_op(send_ptr(&1_u32), recv_ptr(&mut old), MPI_UINT32_T, 0, 0, MPI_SUM, window)?;
            MPI_Win_flush(0, window)?;
        }
        MPI_Win_unlock_all(window)?;
        MPI_Win_free(&mut window)?;
    }
    Ok(is_wrong)
}

pub(super) unsafe fn compare_and_swap_crash(comm: MPI_Comm, rank: c_int) -> Verdict {
    let mut old = 1_u64;
    let new = send_ptr(&5_u64);
    // SAFETY: each buffer is one number, and outlives the epoch.
    unsafe {
        let (mut window, _) = allocate(comm)?;
        MPI_Win_lock_all(0, window)?;
        MPI_Compare_and_swap(new, send_ptr(&0_u64), recv_ptr(&mut old), MPI_UINT64_T, 1 - rank, 0, window)?;
        MPI_Win_unlock_all(window)?;
        MPI_Win_free(&mut window)?;
    }
    Ok(old != 0)
}
