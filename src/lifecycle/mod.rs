//! The process's one MPI life cycle: which thread may call MPI, until when, and how the job ends.
//!
//! Every MPI call of the safe layer is made under a [`CallGuard`]. A function that calls MPI either takes a guard for
//! itself or asks for `&CallGuard` as an argument, so the compiler checks that there is one.

mod abort;
mod background;
mod deferred;
mod final_reports;
mod finalize_guard;
mod guard;
mod handle;
mod losses;
mod panics;
mod reasons;
mod shutdown;
mod startup;
mod state;
mod tcp;
mod thread_level;
mod unreceived;
mod wait;
pub(crate) mod watchdog;

#[cfg(feature = "cli")]
pub(crate) use abort::exit_at_once;
pub(crate) use abort::{EXIT_HOOK, abort, has_other_worlds, has_peers};
pub(crate) use background::{Task, advance_background_tasks, finish_background_tasks, finish_in_background};
pub(crate) use deferred::release;
pub(crate) use final_reports::{give_final_reports, set_final_reports};
pub(crate) use finalize_guard::FinalizeGuard;
pub(crate) use guard::{CallGuard, Refusal, without_mpi};
pub(crate) use handle::{Handle, OwnedHandle};
pub(crate) use losses::PendingLoss;
pub(crate) use panics::{
    PANICKED, abort_if_unwinding, abort_unless_caught, catching, is_ending_the_job, note_other_worlds,
};
pub(crate) use reasons::{Reason, tasks as unfinished_tasks};
#[cfg(feature = "serde")]
pub(crate) use shutdown::as_awaited_task;
pub(crate) use shutdown::{InitGuard, end_the_job_at_exit, finalize_at_exit, take_part_in_finalize};
pub(crate) use startup::Startup;
pub(crate) use state::{
    OBSERVER, Process, Stage, is_finalized, is_initialized, is_main_thread, largest_tag, level, process, stage,
};
pub use thread_level::ThreadLevel;
pub(crate) use wait::{make_progress, pause, progress_is_due, wait_for, wait_until};
