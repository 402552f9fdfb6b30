//! Operations that were dropped before they were complete, and finish during later calls.
//!
//! Each call tests a few of them, and only `MPI_Finalize` waits for them.

use std::collections::VecDeque;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::guard::CallGuard;
use super::{reasons, watchdog};

/// A call adds at most one task, so with two tests for each call the finished ones cannot pile up.
const TESTS_PER_CALL: usize = 2;
/// How long `MPI_Finalize` waits for the tasks before the rank says so.
const TIME_BEFORE_WARNING: Duration = Duration::from_secs(10);

/// Something that MPI has begun, and that nobody is going to wait for.
pub(crate) trait Task: Send + 'static {
    /// The operation's name, for a warning.
    fn name(&self) -> &'static str;

    /// Makes progress without waiting, and says whether the task is finished. It is then dropped.
    fn advance(&mut self, guard: &CallGuard) -> bool;

    /// Does what it can to let the task finish, now that this rank will begin nothing more.
    fn hasten(&mut self, _: &CallGuard) {}
}

/// [`reasons::tasks`] counts those in the queue, and those that a thread has taken out to test.
fn queue() -> MutexGuard<'static, VecDeque<Box<dyn Task>>> {
    static QUEUE: Mutex<VecDeque<Box<dyn Task>>> = Mutex::new(VecDeque::new());
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has a task finish during later calls, unless it finishes at once.
pub(crate) fn finish_in_background(guard: &CallGuard, mut task: impl Task) {
    if task.advance(guard) {
        return;
    }
    reasons::add_task();
    queue().push_back(Box::new(task));
}

/// Tests the tasks whose turn it is.
pub(crate) fn advance_background_tasks(guard: &CallGuard) {
    for _ in 0..reasons::tasks().min(TESTS_PER_CALL) {
        advance_next(|task| task.advance(guard));
    }
}

/// `advance` says whether the task is finished. The queue is not locked meanwhile, since a task may add others.
fn advance_next(advance: impl FnOnce(&mut dyn Task) -> bool) {
    let Some(mut task) = queue().pop_front() else { return };
    if !advance(&mut *task) {
        queue().push_back(task);
        return;
    }
    ignore_panic(|| drop(task));
    reasons::remove_task();
}

/// Dropping a user's closure may panic. The hook has reported that, and the call that we are in has no part in it.
pub(super) fn ignore_panic(work: impl FnOnce()) {
    // Dropping the payload could panic in turn.
    mem::forget(panic::catch_unwind(AssertUnwindSafe(work)));
}

/// Waits for all the tasks. It is for just before `MPI_Finalize`, with an exclusive guard. It calls `pause` between two
/// tests.
pub(crate) fn finish_background_tasks(guard: &CallGuard, pause: impl Fn()) {
    let advance = |task: &mut dyn Task| {
        task.hasten(guard);
        task.advance(guard)
    };
    for _ in 0..reasons::tasks() {
        advance_next(advance);
    }
    let Some(name) = queue().front().map(|task| task.name()) else { return };
    let what = format!("began to finalise MPI, which needs other ranks to match the {name} that it dropped");
    let _watch = watchdog::watch_for(TIME_BEFORE_WARNING, what);
    while reasons::tasks() > 0 {
        advance_next(advance);
        pause();
    }
}
