//! What the root's two threads share: the tasks that have been taken but not begun, and the second thread's results.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::pool::{Answer, ROOT};

pub(super) struct Task {
    pub(super) index: usize,
    pub(super) bytes: Vec<u8>,
}

pub(super) struct Finished {
    pub(super) index: usize,
    pub(super) rank: i32,
    pub(super) answer: Answer,
    pub(super) lasted: Duration,
}

impl Task {
    /// Carries it out on the root.
    #[inline]
    pub(super) fn run(self, answer: &mut dyn FnMut(&[u8]) -> Answer) -> Finished {
        let began = Instant::now();
        Finished { index: self.index, rank: ROOT, answer: answer(&self.bytes), lasted: began.elapsed() }
    }
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Task>,
    finished: Vec<Finished>,
    /// Whether the second thread is in a task.
    is_busy: bool,
    is_closed: bool,
}

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    has_changed: Condvar,
}

/// Dropping this ends the second thread, once that has finished its task.
pub(super) struct Closer<'a>(pub(super) &'a Queue);

impl Drop for Closer<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.0.has_changed.notify_one();
    }
}

impl Queue {
    #[inline]
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.lock().tasks.len()
    }

    #[inline]
    pub(super) fn add(&self, tasks: Vec<Task>) {
        if !tasks.is_empty() {
            self.lock().tasks.extend(tasks);
            self.has_changed.notify_one();
        }
    }

    #[inline]
    pub(super) fn next(&self) -> Option<Task> {
        self.lock().tasks.pop_front()
    }

    /// Drops the tasks that have not been begun, and says whether there were any.
    #[inline]
    pub(super) fn clear(&self) -> bool {
        !mem::take(&mut self.lock().tasks).is_empty()
    }

    /// The second thread's new results, and whether more are to come unless tasks are added.
    #[inline]
    pub(super) fn take_finished(&self) -> (Vec<Finished>, bool) {
        let mut state = self.lock();
        (mem::take(&mut state.finished), state.is_busy || !state.tasks.is_empty())
    }

    /// What the second thread does.
    #[inline]
    pub(super) fn work(&self, answer: &mut dyn FnMut(&[u8]) -> Answer) {
        let mut state = self.lock();
        while !state.is_closed {
            let Some(task) = state.tasks.pop_front() else {
                state = self.has_changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            state.is_busy = true;
            drop(state);
            let finished = task.run(answer);
            state = self.lock();
            state.finished.push(finished);
            state.is_busy = false;
        }
    }
}
