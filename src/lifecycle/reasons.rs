//! The reasons why a call cannot go straight to the library.
//!
//! Each is a bit, of a word for the process or of one for the thread. A call that finds none takes no lock, and needs
//! none against `MPI_Finalize`: it is on the main thread, and only that thread can finalise.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};

/// A reason that holds for every thread.
#[derive(Clone, Copy)]
pub(crate) enum Reason {
    NotStarted = 1 << 0,
    Ending = 1 << 1,
    /// At the level `Serialized`, every call takes a lock.
    OneCallAtATime = 1 << 2,
    /// At the level `Multiple`, threads take turns in collectives. It is no reason for any other call.
    Turns = 1 << 3,
    Diagnostics = 1 << 4,
    DeferredDrops = 1 << 5,
    /// A test takes the routes of large counts with small data.
    LoweredIntLimit = 1 << 6,
}

/// A reason that holds for one thread.
#[derive(Clone, Copy)]
pub(super) enum ThreadReason {
    NotMain = 1 << 7,
    /// The thread is in a user's code that MPI has called.
    InCallback = 1 << 8,
}

/// The bits from this one up count the background tasks.
const TASK: usize = 1 << 9;

static OF_PROCESS: AtomicUsize = AtomicUsize::new(Reason::NotStarted as usize);

thread_local! {
    static OF_THREAD: Cell<usize> = const { Cell::new(ThreadReason::NotMain as usize) };
}

/// Whether this thread's call has any reason.
#[inline(always)]
pub(super) fn any(is_collective: bool) -> bool {
    let ignored = if is_collective { 0 } else { Reason::Turns as usize };
    (OF_PROCESS.load(Relaxed) | OF_THREAD.get()) & !ignored != 0
}

impl Reason {
    pub(crate) fn add(self) {
        OF_PROCESS.fetch_or(self as usize, SeqCst);
    }

    pub(super) fn remove(self) {
        OF_PROCESS.fetch_and(!(self as usize), SeqCst);
    }

    #[inline]
    pub(crate) fn holds(self) -> bool {
        OF_PROCESS.load(SeqCst) & self as usize != 0
    }
}

impl ThreadReason {
    pub(super) fn set(self, holds: bool) {
        let others = OF_THREAD.get() & !(self as usize);
        OF_THREAD.set(if holds { others | self as usize } else { others });
    }

    #[inline]
    pub(super) fn holds(self) -> bool {
        OF_THREAD.get() & self as usize != 0
    }
}

pub(super) fn add_task() {
    OF_PROCESS.fetch_add(TASK, SeqCst);
}

pub(super) fn remove_task() {
    OF_PROCESS.fetch_sub(TASK, SeqCst);
}

/// The background tasks that are unfinished.
#[inline]
pub(crate) fn tasks() -> usize {
    OF_PROCESS.load(SeqCst) / TASK
}
