//! Deferred drops: the MPI calls of a drop that cannot or should not be made at once.
//!
//! The main thread makes them, in their order, before its next call. The fast path is closed while there are any.

use std::cell::Cell;
use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::fast_path::{self, FastPath};
use super::state::{self, IS_MAIN_THREAD, Stage};
use super::thread_level::ThreadLevel;
use super::{abort, guard};

type DeferredDrop = Box<dyn FnOnce() + Send>;

thread_local! {
    /// Whether this thread is in `Mpi::run`.
    static IS_IN_RUN: Cell<bool> = const { Cell::new(false) };
    /// Whether [`release_before_next_call`] has deferred a drop.
    static HAS_DEFERRED_A_WAIT: Cell<bool> = const { Cell::new(false) };
}

fn queue() -> MutexGuard<'static, Vec<DeferredDrop>> {
    static QUEUE: Mutex<Vec<DeferredDrop>> = Mutex::new(Vec::new());
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes whether this thread is in `Mpi::run`, where an `Err` may be on its way to end the job.
pub(crate) fn expect_errors(expected: bool) {
    IS_IN_RUN.set(expected);
}

/// Carries out a drop now, or defers it if this thread may not call MPI.
pub(crate) fn release(work: impl FnOnce() + Send + 'static) {
    if FastPath::enter().is_some() || (guard::thread_may_call() && !is_behind_a_wait()) {
        work();
    } else {
        defer(work);
    }
}

/// Whether a call now would first run a drop that was deferred so as not to wait for other ranks.
fn is_behind_a_wait() -> bool {
    HAS_DEFERRED_A_WAIT.get() || (IS_IN_RUN.get() && has_deferred_drops())
}

/// Carries out a drop that waits for other ranks, or defers it if this thread [should not wait](should_not_wait).
pub(crate) fn release_collectively(work: impl FnOnce() + Send + 'static) {
    abort::abort_if_unwinding();
    if should_not_wait() { defer(work) } else { release(work) }
}

/// Like [`release_collectively`], for a value whose users answer an `Err` with `abort` even outside `Mpi::run`.
pub(crate) fn release_before_next_call(work: impl FnOnce() + Send + 'static) {
    abort::abort_if_unwinding();
    if IS_MAIN_THREAD.get() && may_defer_waiting() && state::stage() == Stage::Open {
        HAS_DEFERRED_A_WAIT.set(true);
        defer(work);
    } else {
        release_collectively(work);
    }
}

/// In `Mpi::run`, a drop may be caused by an `Err` that is about to end the job. So its waiting is deferred until the
/// next call, unless other threads could be depending on it meanwhile.
pub(crate) fn should_not_wait() -> bool {
    IS_IN_RUN.get() && may_defer_waiting()
}

fn may_defer_waiting() -> bool {
    // A host makes calls of its own, which would not run the deferred drops first.
    abort::has_peers() && !state::is_hosted() && state::level() <= Some(ThreadLevel::Funneled)
}

pub(crate) fn has_deferred_drops() -> bool {
    !queue().is_empty()
}

fn defer(work: impl FnOnce() + Send + 'static) {
    queue().push(Box::new(work));
    fast_path::update();
}

pub(super) fn run_all() {
    // They are taken all at once, since each takes a guard itself, and collective ones must keep their order.
    let due = mem::take(&mut *queue());
    HAS_DEFERRED_A_WAIT.set(false);
    if due.is_empty() {
        return;
    }
    fast_path::update();
    for work in due {
        work();
    }
}
