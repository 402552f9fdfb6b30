//! How far the life cycle has come, and what initialising found out.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};

use super::reasons::{Reason, ThreadReason};
use super::thread_level::ThreadLevel;
use crate::api;

/// Stages only ever advance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Fresh = 0,
    Starting = 1,
    Open = 2,
    /// `Mpi` is gone. What is under way may finish, but nothing may begin.
    Closed = 3,
    Finalized = 4,
    Aborting = 5,
}

static STAGE: AtomicU8 = AtomicU8::new(Stage::Fresh as u8);

pub(crate) fn stage() -> Stage {
    match STAGE.load(SeqCst) {
        0 => Stage::Fresh,
        1 => Stage::Starting,
        2 => Stage::Open,
        3 => Stage::Closed,
        4 => Stage::Finalized,
        _ => Stage::Aborting,
    }
}

/// Returns whether this call was the one that reached the stage.
pub(super) fn advance_to(stage: Stage) -> bool {
    if stage > Stage::Open {
        Reason::Ending.add();
    }
    let advanced = STAGE.fetch_max(stage as u8, SeqCst) < stage as u8;
    if stage == Stage::Open {
        Reason::NotStarted.remove();
    }
    advanced
}

/// Whether we or other code have initialised MPI. It stays true after finalising.
pub(crate) fn is_initialized() -> bool {
    match stage() {
        // Some libraries answer the first question with no once they are finalised.
        Stage::Fresh => ask(api::MPI_Initialized) || ask(api::MPI_Finalized),
        stage => stage >= Stage::Open,
    }
}

/// Whether MPI has ended, as far as new calls are concerned.
pub(crate) fn is_finalized() -> bool {
    match stage() {
        Stage::Fresh => ask(api::MPI_Finalized),
        stage => stage >= Stage::Closed,
    }
}

fn ask(question: unsafe fn(*mut c_int) -> Result<(), api::Error>) -> bool {
    let mut answer = 0;
    // SAFETY: both questions may be asked at any time, on any thread.
    api::is_in_process() && unsafe { question(&mut answer) }.is_ok() && answer != 0
}

/// What initialising found out.
#[derive(Clone, Copy)]
pub(crate) struct Process {
    pub(crate) level: ThreadLevel,
    /// The rank in the world.
    pub(crate) rank: i32,
    /// The size of the world.
    pub(crate) size: i32,
    pub(crate) largest_tag: i32,
    /// Whether other code initialised MPI, and will finalise it.
    pub(crate) is_hosted: bool,
    /// The operating system's id. It tells this process from a forked child, which must leave MPI alone.
    pub(crate) id: u32,
}

pub(super) static PROCESS: OnceLock<Process> = OnceLock::new();

/// `None` before MPI is initialised, and in a forked child.
pub(crate) fn process() -> Option<Process> {
    PROCESS.get().copied().filter(|process| process.id == std::process::id())
}

/// `None` before MPI is initialised.
pub(crate) fn level() -> Option<ThreadLevel> {
    PROCESS.get().map(|process| process.level)
}

/// 0 before MPI is initialised.
pub(crate) fn largest_tag() -> i32 {
    PROCESS.get().map_or(0, |process| process.largest_tag)
}

/// Whether this is MPI's main thread: the one that initialised MPI, and that may finalise it.
#[inline]
pub(crate) fn is_main_thread() -> bool {
    !ThreadReason::NotMain.holds()
}

static MAIN_THREAD_IS_ALIVE: AtomicBool = AtomicBool::new(false);

pub(crate) fn main_thread_is_alive() -> bool {
    MAIN_THREAD_IS_ALIVE.load(SeqCst)
}

/// No other living thread may be the main one.
pub(crate) fn become_main_thread() {
    struct Alive;
    impl Drop for Alive {
        fn drop(&mut self) {
            MAIN_THREAD_IS_ALIVE.store(false, SeqCst);
        }
    }
    thread_local! {
        static ALIVE: Alive = const { Alive };
    }
    ThreadReason::NotMain.set(false);
    let _ = ALIVE.try_with(|_| MAIN_THREAD_IS_ALIVE.store(true, SeqCst));
}
