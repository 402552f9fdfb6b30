//! All the windows that this process has not yet freed.
//!
//! `MPI_Win_free` waits for all of a window's ranks, which a drop may not do. So a drop only *retires* its window. When
//! ranks make a window they are together anyway, and first free those that all their ranks have retired. The rest are
//! freed just before `MPI_Finalize`. Both go in the order of the keys, which is the same on all ranks.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, process};

use super::raw::RawWindow;
use crate::base::ids::next_serial;
use crate::comm::Communicator;
use crate::error::Result;
use crate::lifecycle::{self, CallGuard};

/// A window's name on all its ranks: its first rank's world rank and process id, and a number of that process's.
pub(super) type Key = [u64; 3];

/// A key that no other window has. Collective.
#[inline]
pub(super) fn agree_on_key(comm: &Communicator) -> Result<Key> {
    let rank = lifecycle::process().map_or(0, |process| process.rank);
    let mut key = [rank as u64, process::id().into(), next_serial()];
    comm.broadcast(&mut key, 0)?;
    Ok(key)
}

/// Windows with their keys, in the order of the keys.
type Windows = Vec<(Key, Arc<RawWindow>)>;

#[inline]
fn insert_in_order(windows: &mut Windows, key: Key, window: Arc<RawWindow>) {
    let index = windows.partition_point(|(other, _)| *other < key);
    windows.insert(index, (key, window));
}

/// Where the window with that key is.
#[inline]
fn find(windows: &Windows, key: Key) -> Option<usize> {
    windows.binary_search_by_key(&key, |(key, _)| *key).ok()
}

#[inline]
fn remove(windows: &mut Windows, key: Key) -> Option<Arc<RawWindow>> {
    let (_, window) = windows.remove(find(windows, key)?);
    Some(window)
}

struct Registry {
    in_use: Windows,
    retired: Windows,
}

#[inline]
fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry { in_use: Windows::new(), retired: Windows::new() });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
pub(super) fn insert(key: Key, window: Arc<RawWindow>) {
    insert_in_order(&mut registry().in_use, key, window);
}

/// Ends this rank's use of a window, without waiting for the others.
///
/// # Safety
/// This rank does not use the window again.
#[inline]
pub(super) unsafe fn retire(guard: &CallGuard, key: Key) {
    let Some(window) = remove(&mut registry().in_use, key) else { return };
    window.close_all(guard);
    if window.ranks == 1 {
        // SAFETY: no epoch is open, and the caller gives the window up.
        return unsafe { window.free(guard) };
    }
    // SAFETY: the window was in use until now.
    unsafe { window.note_drop() };
    insert_in_order(&mut registry().retired, key, window);
}

/// Frees the windows whose ranks are all in `comm`, and have all retired them. Collective.
#[inline]
pub(super) fn free_retired(guard: &CallGuard, comm: &Communicator) -> Result<()> {
    // They are taken out meanwhile, so that another thread does not offer them on another communicator.
    let offered = mem::take(&mut registry().retired);
    let gathered = comm.allgatherv_vec(&Vec::from_iter(offered.iter().map(|(key, _)| *key)));
    let mut offers = vec![0; offered.len()];
    for key in gathered.iter().flatten() {
        if let Some(index) = find(&offered, *key) {
            offers[index] += 1;
        }
    }
    for ((key, window), ranks) in offered.into_iter().zip(offers) {
        if window.ranks == ranks {
            // SAFETY: a retired window has no epoch and no use, and all its ranks are here.
            unsafe { window.free(guard) };
        } else {
            insert_in_order(&mut registry().retired, key, window);
        }
    }
    gathered.map(drop)
}

/// Whether any window has not been dropped.
#[inline]
pub(crate) fn has_live_windows() -> bool {
    !registry().in_use.is_empty()
}

/// Gives up the locks that this rank still holds, since other ranks may be waiting for them.
#[inline]
pub(crate) fn unlock_all_windows(guard: &CallGuard) {
    for (_, window) in &registry().in_use {
        window.close_all(guard);
    }
}

/// Whether [`free_all_windows`] waits for other ranks.
#[inline]
pub(crate) fn freeing_windows_waits() -> bool {
    let registry = registry();
    registry.in_use.iter().chain(&registry.retired).any(|(_, window)| window.ranks > 1)
}

/// Frees every window, even those that have not been dropped.
///
/// # Safety
/// The windows are [unlocked](unlock_all_windows), and no thread uses one again.
#[inline]
pub(crate) unsafe fn free_all_windows(guard: &CallGuard) {
    let mut all = mem::take(&mut registry().retired);
    for (key, window) in mem::take(&mut registry().in_use) {
        insert_in_order(&mut all, key, window);
    }
    for (_, window) in all {
        // SAFETY: no epoch is open, and no use can follow.
        unsafe { window.free(guard) };
    }
}
