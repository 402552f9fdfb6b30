//! Keeping `MPI_Finalize` back while MPI is still using something.

use std::sync::atomic::{AtomicIsize, Ordering::Relaxed, Ordering::SeqCst};
use std::thread;

use super::guard::CallGuard;
use super::reasons::Reason;
use super::state::{self, Stage};
use super::{abort, finalize, panics};

// The guards are counted in two parts, so that the main thread needs no locked instruction. A guard may be made in one
// part and dropped in the other, so either count may be negative.
static ON_MAIN_THREAD: AtomicIsize = AtomicIsize::new(0);
static ON_OTHER_THREADS: AtomicIsize = AtomicIsize::new(0);

/// While this lives, dropping `Mpi` does not call the real `MPI_Finalize`. The last one to be dropped then does.
#[derive(Debug)]
pub(crate) struct FinalizeGuard(());

#[inline]
fn add(change: isize) {
    if state::is_main_thread() {
        ON_MAIN_THREAD.store(ON_MAIN_THREAD.load(Relaxed) + change, Relaxed);
    } else {
        add_on_other_thread(change);
    }
}

#[cold]
fn add_on_other_thread(change: isize) {
    ON_OTHER_THREADS.fetch_add(change, SeqCst);
}

impl FinalizeGuard {
    /// Make it before dropping the `CallGuard` of the call that it is to protect.
    #[inline]
    pub(crate) fn new() -> Self {
        add(1);
        Self(())
    }

    /// How many there are. Only the main thread gets an exact answer.
    #[inline]
    pub(crate) fn count() -> isize {
        ON_MAIN_THREAD.load(Relaxed) + ON_OTHER_THREADS.load(SeqCst)
    }

    /// The part of [`Self::count`] that is cheap to read. It is too high, or negative, where guards change threads.
    #[inline]
    pub(crate) fn count_on_main_thread() -> isize {
        ON_MAIN_THREAD.load(Relaxed)
    }

    /// On the main thread, makes [`Self::count_on_main_thread`] the count of all guards.
    pub(crate) fn gather_counts() {
        if state::is_main_thread() {
            add(ON_OTHER_THREADS.swap(0, SeqCst));
        }
    }

    /// Drops it in a call that has had its guard [at once](CallGuard::at_once), and so is on the main thread while
    /// `Mpi` lives.
    #[inline]
    pub(crate) fn drop_at_once(self) {
        ON_MAIN_THREAD.store(ON_MAIN_THREAD.load(Relaxed) - 1, Relaxed);
        std::mem::forget(self);
    }

    fn any_is_alive() -> bool {
        Self::count() > 0
    }
}

impl Drop for FinalizeGuard {
    #[inline]
    fn drop(&mut self) {
        add(-1);
        if Reason::Ending.holds() {
            finalize_if_due(|_| {});
        }
    }
}

/// Finalises MPI if `Mpi` and all the guards are gone, and this thread may. It waits for other threads' calls to end.
pub(crate) fn finalize_if_due(prepare: fn(&CallGuard)) {
    while state::stage() == Stage::Closed && finalize::may_finalize() && !FinalizeGuard::any_is_alive() {
        panics::abort_if_unwinding();
        let _watch = finalize::watch("began to finalise MPI");
        if !finalize::try_to_finalize(FinalizeGuard::any_is_alive, prepare) {
            thread::sleep(finalize::TIME_BETWEEN_ATTEMPTS);
        }
        abort::yield_to_abort();
    }
}
