//! Ending the job when a thread panics, unless the panic is caught.
//!
//! A panic on one thread may be caught on another: rayon and `thread::scope` pass it on to the thread that waits for the
//! work. So while any thread is in [`catching`], a panic elsewhere is only noted. It ends the job unless it is then
//! passed on to the work in `catching`.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::abort::{HAS_OTHER_WORLDS, abort, has_peers};
use super::watchdog::{self, Watch};
use crate::base::threads;

/// The status of a Rust program that panicked.
pub(crate) const PANICKED: i32 = 101;
/// How long a panic may take to be caught once its thread has died, since the work may be waiting for that thread.
const TIME_TO_BE_CAUGHT: Duration = Duration::from_secs(3);
/// A pool's other threads may only be finishing their items, so a panic there gets no more than a warning.
const TIME_BEFORE_WARNING: Duration = Duration::from_secs(10);

thread_local! {
    /// Whether this thread is in [`catching`].
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// Whether this thread's last panic in [`catching`] began on it, and was not passed on from another.
    static HAS_OWN_PANIC: Cell<bool> = const { Cell::new(false) };
    /// A thread gets this with its first panic that is left to another thread.
    static PANICKED_THREAD: PanickedThread = PanickedThread(thread::current().id());
}

struct Catches {
    /// How many calls of [`catching`] are under way.
    under_way: usize,
    /// The other threads that have panicked meanwhile.
    not_yet_caught: Vec<(ThreadId, Watch)>,
}

fn catches() -> MutexGuard<'static, Catches> {
    static CATCHES: Mutex<Catches> = Mutex::new(Catches { under_way: 0, not_yet_caught: Vec::new() });
    CATCHES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn end_the_job() -> ! {
    abort(PANICKED, Some(&"it panicked"))
}

/// For a process that was spawned, or is about to spawn. It has peers from now on, even in a world of one rank.
pub(crate) fn note_other_worlds() {
    HAS_OTHER_WORLDS.store(true, SeqCst);
    abort_on_panic();
}

/// A hook, because a worker thread's panic drops nothing of ours, and `panic = "abort"` drops nothing at all.
pub(super) fn abort_on_panic() {
    static HOOK: Once = Once::new();
    HOOK.call_once(wrap_the_hook);
}

fn wrap_the_hook() {
    // A thread that is panicking cannot set a hook.
    if thread::panicking() {
        return;
    }
    let print = panic::take_hook();
    let hook = Hook;
    panic::set_hook(Box::new(move |panic| {
        print(panic);
        hook.run(panic.payload());
    }));
}

/// Our part of the panic hook. A program that sets a hook of its own drops it, and so has that one wrapped in turn.
struct Hook;

impl Hook {
    fn run(&self, payload: &dyn Any) {
        // rayon passes a panic on without the hook. These are the texts of `thread::scope`, and of unwrapping a `join`.
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let is_passed_on = text.is_some_and(|text| text == "a scoped thread panicked" || text.ends_with("Any { .. }"));
        HAS_OWN_PANIC.set(!is_passed_on);
        if is_ending_the_job() && !leave_to_another_thread() {
            end_the_job();
        }
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        wrap_the_hook();
    }
}

/// Notes this thread's panic if another thread may yet catch it, and returns whether one may.
fn leave_to_another_thread() -> bool {
    let mut catches = catches();
    if catches.under_way == 0 || !cfg!(panic = "unwind") {
        return false;
    }
    let what = "had a panic on another thread, which the work that it runs has not yet passed on";
    catches.not_yet_caught.push((thread::current().id(), watchdog::watch_for(TIME_BEFORE_WARNING, what.into())));
    PANICKED_THREAD.try_with(|_| ()).is_ok()
}

/// Ends the job if its thread dies of a panic that is not caught in time. A thread of a pool lives on.
struct PanickedThread(ThreadId);

impl Drop for PanickedThread {
    fn drop(&mut self) {
        let id = self.0;
        let timer = threads::spawn(move || {
            thread::sleep(TIME_TO_BE_CAUGHT);
            if catches().not_yet_caught.iter().any(|(thread, _)| *thread == id) && has_peers() {
                end_the_job();
            }
        });
        if timer.is_err() && has_peers() {
            end_the_job();
        }
    }
}

/// Runs `work`, in which a panic does not end the job.
pub(crate) fn catching<T>(work: impl FnOnce() -> T) -> thread::Result<T> {
    catches().under_way += 1;
    let was_catching = IS_CATCHING.replace(cfg!(panic = "unwind"));
    HAS_OWN_PANIC.set(false);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);

    let mut catches = catches();
    catches.under_way -= 1;
    if result.is_err() && !HAS_OWN_PANIC.replace(false) {
        catches.not_yet_caught.clear();
    }
    if catches.under_way == 0 && !catches.not_yet_caught.is_empty() && has_peers() {
        end_the_job();
    }
    result
}

/// Whether this thread is in a panic that it does not catch itself, in a job with other processes.
pub(crate) fn is_ending_the_job() -> bool {
    thread::panicking() && !IS_CATCHING.get() && has_peers()
}

/// For the drop of something that other ranks may be waiting on. It catches the panics that bypass the hook.
pub(crate) fn abort_unless_caught() {
    if is_ending_the_job() {
        end_the_job();
    }
}

/// [`abort_unless_caught`] for a drop that is collective, which one rank cannot make alone even in [`catching`].
pub(crate) fn abort_if_unwinding() {
    if thread::panicking() && has_peers() {
        end_the_job();
    }
}
