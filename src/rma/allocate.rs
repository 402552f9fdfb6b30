//! Making a window so that it fails on every rank or on none. See `Defect::ImpossibleWindow`.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{Ordering::SeqCst, fence};

use bytemuck::Pod;

use super::handle::WindowHandle;
use super::pages::{DropCounter, Pages, zero};
use super::raw::RawWindow;
use super::registry;
use super::room::Room;
use crate::api::{self, MPI_Win};
use crate::comm::Communicator;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::CallGuard;

const NAME: &str = "shared window";
/// From this size on, a window's memory goes back to the system as soon as all its ranks have dropped it.
const LARGE: u128 = 1 << 20;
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

fn total_bytes<T>(counts: &[usize]) -> u128 {
    counts.iter().map(|count| bytes::<T>(*count)).fold(0, u128::saturating_add)
}

/// A window in which this rank has `count` zeroed elements, and each rank's part of it. Collective.
pub(super) fn window<T: Pod>(comm: &Communicator, count: usize) -> Result<(WindowHandle, Vec<NonNull<[T]>>)> {
    const { assert!(size_of::<T>() > 0, "MPI cannot share a zero-sized type") };
    const { assert!(align_of::<T>() <= 4096, "ranks' mappings agree only within a page") };
    let turn = comm.take_turn()?;
    let guard = turn.guard();
    check_one_node(comm)?;
    registry::free_retired(guard, comm)?;
    let counts = agree_on_counts::<T>(comm, count)?;
    let mut key = [registry::new_key()];
    comm.broadcast(&mut key, 0)?;

    let (raw, parts) = zeroed::<T>(guard, comm, &counts)?;
    let mut drops = None;
    if counts.len() > 1 && total_bytes::<T>(&counts) >= LARGE {
        // Without a counter the window still works. Its memory only goes back later.
        drops = drop_counter(guard, comm).ok();
    }
    let window = RawWindow::new(raw, counts.len(), Pages::of(&parts), drops);
    Ok((WindowHandle::new(guard, key[0], window, comm), parts))
}

/// Collective.
fn drop_counter(guard: &CallGuard, comm: &Communicator) -> Result<DropCounter> {
    let mut counts = vec![0; comm.size() as usize];
    counts[0] = 1;
    let (window, parts) = zeroed::<usize>(guard, comm, &counts)?;
    Ok(DropCounter { window, count: parts[0].cast() })
}

/// A window with that many zeroed elements on each rank, and its parts. Collective.
fn zeroed<T>(guard: &CallGuard, comm: &Communicator, counts: &[usize]) -> Result<(MPI_Win, Vec<NonNull<[T]>>)> {
    let rank = comm.rank() as usize;
    let made = allocate::<T>(guard, comm, counts[rank]).map_err(|error| Error::from_api(NAME, error));
    // Only all ranks together can free a window, so one that some ranks lack is leaked.
    let mut raw =
        comm.agree_on_success(made, |_| Error::invalid(MpiErrorClass::Win, NAME, "it failed on another rank"))?;
    let parts: Option<Vec<_>> = (0..).zip(counts).map(|(rank, count)| part_of(guard, raw, rank, *count)).collect();

    let unbacked = || Error::invalid(MpiErrorClass::NoMem, NAME, "the node could not back it with memory");
    let ready = match parts {
        // SAFETY: this rank's own part, which no other rank touches before they have agreed.
        Some(parts) if unsafe { zero(parts[rank]) } => Ok(parts),
        _ => Err(unbacked()),
    };
    fence(SeqCst);
    match comm.agree_on_success(ready, |_| unbacked()) {
        Ok(parts) => Ok((raw, parts)),
        Err(error) => {
            // SAFETY: nothing has used the window, and all ranks have failed alike.
            let _ = unsafe { api::MPI_Win_free(&mut raw) };
            Err(error)
        }
    }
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
fn part_of<T>(_: &CallGuard, window: MPI_Win, rank: i32, count: usize) -> Option<NonNull<[T]>> {
    // The address of an empty part may be garbage.
    if count == 0 {
        return Some(NonNull::slice_from_raw_parts(NonNull::dangling(), 0));
    }
    let mut size = 0;
    let mut base = ptr::null_mut::<u8>();
    // SAFETY: a live window and one of its ranks.
    unsafe { api::MPI_Win_shared_query(window, rank, &mut size, &mut 0, (&raw mut base).cast()) }.ok()?;
    let skipped = base.addr().next_multiple_of(align_of::<T>()) - base.addr();
    if skipped > slack::<T>() || (size as u128) < bytes::<T>(count) {
        return None;
    }
    // SAFETY: it stays inside the part.
    let start = unsafe { NonNull::new(base)?.add(skipped) };
    Some(NonNull::slice_from_raw_parts(start.cast::<T>(), count))
}

/// Collective.
fn check_one_node(comm: &Communicator) -> Result<()> {
    let size = comm.size();
    let on_node = comm.split_shared()?.size();
    if on_node != size {
        let problem = format_args!("only {on_node} of the {size} ranks are on this node; use `split_shared`");
        return Err(Error::invalid(MpiErrorClass::Comm, NAME, problem));
    }
    Ok(())
}

/// Every rank's count, if every rank has room for them all. Collective.
fn agree_on_counts<T>(comm: &Communicator, count: usize) -> Result<Vec<usize>> {
    let ranks = comm.size() as usize;
    let room = Room::find(ranks);
    let mut of_each_rank = vec![[0; 2]; ranks];
    comm.allgather(&[[count, room.bytes]], &mut of_each_rank)?;
    let counts = Vec::from_iter(of_each_rank.iter().map(|[count, _]| *count));
    let total = total_bytes::<T>(&counts);
    // Open MPI wants 5% to spare, and every library adds a little for each rank.
    let needed = total.saturating_add(total / 16 + 8192 * ranks as u128);
    let (free, tightest_rank) = of_each_rank.iter().map(|[_, free]| *free).zip(0..).min().unwrap_or_default();
    if needed <= free as u128 {
        return Ok(counts);
    }
    let mut limit = room.limit.as_bytes().to_vec();
    comm.broadcast_vec(&mut limit, tightest_rank)?;
    let limit = String::from_utf8_lossy(&limit);
    let problem = format_args!("{total} bytes and a margin of 1/16 are needed, but {limit} can spare {free}");
    Err(Error::invalid(MpiErrorClass::NoMem, NAME, problem))
}
