//! Deferred drops: the MPI calls of a drop on a thread that may not make them now.
//!
//! The next thread to enter or leave a call makes them. None of them waits for another rank, so they never hold that
//! call up: what takes longer goes on in the [background](super::background).

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::guard::CallGuard;
use super::state::{self, Stage};
use super::{background, fast_path};

type DeferredDrop = Box<dyn FnOnce(&CallGuard) + Send>;

/// Whether the queue has anything in it. It is written under the queue's lock.
static IS_DUE: AtomicBool = AtomicBool::new(false);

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
    IS_DUE.store(true, SeqCst);
    drop(queue);
    fast_path::update();
    // The call that was in the way may have ended before it could see this drop.
    run_if_possible();
}

pub(super) fn any_is_due() -> bool {
    IS_DUE.load(SeqCst)
}

/// Carries out the deferred drops, if this thread can call MPI at once.
#[inline]
pub(super) fn run_if_possible() {
    if any_is_due()
        && let Some(guard) = CallGuard::without_waiting()
    {
        run_all(&guard);
    }
}

#[inline(always)]
pub(super) fn run_all(guard: &CallGuard) {
    if any_is_due() {
        run_queue(guard);
    }
}

#[cold]
fn run_queue(guard: &CallGuard) {
    let mut queue = queue();
    let due = mem::take(&mut *queue);
    IS_DUE.store(false, SeqCst);
    drop(queue);
    fast_path::update();
    for work in due {
        background::ignore_panic(|| work(guard));
    }
}
