//! The process's one MPI life cycle: which thread may call MPI, until when, and how the job ends.
//!
//! Every MPI call of the safe layer is made under a [`CallGuard`]. A function that calls MPI either takes a guard for
//! itself or asks for `&CallGuard` as an argument, so the compiler checks that there is one.

mod abort;
mod background;
mod calls;
pub(crate) mod current;
mod deferred;
mod failures;
mod finalize;
mod finalize_guard;
mod folders;
mod guard;
mod handle;
mod lock;
mod panics;
mod reasons;
mod record;
mod startup;
mod state;
mod subject;
mod thread_level;
mod until_finalize;
mod wait;
pub(crate) mod watchdog;

#[cfg(feature = "serde")]
pub(crate) use abort::as_awaited_task;
#[cfg(feature = "cli")]
pub(crate) use abort::exit_at_once;
pub(crate) use abort::{
    TIME_TO_FORWARD, abort, has_other_worlds, has_peers, is_running_an_awaited_task, yield_to_abort,
};
pub(crate) use background::{Task, advance_background_tasks, finish_background_tasks, finish_in_background};
pub(crate) use calls::{close, release};
pub(crate) use deferred::run_all as run_deferred_drops;
pub(crate) use failures::{PendingLoss, exit_if_failed};
pub(crate) use finalize::{
    TIME_BETWEEN_ATTEMPTS, during_finalize, may_finalize, try_to_finalize, watch as watch_finalize,
};
pub(crate) use finalize_guard::{FinalizeGuard, finalize_if_due};
pub(crate) use folders::{remove_temporary_folders, temporary_folders};
pub(crate) use guard::CallGuard;
pub(crate) use handle::{Handle, OwnedHandle};
pub(crate) use lock::{Refusal, without_mpi};
pub(crate) use panics::{
    PANICKED, abort_if_unwinding, abort_unless_caught, catching, is_ending_the_job, note_other_worlds,
};
pub(crate) use reasons::{Purpose, Reason, tasks as unfinished_tasks};
pub(crate) use startup::Startup;
pub(crate) use state::{
    Process, Stage, become_main_thread, is_finalized, is_initialized, is_main_thread, largest_tag, level,
    main_thread_is_alive, process, stage,
};
pub(crate) use subject::{Subject, Tally, Which};
pub use thread_level::ThreadLevel;
pub(crate) use until_finalize::{UntilFinalize, drop_values_kept_until_finalize};
pub(crate) use wait::{
    make_progress, nothing_more_can_arrive, pause, progress_is_due, sleep_until, wait_for, wait_until,
};
