//! The process's one MPI life cycle: which thread may call MPI, until when, and how it ends.

mod abort;
mod gate;
mod shutdown;
mod startup;
mod tcp;

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

#[cfg(feature = "cli")]
pub(crate) use abort::exit_at_once;
pub(crate) use abort::{PANICKED, abort, abort_if_unwinding, has_peers};
pub(crate) use gate::{Pass, free, has_chores, in_fast_lane, should_not_wait};
pub(crate) use gate::{release, release_before_next_call, release_collectively, without_mpi};
pub(crate) use shutdown::{Hold, Lease};
pub(crate) use startup::{attach, initialize, was_given};

use crate::ThreadLevel;

/// Stages only ever advance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Fresh,
    Starting,
    Open,
    /// `Mpi` is gone. What is under way may finish, but nothing may begin.
    Closed,
    Finalized,
    Aborting,
}

static STAGE: AtomicU8 = AtomicU8::new(Stage::Fresh as u8);

pub(crate) fn stage() -> Stage {
    use Stage::*;
    [Fresh, Starting, Open, Closed, Finalized, Aborting][usize::from(STAGE.load(SeqCst))]
}

/// Returns whether this call was the one that reached the stage.
fn advance_to(stage: Stage) -> bool {
    let advanced = STAGE.fetch_max(stage as u8, SeqCst) < stage as u8;
    gate::update_fast_lane();
    advanced
}

/// What initialising found out.
#[derive(Clone, Copy)]
pub(crate) struct Process {
    pub(crate) level: ThreadLevel,
    pub(crate) rank: i32,
    pub(crate) size: i32,
    pub(crate) largest_tag: i32,
    /// Whether other code initialised MPI, and will finalise it.
    is_hosted: bool,
    /// Tells this process from a forked child, which must leave MPI alone.
    id: u32,
}

static PROCESS: OnceLock<Process> = OnceLock::new();

thread_local! {
    static INITIALIZED_HERE: Cell<bool> = const { Cell::new(false) };
    static IN_RUN: Cell<bool> = const { Cell::new(false) };
}

/// `None` before MPI is initialised, and in a forked child.
pub(crate) fn process() -> Option<Process> {
    PROCESS.get().copied().filter(|process| process.id == std::process::id())
}

/// `None` before MPI is initialised.
pub(crate) fn level() -> Option<ThreadLevel> {
    PROCESS.get().map(|process| process.level)
}

fn is_hosted() -> bool {
    PROCESS.get().is_some_and(|process| process.is_hosted)
}

/// Told when MPI opens and when it closes, whatever code causes that.
pub(crate) static OBSERVER: OnceLock<fn(Process, Stage)> = OnceLock::new();

fn notify_observer() {
    if let (Some(observe), Some(process)) = (OBSERVER.get(), process()) {
        observe(process, stage());
    }
}

/// Tidies up what destructors will not, when the job is aborted or the process exits.
pub(crate) static LAST_WILL: OnceLock<fn()> = OnceLock::new();

fn execute_last_will() {
    LAST_WILL.get().inspect(|tidy| tidy());
}

/// 0 before MPI is initialised.
pub(crate) fn largest_tag() -> i32 {
    PROCESS.get().map_or(0, |process| process.largest_tag)
}

/// Notes whether this thread is in `Mpi::run`, where an `Err` may be on its way to end the job.
pub(crate) fn expect_errors(expected: bool) {
    IN_RUN.set(expected);
}
