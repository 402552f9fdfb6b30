//! Ending the whole job from one rank.

use std::cell::Cell;
use std::io::{self, Write};
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Once, OnceLock};
use std::time::Duration;
use std::{fmt, panic, process, thread};

use super::state::{self, Stage, advance_to, stage};
use crate::api;
use crate::base::stderr::say;

/// The status of a Rust program that panicked.
pub(crate) const PANICKED: i32 = 101;
/// Launchers drop output that they have not yet forwarded when the job is aborted.
pub(super) const TIME_TO_FORWARD: Duration = Duration::from_millis(100);
/// After this the process ends without MPI's help, and the launcher ends the others.
const TIME_TO_ABORT: Duration = Duration::from_secs(3);

thread_local! {
    static ABORTING_HERE: Cell<bool> = const { Cell::new(false) };
    /// Whether this thread is in [`catching`].
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

static HAS_OTHER_WORLDS: AtomicBool = AtomicBool::new(false);

/// Tidies up what destructors will not, when the job is aborted or the process exits.
pub(crate) static EXIT_HOOK: OnceLock<fn()> = OnceLock::new();

pub(super) fn run_exit_hook() {
    if let Some(hook) = EXIT_HOOK.get() {
        hook();
    }
}

/// Whether other processes could be left waiting for this one. Only here does the world's size stand for the job's.
pub(crate) fn has_peers() -> bool {
    state::process().is_some_and(|process| process.size > 1 || HAS_OTHER_WORLDS.load(SeqCst))
        && stage() != Stage::Finalized
}

/// Whether this process was spawned, or has spawned.
pub(crate) fn has_other_worlds() -> bool {
    HAS_OTHER_WORLDS.load(SeqCst)
}

/// For a process that was spawned, or is about to spawn. It has peers from now on, even in a world of one rank.
pub(crate) fn note_other_worlds() {
    HAS_OTHER_WORLDS.store(true, SeqCst);
    abort_on_panic();
}

/// Ends the job, giving `reason` if there is one. Any thread may: the process does not outlive the call.
pub(crate) fn abort(code: i32, reason: Option<&dyn fmt::Display>) -> ! {
    // An exit status has eight bits, and a failure must not turn into success.
    let code = if code != 0 && code % 256 == 0 { 1 } else { code };
    let Some(process) = state::process() else { process::exit(code) };
    if stage() == Stage::Finalized {
        process::exit(code);
    }
    if advance_to(Stage::Aborting) {
        ABORTING_HERE.set(true);
        let _ = thread::Builder::new().spawn(move || {
            thread::sleep(TIME_TO_ABORT);
            exit_at_once(code)
        });
        if let Some(reason) = reason {
            say(format_args!("rank {} of {} ends the job: {reason}", process.rank, process.size));
        }
        let _ = io::stdout().flush();
        thread::sleep(TIME_TO_FORWARD);
        run_exit_hook();
        // SAFETY: MPI is initialised, and no thread can finalise it in this stage.
        let _ = unsafe { api::MPI_Abort(api::MPI_COMM_WORLD, code) };
    }
    yield_to_abort();
    exit_at_once(code)
}

pub(crate) fn exit_at_once(code: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Never returns while another thread is aborting, so that this one cannot end the process with success.
pub(super) fn yield_to_abort() {
    while stage() == Stage::Aborting && !ABORTING_HERE.get() {
        thread::sleep(TIME_TO_ABORT);
    }
}

/// A hook, because a worker thread's panic drops nothing of ours, and `panic = "abort"` drops nothing at all.
pub(super) fn abort_on_panic() {
    static HOOK: Once = Once::new();
    // A thread that is panicking cannot set a hook.
    if thread::panicking() {
        return;
    }
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            print(panic);
            abort_unless_caught();
        }));
    });
}

/// Runs `work`, in which a panic of this thread's does not end the job.
pub(crate) fn catching<T>(work: impl FnOnce() -> T) -> thread::Result<T> {
    let was_catching = IS_CATCHING.replace(cfg!(panic = "unwind"));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    result
}

/// Whether this thread is in a panic that ends the job.
pub(crate) fn is_ending_the_job() -> bool {
    thread::panicking() && !IS_CATCHING.get() && has_peers()
}

/// For the drop of something that other ranks may be waiting on. It catches the panics that bypass the hook, or
/// come after it was replaced.
pub(crate) fn abort_unless_caught() {
    if is_ending_the_job() {
        abort(PANICKED, Some(&"it panicked"));
    }
}

/// [`abort_unless_caught`] for a drop that is collective, which one rank cannot make alone even in [`catching`].
pub(crate) fn abort_if_unwinding() {
    if thread::panicking() && has_peers() {
        abort(PANICKED, Some(&"it panicked"));
    }
}
