//! Deferred drops: the MPI calls of a drop on a thread that may not make them now.
//!
//! The next thread to enter or leave a call makes them. None of them waits for another rank, so they never hold that
//! call up: what takes longer goes on in the [background](super::background).

use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::background;
use super::guard::CallGuard;
use super::reasons::Reason;
use super::state::{self, Stage};

type DeferredDrop = Box<dyn FnOnce(&CallGuard) + Send>;

/// [`Reason::DeferredDrops`] holds while it has anything in it, and is changed under its lock.
fn queue() -> MutexGuard<'static, Vec<DeferredDrop>> {
    static QUEUE: Mutex<Vec<DeferredDrop>> = Mutex::new(Vec::new());
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Carries out a drop now, or defers it if this thread may not call MPI or would have to wait for its turn.
///
/// `work` must not wait for another rank. Once MPI has ended it is leaked, with all that it holds.
pub(crate) fn release(work: impl FnOnce(&CallGuard) + Send + 'static) {
    if let Some(guard) = CallGuard::without_waiting() {
        work(&guard);
    } else if state::stage() >= Stage::Finalized {
        mem::forget(work);
    } else {
        defer(Box::new(work));
    }
}

#[cold]
fn defer(work: DeferredDrop) {
    let mut queue = queue();
    queue.push(work);
    Reason::DeferredDrops.add();
    drop(queue);
    // The call that was in the way may have ended before it could see this drop.
    run_if_possible();
}

/// Carries out the deferred drops, if this thread can call MPI at once.
#[inline]
pub(super) fn run_if_possible() {
    if Reason::DeferredDrops.holds()
        && let Some(guard) = CallGuard::without_waiting()
    {
        run_all(&guard);
    }
}

#[inline(always)]
pub(super) fn run_all(guard: &CallGuard) {
    if Reason::DeferredDrops.holds() {
        run_queue(guard);
    }
}

#[cold]
fn run_queue(guard: &CallGuard) {
    let mut queue = queue();
    let due = mem::take(&mut *queue);
    Reason::DeferredDrops.remove();
    drop(queue);
    for work in due {
        background::ignore_panic(|| work(guard));
    }
}
