//! Making a window so that it fails on every rank or on none. See `Defect::ImpossibleWindow`.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{Ordering::SeqCst, fence};

use super::handle::WindowHandle;
use super::pages::{DropCounter, Pages, zero};
use super::raw::RawWindow;
use super::registry;
use super::room::Room;
use crate::api::{self, MPI_Win};
use crate::base::plain::Plain;
use crate::base::test_overrides;
use crate::comm::{Communicator, Info};
use crate::diagnostics;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::CallGuard;

const SHARED: &str = "shared window";
const EXPOSED: &str = "window";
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

/// The user's hints, but for those that promise what only this crate could know. A false one can corrupt memory.
#[inline]
fn without_promises(hints: &Info) -> Result<Info> {
    const NO_PROMISES: [(&str, &str); 5] = [
        ("no_locks", "false"),
        ("same_size", "false"),
        ("same_disp_unit", "false"),
        ("accumulate_ops", "same_op_no_op"),
        ("accumulate_ordering", "rar,raw,war,waw"),
    ];
    let hints = hints.snapshot()?;
    for (key, default) in NO_PROMISES {
        if !hints.is_null() && hints.get(key)?.is_some() {
            hints.set(key, default)?;
        }
    }
    Ok(hints)
}

/// A shared window in which this rank has `count` zeroed elements, and each rank's part of it. Collective.
#[track_caller]
pub(super) fn shared<T: Plain>(
    comm: &Communicator,
    count: usize,
    hints: &Info,
) -> Result<(WindowHandle, Vec<NonNull<[T]>>)> {
    const { assert!(size_of::<T>() > 0, "MPI cannot share a zero-sized type") };
    const { assert!(align_of::<T>() <= 4096, "ranks' mappings agree only within a page") };
    let turn = comm.take_turn("SharedWindow::allocate")?;
    let guard = turn.guard();
    check_one_node(comm)?;
    registry::free_retired(guard, comm)?;
    let counts = agree_on_counts::<T>(SHARED, comm, count)?;
    // Checked mode compares the fences on the window's communicator, and they have an order of their own.
    let comm = if diagnostics::checks() { &comm.duplicate_for("SharedWindow::allocate")? } else { comm };
    shared_with_counts(guard, comm, &counts, &without_promises(hints)?)
}

/// A window for one-sided operations, whose displacements are in bytes.
#[derive(Debug)]
pub(super) struct Exposed {
    pub(super) handle: WindowHandle,
    pub(super) own: NonNull<[u8]>,
    /// Each rank's part, if this process has them all mapped.
    pub(super) mapped: Option<Vec<NonNull<[u8]>>>,
    /// Whether the library sees that all the ranks are on one node.
    pub(super) is_on_one_node: bool,
}

/// A window in which this rank has that many zeroed bytes. It is a shared one if it can be, which is faster, and avoids
/// `Defect::CompareAndSwapCrash`. Collective.
#[inline]
pub(super) fn exposed(guard: &CallGuard, comm: &Communicator, bytes: usize, hints: &Info) -> Result<Exposed> {
    let hints = without_promises(hints)?;
    registry::free_retired(guard, comm)?;
    let node = comm.split_shared()?;
    let counts = comm.fail_together(agree_on_counts::<u8>(EXPOSED, &node, bytes))?;
    let is_on_one_node = node.size() == comm.size();
    if is_on_one_node && let Ok((handle, parts)) = shared_with_counts::<u8>(guard, comm, &counts, &hints) {
        return Ok(Exposed { handle, own: parts[comm.rank() as usize], mapped: Some(parts), is_on_one_node });
    }

    let key = registry::agree_on_key(comm)?;
    let mut base = ptr::null_mut::<u8>();
    // SAFETY: a live communicator.
    let raw = construct(EXPOSED, comm, |new| unsafe {
        api::MPI_Win_allocate(bytes as api::MPI_Aint, 1, hints.as_raw(), comm.as_raw(), (&raw mut base).cast(), new)
    })?;
    let start = if bytes == 0 { Some(NonNull::dangling()) } else { NonNull::new(base) };
    let own = start.map(|start| NonNull::slice_from_raw_parts(start, bytes));
    // SAFETY: the window is new, and that is this rank's part of it.
    let own = unsafe { zero_or_free(EXPOSED, comm, raw, own) }?;
    let window = RawWindow::new(raw, comm.size() as usize, Pages::of(&[own]), None).keeping(comm);
    let handle = WindowHandle::new(guard, key, window, comm);
    Ok(Exposed { handle, own, mapped: None, is_on_one_node: is_on_one_node || test_overrides::acts_out_nodes() })
}

/// Collective.
fn shared_with_counts<T>(
    guard: &CallGuard,
    comm: &Communicator,
    counts: &[usize],
    hints: &Info,
) -> Result<(WindowHandle, Vec<NonNull<[T]>>)> {
    let key = registry::agree_on_key(comm)?;
    let (raw, parts) = zeroed::<T>(guard, comm, counts, hints)?;
    let mut drops = None;
    if counts.len() > 1 && total_bytes::<T>(counts) >= LARGE {
        // Without a counter the window still works. Its memory only goes back later.
        drops = drop_counter(guard, comm).ok();
    }
    let window = RawWindow::new(raw, counts.len(), Pages::of(&parts), drops);
    Ok((WindowHandle::new(guard, key, window, comm), parts))
}

/// Collective.
#[inline]
fn drop_counter(guard: &CallGuard, comm: &Communicator) -> Result<DropCounter> {
    let mut counts = vec![0; comm.size() as usize];
    counts[0] = 1;
    let (window, parts) = zeroed::<usize>(guard, comm, &counts, &Info::null())?;
    Ok(DropCounter { window, count: parts[0].cast() })
}

/// A shared window with that many zeroed elements on each rank, and its parts. Collective.
fn zeroed<T>(
    guard: &CallGuard,
    comm: &Communicator,
    counts: &[usize],
    hints: &Info,
) -> Result<(MPI_Win, Vec<NonNull<[T]>>)> {
    let rank = comm.rank() as usize;
    let size = bytes::<T>(counts[rank]) as api::MPI_Aint;
    let unit = size_of::<T>().try_into().unwrap_or(1);
    let mut base = ptr::null_mut::<c_void>();
    // SAFETY: the communicator is live, and on one node.
    let raw = construct(SHARED, comm, |new| unsafe {
        api::MPI_Win_allocate_shared(size, unit, hints.as_raw(), comm.as_raw(), (&raw mut base).cast(), new)
    })?;
    let parts: Option<Vec<_>> = (0..).zip(counts).map(|(rank, count)| part_of(guard, raw, rank, *count)).collect();
    // SAFETY: the window is new, and that is this rank's part of it.
    unsafe { zero_or_free(SHARED, comm, raw, parts.as_ref().map(|parts| parts[rank])) }?;
    Ok((raw, parts.unwrap_or_default()))
}

/// The window that `constructor` makes, if it makes one on every rank. Collective.
fn construct(
    name: &str,
    comm: &Communicator,
    constructor: impl FnOnce(*mut MPI_Win) -> Result<(), api::Error>,
) -> Result<MPI_Win> {
    let mut raw = api::MPI_WIN_NULL;
    // SAFETY: the window has just been made.
    let made = constructor(&mut raw).and_then(|()| unsafe { api::MPI_Win_set_errhandler(raw, api::MPI_ERRORS_RETURN) });
    // Only all ranks together can free a window, so one that some ranks lack is leaked.
    let elsewhere = |_| Error::invalid(MpiErrorClass::Win, name, "it failed on another rank");
    comm.agree_on_success(made.map_err(|error| Error::from_api(name, error)), elsewhere)?;
    Ok(raw)
}

/// Zeroes every rank's part. If any rank has none, or no memory behind it, the window is freed. Collective.
///
/// # Safety
/// Nothing has used the window, and `own` is this rank's part of it.
unsafe fn zero_or_free<T>(
    name: &str,
    comm: &Communicator,
    mut raw: MPI_Win,
    own: Option<NonNull<[T]>>,
) -> Result<NonNull<[T]>> {
    let unbacked = || Error::invalid(MpiErrorClass::NoMem, name, "the node could not back it with memory");
    // SAFETY: no other rank touches the part before they have agreed.
    let ready = own.filter(|own| unsafe { zero(*own) }).ok_or_else(unbacked);
    fence(SeqCst);
    let ready = comm.agree_on_success(ready, |_| unbacked());
    if ready.is_err() {
        // SAFETY: nothing has used the window, and all ranks have failed alike.
        let _ = unsafe { api::MPI_Win_free(&mut raw) };
    }
    ready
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
#[inline]
fn check_one_node(comm: &Communicator) -> Result<()> {
    let size = comm.size();
    let on_node = comm.split_shared()?.size();
    if on_node != size {
        let problem = format_args!("only {on_node} of the {size} ranks are on this node; use `split_shared`");
        return Err(Error::invalid(MpiErrorClass::Comm, SHARED, problem));
    }
    Ok(())
}

/// Every rank's count, if every rank has room for them all. Collective.
fn agree_on_counts<T>(name: &str, comm: &Communicator, count: usize) -> Result<Vec<usize>> {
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
    Err(Error::invalid(MpiErrorClass::NoMem, name, problem))
}
