//! The reasons why a call cannot go straight to the library.
//!
//! Each is a bit, of a word for the process or of one for the thread. A call that finds none takes no lock, and needs
//! none against `MPI_Finalize`: it is on the main thread, and only that thread can finalise.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};

use super::record::Record;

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
    /// The library has `Defect::SilentTruncation`. It is no reason for any call but a receive.
    SilentTruncation = 1 << 7,
    /// Some communicator is large enough for `Defect::FewElementAllreduce`. It is a reason only for a blocking allreduce.
    FewElementAllreduce = 1 << 8,
}

/// What a call is for, as far as the reasons differ.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    BlockingAllreduce,
    Collective,
    Receive,
    Other,
}

/// A reason that holds for one thread.
#[derive(Clone, Copy)]
pub(super) enum ThreadReason {
    NotMain = 1 << 9,
    /// The thread is in a user's code that MPI has called.
    InCallback = 1 << 10,
}

/// The bits from this one up count the background tasks.
const TASK: usize = 1 << 11;

/// All that the shortcut touches, behind one address.
pub(super) struct Shared {
    reasons: AtomicUsize,
    /// It has a cache line of its own.
    pub(super) of_main_thread: Record,
}

pub(super) static SHARED: Shared =
    Shared { reasons: AtomicUsize::new(Reason::NotStarted as usize), of_main_thread: Record::new() };

thread_local! {
    static OF_THREAD: Cell<usize> = const { Cell::new(ThreadReason::NotMain as usize) };
}

/// Whether this thread's call has any reason.
#[inline(always)]
pub(super) fn any(purpose: Purpose) -> bool {
    const OF_ALLREDUCES: usize = Reason::FewElementAllreduce as usize;
    const OF_COLLECTIVES: usize = Reason::Turns as usize;
    const OF_RECEIVES: usize = Reason::SilentTruncation as usize;
    let ignored = match purpose {
        Purpose::BlockingAllreduce => OF_RECEIVES,
        Purpose::Collective => OF_RECEIVES | OF_ALLREDUCES,
        Purpose::Receive => OF_COLLECTIVES | OF_ALLREDUCES,
        Purpose::Other => OF_RECEIVES | OF_COLLECTIVES | OF_ALLREDUCES,
    };
    (SHARED.reasons.load(Relaxed) | OF_THREAD.get()) & !ignored != 0
}

impl Reason {
    pub(crate) fn add(self) {
        SHARED.reasons.fetch_or(self as usize, SeqCst);
    }

    pub(super) fn remove(self) {
        SHARED.reasons.fetch_and(!(self as usize), SeqCst);
    }

    #[inline]
    pub(crate) fn holds(self) -> bool {
        SHARED.reasons.load(SeqCst) & self as usize != 0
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
    SHARED.reasons.fetch_add(TASK, SeqCst);
}

pub(super) fn remove_task() {
    SHARED.reasons.fetch_sub(TASK, SeqCst);
}

/// The background tasks that are unfinished.
#[inline]
pub(crate) fn tasks() -> usize {
    SHARED.reasons.load(SeqCst) / TASK
}
