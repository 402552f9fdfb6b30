//! Making a window so that it fails on every rank or on none. See `Defect::ImpossibleWindow`.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use bytemuck::Pod;

use super::handle::Handle;
use crate::lifecycle::Pass;
use crate::{Communicator, Error, MpiErrorClass, ReduceOp, Result, api, pretence, system};

const NAME: &str = "shared window";
/// Libraries align a window at least this well. A type that needs more gets room to be moved up.
const LIBRARY_ALIGNMENT: usize = 8;

pub(super) fn window<T: Pod>(comm: &Communicator, count: usize) -> Result<(Handle, Vec<NonNull<[T]>>)> {
    const { assert!(size_of::<T>() > 0, "MPI cannot share a zero-sized type") };
    const { assert!(align_of::<T>() <= 4096, "ranks' mappings agree only within a page") };
    let slack = if align_of::<T>() > LIBRARY_ALIGNMENT { align_of::<T>() } else { 0 };
    let bytes = |count: usize| count as u128 * size_of::<T>() as u128 + slack as u128;
    let counts = agree_on_counts(comm, count, bytes)?;

    let pass = Pass::to_begin()?;
    let mut raw = api::MPI_WIN_NULL;
    let mut base = ptr::null_mut::<c_void>();
    let size = bytes(count) as api::MPI_Aint;
    let unit = size_of::<T>().try_into().unwrap_or(1);
    // SAFETY: inside the gate, with a communicator of one node.
    let made = unsafe {
        api::MPI_Win_allocate_shared(size, unit, api::MPI_INFO_NULL, comm.as_raw(), (&raw mut base).cast(), &mut raw)
            .and_then(|()| api::MPI_Win_set_errhandler(raw, api::MPI_ERRORS_RETURN))
    }
    .map_err(|error| Error::from_api(NAME, error));
    // Only all ranks together can free it, so a window that some lack is leaked.
    if comm.allreduce_scalar(u8::from(made.is_ok()), ReduceOp::BitwiseAnd)? == 0 {
        return Err(made
            .err()
            .unwrap_or_else(|| Error::invalid(MpiErrorClass::Win, NAME, "it failed on another rank")));
    }
    let handle = Handle::new(raw, comm);
    let part = |(rank, &count): (i32, &usize)| {
        let mut size = 0;
        let mut base = ptr::null_mut::<u8>();
        // The address of an empty part may be garbage.
        if count == 0 {
            return Some(NonNull::slice_from_raw_parts(NonNull::dangling(), 0));
        }
        // SAFETY: a live window and one of its ranks.
        unsafe { api::MPI_Win_shared_query(raw, rank, &mut size, &mut 0, (&raw mut base).cast()) }.ok()?;
        let skipped = base.addr().next_multiple_of(align_of::<T>()) - base.addr();
        let start = NonNull::new(base).filter(|_| skipped <= slack && size as u128 >= bytes(count))?;
        // SAFETY: it stays inside the part.
        Some(NonNull::slice_from_raw_parts(unsafe { start.add(skipped) }.cast::<T>(), count))
    };
    let parts: Option<Vec<_>> = (0..).zip(&counts).map(part).collect();
    drop(pass);

    // SAFETY: this rank's own part, which no other touches before the reduction.
    let ready = parts.as_ref().is_some_and(|parts| unsafe { zero(parts[comm.rank() as usize]) });
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    let all_ready = comm.allreduce_scalar(u8::from(ready), ReduceOp::BitwiseAnd)? == 1;
    let unbacked = || Error::invalid(MpiErrorClass::NoMem, NAME, "the node could not back it with memory");
    Ok((handle, parts.filter(|_| all_ready).ok_or_else(unbacked)?))
}

/// Every rank's count, if the ranks are on one node that has room.
fn agree_on_counts(comm: &Communicator, count: usize, bytes: impl Fn(usize) -> u128) -> Result<Vec<usize>> {
    let size = comm.size();
    let on_node = comm.split_shared()?.size();
    if on_node != size {
        let problem = format_args!("only {on_node} of the {size} ranks are on this node; use `split_shared`");
        return Err(Error::invalid(MpiErrorClass::Comm, NAME, problem));
    }
    let mut wishes = vec![[0; 2]; size as usize];
    comm.allgather(&[[count, spare_shared_memory(size as u64)]], &mut wishes)?;
    let total = wishes.iter().fold(0_u128, |total, [count, _]| total.saturating_add(bytes(*count)));
    let free = wishes.iter().map(|[_, free]| *free).min().unwrap_or_default();
    // Open MPI wants 5% to spare, and every library adds a little for each rank.
    if total.saturating_add(total / 16 + 8192 * size as u128) > free as u128 {
        let problem = format_args!("{total} bytes and a margin of 1/16 are needed, but shared memory can spare {free}");
        return Err(Error::invalid(MpiErrorClass::NoMem, NAME, problem));
    }
    Ok(wishes.iter().map(|[count, _]| *count).collect())
}

/// A library maps its own buffers at the start but touches them only as it needs them, which is a bus error if
/// nothing is left by then.
fn spare_shared_memory(ranks: u64) -> usize {
    let for_the_library = (4 * ranks).max(32) << 20;
    let limits =
        [system::free_shared_memory().map(|free| free.saturating_sub(for_the_library)), pretence::free_bytes()];
    limits.into_iter().flatten().fold(isize::MAX as u64, u64::min) as usize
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
    // SAFETY: as for this function.
    unsafe { start.write_bytes(0, len) };
    true
}
