//! Making a window so that it fails on every rank or on none. See `Defect::ImpossibleWindow`.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{Ordering::SeqCst, fence};

use bytemuck::Pod;

use super::handle::WindowHandle;
use crate::api::{self, MPI_Win};
use crate::base::{system, test_overrides};
use crate::comm::Communicator;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard};

const NAME: &str = "shared window";
/// Libraries align a window at least this well. A type that needs more gets room to be moved up.
const LIBRARY_ALIGNMENT: usize = 8;

/// The bytes that are set aside so that a part can be aligned for `T`.
fn slack<T>() -> usize {
    if align_of::<T>() > LIBRARY_ALIGNMENT { align_of::<T>() } else { 0 }
}

/// The size of a part of `count` elements.
fn bytes<T>(count: usize) -> u128 {
    count as u128 * size_of::<T>() as u128 + slack::<T>() as u128
}

/// A window in which this rank has `count` zeroed elements, and each rank's part of it. Collective.
pub(super) fn window<T: Pod>(comm: &Communicator, count: usize) -> Result<(WindowHandle, Vec<NonNull<[T]>>)> {
    const { assert!(size_of::<T>() > 0, "MPI cannot share a zero-sized type") };
    const { assert!(align_of::<T>() <= 4096, "ranks' mappings agree only within a page") };
    let counts = agree_on_counts::<T>(comm, count)?;

    let guard = CallGuard::to_begin()?;
    let made = allocate::<T>(&guard, comm, count).map_err(|error| Error::from_api(NAME, error));
    // Only all ranks together can free a window, so one that some ranks lack is leaked.
    let raw = comm.agree_on_success(made, |_| Error::invalid(MpiErrorClass::Win, NAME, "it failed on another rank"))?;
    let handle = WindowHandle::new(&guard, raw, comm);
    let parts: Option<Vec<_>> = (0..).zip(counts).map(|(rank, count)| part_of(&guard, &handle, rank, count)).collect();
    drop(guard);

    let unbacked = || Error::invalid(MpiErrorClass::NoMem, NAME, "the node could not back it with memory");
    let ready = match parts {
        // SAFETY: this rank's own part, which no other rank touches before they have agreed.
        Some(parts) if unsafe { zero(parts[comm.rank() as usize]) } => Ok(parts),
        _ => Err(unbacked()),
    };
    fence(SeqCst);
    let parts = comm.agree_on_success(ready, |_| unbacked())?;
    Ok((handle, parts))
}

fn allocate<T>(_: &CallGuard, comm: &Communicator, count: usize) -> Result<MPI_Win, api::Error> {
    let size = bytes::<T>(count) as api::MPI_Aint;
    let unit = size_of::<T>().try_into().unwrap_or(1);
    let mut base = ptr::null_mut::<c_void>();
    let mut raw = api::MPI_WIN_NULL;
    // SAFETY: the communicator is live, and on one node.
    unsafe {
        api::MPI_Win_allocate_shared(size, unit, api::MPI_INFO_NULL, comm.as_raw(), (&raw mut base).cast(), &mut raw)?;
        api::MPI_Win_set_errhandler(raw, api::MPI_ERRORS_RETURN)?;
    }
    Ok(raw)
}

/// One rank's `count` elements. `None` if the library has not made room for them.
fn part_of<T>(_: &CallGuard, window: &WindowHandle, rank: i32, count: usize) -> Option<NonNull<[T]>> {
    // The address of an empty part may be garbage.
    if count == 0 {
        return Some(NonNull::slice_from_raw_parts(NonNull::dangling(), 0));
    }
    let mut size = 0;
    let mut base = ptr::null_mut::<u8>();
    // SAFETY: a live window and one of its ranks.
    unsafe { api::MPI_Win_shared_query(window.raw, rank, &mut size, &mut 0, (&raw mut base).cast()) }.ok()?;
    let skipped = base.addr().next_multiple_of(align_of::<T>()) - base.addr();
    if skipped > slack::<T>() || (size as u128) < bytes::<T>(count) {
        return None;
    }
    // SAFETY: it stays inside the part.
    let start = unsafe { NonNull::new(base)?.add(skipped) };
    Some(NonNull::slice_from_raw_parts(start.cast::<T>(), count))
}

/// Every rank's count, if the ranks are on one node that has room.
fn agree_on_counts<T>(comm: &Communicator, count: usize) -> Result<Vec<usize>> {
    let size = comm.size();
    let on_node = comm.split_shared()?.size();
    if on_node != size {
        let problem = format_args!("only {on_node} of the {size} ranks are on this node; use `split_shared`");
        return Err(Error::invalid(MpiErrorClass::Comm, NAME, problem));
    }
    let mut of_each_rank = vec![[0; 2]; size as usize];
    comm.allgather(&[[count, spare_shared_memory(size as u64)]], &mut of_each_rank)?;
    let counts = Vec::from_iter(of_each_rank.iter().map(|[count, _]| *count));
    let free = of_each_rank.iter().map(|[_, free]| *free).min().unwrap_or_default();
    let total = counts.iter().map(|count| bytes::<T>(*count)).fold(0, u128::saturating_add);
    // Open MPI wants 5% to spare, and every library adds a little for each rank.
    if total.saturating_add(total / 16 + 8192 * size as u128) > free as u128 {
        let problem = format_args!("{total} bytes and a margin of 1/16 are needed, but shared memory can spare {free}");
        return Err(Error::invalid(MpiErrorClass::NoMem, NAME, problem));
    }
    Ok(counts)
}

/// A library maps its own buffers at the start but touches them only as it needs them, which is a bus error if
/// nothing is left by then.
fn spare_shared_memory(ranks: u64) -> usize {
    let for_the_library = (4 * ranks).max(32) << 20;
    let mut spare = isize::MAX as u64;
    if let Some(free) = system::free_shared_memory() {
        spare = spare.min(free.saturating_sub(for_the_library));
    }
    if let Some(process) = lifecycle::process()
        && let Some(free) = test_overrides::free_bytes(process.rank)
    {
        spare = spare.min(free);
    }
    spare as usize
}

/// Zeroes a part, unless its pages cannot be had: touching those would be a bus error.
///
/// # Safety
/// The part is mapped, and nothing else uses it.
unsafe fn zero<T>(part: NonNull<[T]>) -> bool {
    let start = part.cast::<u8>().as_ptr();
    let len = part.len() * size_of::<T>();
    #[cfg(target_os = "linux")]
    {
        let before = start.addr() % rustix::param::page_size();
        let pages = start.wrapping_sub(before).cast();
        // SAFETY: the pages are mapped, and this changes no contents. Kernels before 5.14 answer `INVAL`.
        let populated = unsafe { rustix::mm::madvise(pages, len + before, rustix::mm::Advice::LinuxPopulateWrite) };
        if len > 0 && matches!(populated, Err(rustix::io::Errno::FAULT | rustix::io::Errno::NOMEM)) {
            return false;
        }
    }
    // SAFETY: the part is mapped, and nothing else uses it.
    unsafe { start.write_bytes(0, len) };
    true
}
