//! All the windows that this process has not yet freed.
//!
//! `MPI_Win_free` waits for all of a window's ranks, which a drop may not do. So a drop only *retires* its window. When
//! ranks make a window they are together anyway, and first free those that all their ranks have retired. The rest are
//! freed just before `MPI_Finalize`. Both go in the order of the keys, which is the same on all ranks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, process};

use super::late_access;
use super::raw::RawWindow;
use crate::base::ids::next_serial;
use crate::comm::Communicator;
use crate::error::Result;
use crate::library;
use crate::lifecycle::{self, CallGuard};

/// A window's name on all its ranks: its first rank's world rank and process id, and a number of that process's.
pub(super) type Key = [u64; 3];

/// A key that no other window has. Collective.
pub(super) fn agree_on_key(comm: &Communicator) -> Result<Key> {
    let rank = lifecycle::process().map_or(0, |process| process.rank);
    let mut key = [rank as u64, process::id().into(), next_serial()];
    comm.broadcast(&mut key, 0)?;
    Ok(key)
}

type Windows = BTreeMap<Key, Arc<RawWindow>>;

struct Registry {
    in_use: Windows,
    retired: Windows,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry { in_use: Windows::new(), retired: Windows::new() });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn insert(key: Key, window: Arc<RawWindow>) {
    registry().in_use.insert(key, window);
}

/// Ends this rank's use of a window, without waiting for the others.
///
/// # Safety
/// This rank does not use the window again.
pub(super) unsafe fn retire(guard: &CallGuard, key: Key) {
    let Some(window) = registry().in_use.remove(&key) else { return };
    window.close_all(guard);
    if window.ranks == 1 {
        // SAFETY: no epoch is open, and the caller gives the window up.
        return unsafe { window.free(guard) };
    }
    // SAFETY: the window was in use until now.
    unsafe { window.note_drop() };
    registry().retired.insert(key, window);
}

/// Frees the windows whose ranks are all in `comm`, and have all retired them. Collective.
pub(super) fn free_retired(guard: &CallGuard, comm: &Communicator) -> Result<()> {
    // They are taken out meanwhile, so that another thread does not offer them on another communicator.
    let mut offered = mem::take(&mut registry().retired);
    let gathered = comm.allgatherv_vec(&Vec::from_iter(offered.keys().copied()));
    let mut offers = BTreeMap::<Key, usize>::new();
    for key in gathered.iter().flatten() {
        *offers.entry(*key).or_default() += 1;
    }
    for (key, ranks) in offers {
        if offered.get(&key).is_some_and(|window| window.ranks == ranks)
            && let Some(window) = offered.remove(&key)
        {
            // SAFETY: a retired window has no epoch and no use, and all its ranks are here.
            unsafe { window.free(guard) };
        }
    }
    registry().retired.append(&mut offered);
    gathered.map(drop)
}

/// Frees every window. Some may still be in use if the process is exiting.
///
/// # Safety
/// MPI ends next, and the guard is exclusive.
pub(crate) unsafe fn free_all_windows(guard: &CallGuard) {
    let mut all = mem::take(&mut registry().in_use);
    for window in all.values() {
        window.close_all(guard);
    }
    let has_retired = !registry().retired.is_empty();
    if has_retired || all.values().any(|window| window.ranks > 1) {
        lifecycle::give_final_reports(guard);
    }
    // A window of one rank may lie in the C heap, where a late write would not fault but corrupt.
    for window in all.values().filter(|window| window.ranks == 1) {
        // SAFETY: the window is live, and MPI ends next.
        unsafe { library::leak_window(window.handle) };
    }
    all.retain(|_, window| window.ranks > 1);
    let in_use = Vec::from_iter(all.values().flat_map(|window| window.pages.ranges()).cloned());
    late_access::stop_threads_that_touch(in_use);
    all.append(&mut registry().retired);
    for window in all.values() {
        // SAFETY: no epoch is open, and no call can follow.
        unsafe { window.free(guard) };
        late_access::keep_inaccessible(window.pages.ranges());
    }
}
