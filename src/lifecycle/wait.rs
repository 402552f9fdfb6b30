//! The one way in which this crate waits without blocking in the library, and how it keeps MPI moving meanwhile.

use std::thread;
use std::time::Duration;

use super::guard::CallGuard;
use super::thread_level::ThreadLevel;
use super::{background, reasons, state};
use crate::api::{self, MPI_ANY_SOURCE, MPI_Comm, MPI_STATUS_IGNORE};
use crate::base::pace::Pace;
use crate::base::threads;
use crate::library;

/// Calls `poll` until it gives a value. Between two polls the background tasks go on, and other threads get the core.
///
/// The caller may or may not have a guard. It holds no lock that a task takes.
pub(crate) fn wait_for<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(value) = poll() {
            return value;
        }
        pause();
    }
}

/// [`wait_for`] a condition.
pub(crate) fn wait_until(mut is_done: impl FnMut() -> bool) {
    wait_for(|| is_done().then_some(()));
}

/// [`wait_until`], for a wait that may last for hours, and so should leave the core free.
pub(crate) fn sleep_until(interval: Duration, mut is_done: impl FnMut() -> bool) {
    while !is_done() {
        pause();
        thread::sleep(interval);
    }
}

/// What [`wait_for`] does between two polls.
pub(crate) fn pause() {
    if reasons::tasks() > 0
        && let Some(guard) = CallGuard::without_waiting()
    {
        background::advance_background_tasks(&guard);
    }
    thread::yield_now();
}

/// Has the library make progress, for a call that needs nothing from it. Another rank may be waiting for a nonblocking
/// operation of this one.
///
/// # Safety
/// The communicator is live. It should have several ranks, since on one of a single rank MPICH makes no progress.
#[inline(never)]
pub(crate) unsafe fn make_progress(_: &CallGuard, comm: MPI_Comm) {
    // A probe makes progress only if it finds nothing, so this one asks for a tag that is not to be expected.
    // SAFETY: a live communicator, and it only writes the flag.
    let _ = unsafe { api::MPI_Iprobe(MPI_ANY_SOURCE, state::largest_tag(), comm, &mut 0, MPI_STATUS_IGNORE) };
}

/// Whether a call that needs nothing from the library should [`make_progress`] this time. That takes longer than such a
/// call does, so it is due only now and then.
#[inline]
pub(crate) fn progress_is_due() -> bool {
    thread_local! {
        static PACE: Pace = const { Pace::new() };
    }
    PACE.with(Pace::is_due)
}

/// Whether only this thread could end its own wait.
pub(crate) fn nothing_more_can_arrive() -> bool {
    library::does_all_at_once() && (state::level() < Some(ThreadLevel::Multiple) || threads::others_are_parked())
}
