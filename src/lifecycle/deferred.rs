//! Deferred drops: the MPI calls of a drop on a thread that may not make them now.
//!
//! The next thread to enter or leave a call makes them. None of them waits for another rank, so they never hold that
//! call up: what takes longer goes on in the [background](super::background).

use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::background;
use super::guard::CallGuard;
use super::reasons::Reason;

type DeferredDrop = Box<dyn FnOnce(&CallGuard) + Send>;

/// [`Reason::DeferredDrops`] holds while it has anything in it, and is changed under its lock.
fn queue() -> MutexGuard<'static, Vec<DeferredDrop>> {
    static QUEUE: Mutex<Vec<DeferredDrop>> = Mutex::new(Vec::new());
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cold]
pub(super) fn add(work: DeferredDrop) {
    let mut queue = queue();
    queue.push(work);
    Reason::DeferredDrops.add();
}

/// Carries out the deferred drops.
#[inline]
pub(crate) fn run_all(guard: &CallGuard) {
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
