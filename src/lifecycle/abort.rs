//! Ending the whole job from one rank.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{fmt, process, thread};

use super::folders;
use super::state::{self, Stage, advance_to, stage};
use crate::api;
use crate::base::stderr::say;
use crate::base::threads;

/// Launchers drop output that they have not yet forwarded when the job is aborted.
pub(crate) const TIME_TO_FORWARD: Duration = Duration::from_millis(100);
/// After this the process ends without MPI's help, and the launcher ends the others.
const TIME_TO_ABORT: Duration = Duration::from_secs(3);

thread_local! {
    static ABORTING_HERE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this process was spawned, or has spawned others.
pub(super) static HAS_OTHER_WORLDS: AtomicBool = AtomicBool::new(false);

static AWAITED_TASKS: AtomicUsize = AtomicUsize::new(0);

/// Runs a task of `map`, which must not unwind. Other ranks wait for it, so an exit meanwhile must end the job.
#[cfg(feature = "serde")]
pub(crate) fn as_awaited_task<T>(task: impl FnOnce() -> T) -> T {
    AWAITED_TASKS.fetch_add(1, SeqCst);
    let result = task();
    AWAITED_TASKS.fetch_sub(1, SeqCst);
    result
}

pub(crate) fn is_running_an_awaited_task() -> bool {
    AWAITED_TASKS.load(SeqCst) > 0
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
        let _ = threads::spawn(move || {
            thread::sleep(TIME_TO_ABORT);
            exit_at_once(code)
        });
        if let Some(reason) = reason {
            say(format_args!("rank {} of {} ends the job: {reason}", process.rank, process.size));
        }
        let _ = io::stdout().flush();
        thread::sleep(TIME_TO_FORWARD);
        folders::remove_temporary_folders();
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
pub(crate) fn yield_to_abort() {
    while stage() == Stage::Aborting && !ABORTING_HERE.get() {
        thread::sleep(TIME_TO_ABORT);
    }
}
