//! Finalising: when `Mpi` is dropped, or failing that when the process exits.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{process, ptr, thread};

use super::final_reports::give_final_reports;
use super::finalize_guard::FinalizeGuard;
use super::guard::{self, CallGuard};
use super::state::{self, Stage};
use super::{abort, background, deferred, losses, panics, reasons, tcp, unreceived, watchdog};
use crate::api::{self, MPI_Comm};
use crate::base::pmi;
use crate::base::stderr::say;
use crate::library::Defect;

const POLL: Duration = Duration::from_millis(1);
/// How long an exiting process waits for calls on its other threads.
const TIMEOUT_AT_EXIT: Duration = Duration::from_secs(5);
/// How long an exiting process waits for the other ranks before it says so.
const TIME_BEFORE_WARNING: Duration = Duration::from_secs(3);

/// MPICH's launcher then kills the other ranks, and reports this rank's status as the job's.
static FINALIZE_HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Frees the handles that the layers above keep until the end.
pub(super) static FREE_CACHES: OnceLock<unsafe fn(&CallGuard)> = OnceLock::new();

/// Dropping this finalises MPI. On any thread but the main one, it leaves that until the process exits.
#[derive(Debug)]
pub(crate) struct InitGuard(());

impl Drop for InitGuard {
    fn drop(&mut self) {
        panics::abort_if_unwinding();
        close(Closing::WhenUnused);
    }
}

/// When to call the real `MPI_Finalize`.
#[derive(Clone, Copy)]
enum Closing {
    /// Not while a [`FinalizeGuard`] lives.
    WhenUnused,
    /// Whatever still lives. The job is aborted if other threads' calls last beyond the deadline.
    AtExit { deadline: Instant },
}

pub(super) fn finalize_if_due() {
    if state::stage() == Stage::Closed && may_finalize() && !FinalizeGuard::any_is_alive() {
        panics::abort_if_unwinding();
        close(Closing::WhenUnused);
    }
}

/// Refuses new calls, and finalises once the calls on other threads have ended.
fn close(closing: Closing) {
    let is_still_used = || matches!(closing, Closing::WhenUnused) && FinalizeGuard::any_is_alive();
    // A deferred drop may hold the last `FinalizeGuard`.
    deferred::run_if_possible();
    state::advance_to(Stage::Closed);
    state::notify_observer();
    while may_finalize() && !is_still_used() {
        if let Some(guard) = CallGuard::try_exclusive() {
            // A call that has just ended on another thread may have left a request.
            if !is_still_used() {
                finalize(&guard);
            }
        } else if matches!(closing, Closing::AtExit { deadline } if Instant::now() > deadline) {
            abort::abort(1, Some(&"it exits while another of its threads is still in an MPI call"));
        } else {
            thread::sleep(POLL);
        }
    }
    abort::yield_to_abort();
}

fn may_finalize() -> bool {
    let is_ours = state::process().is_some_and(|process| !process.is_hosted);
    is_ours && state::is_main_thread() && !guard::is_in_a_call() && state::stage() < Stage::Finalized
}

/// For the main thread, with an exclusive guard.
fn finalize(guard: &CallGuard) {
    let mut finalized = 0;
    // SAFETY: this is the main thread, and no other is in MPI. Someone may have finalised through `api`.
    unsafe {
        if api::MPI_Finalized(&mut finalized).is_ok() && finalized == 0 {
            prepare_to_finalize(guard);
            if api::MPI_Finalize().is_err() && abort::has_peers() {
                say(
                    "MPI_Finalize has failed. The launcher may end the other ranks early, so the job counts as failed.",
                );
                FINALIZE_HAS_FAILED.store(true, SeqCst);
            }
        }
    }
    state::advance_to(Stage::Finalized);
}

/// # Safety
/// MPI ends next, and the guard is exclusive.
unsafe fn prepare_to_finalize(guard: &CallGuard) {
    deferred::run_all(guard);
    if reasons::tasks() > 0 {
        give_final_reports(guard);
    }
    background::finish_background_tasks(guard, thread::yield_now);
    if let Some(free_caches) = FREE_CACHES.get() {
        // SAFETY: nothing uses the cached handles after this.
        unsafe { free_caches(guard) };
    }
    // Freeing a communicator may have begun to throw messages away.
    background::finish_background_tasks(guard, thread::yield_now);
}

/// Has `MPI_Finalize` call us, whoever calls it. It first deletes the attributes of `MPI_COMM_SELF`, and later those of
/// the world and of `parent`, which may be null. An attribute that was set earlier is deleted later.
pub(crate) fn take_part_in_finalize(guard: &CallGuard, parent: MPI_Comm) -> Result<(), api::Error> {
    if Defect::UnreceivedMessage.is_present() {
        for comm in [api::MPI_COMM_SELF, api::MPI_COMM_WORLD, parent] {
            call_at_its_end(guard, comm, discard_unreceived)?;
        }
    }
    if Defect::FinalizeOverTcp.is_present() {
        call_at_its_end(guard, api::MPI_COMM_WORLD, enter_the_barrier_early)?;
    }
    call_at_its_end(guard, api::MPI_COMM_SELF, on_finalize)
}

type Callback = unsafe extern "C" fn(MPI_Comm, c_int, *mut c_void, *mut c_void) -> c_int;

fn call_at_its_end(_: &CallGuard, comm: MPI_Comm, callback: Callback) -> Result<(), api::Error> {
    if comm == api::MPI_COMM_NULL {
        return Ok(());
    }
    let mut key = 0;
    // SAFETY: each callback ignores the attribute and the state, so both may be null.
    unsafe {
        api::MPI_Comm_create_keyval(api::MPI_COMM_NULL_COPY_FN, Some(callback), &mut key, ptr::null_mut())?;
        api::MPI_Comm_set_attr(comm, key, ptr::null_mut())
    }
}

unsafe extern "C" fn discard_unreceived(comm: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    // SAFETY: the library is about to free the communicator.
    let _ = unsafe { unreceived::discard_all(comm) };
    api::MPI_SUCCESS
}

unsafe extern "C" fn enter_the_barrier_early(world: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    // SAFETY: only `MPI_Finalize` deletes the world's attributes, and other code's come before this one.
    unsafe { tcp::enter_the_barrier_early(world) };
    api::MPI_SUCCESS
}

unsafe extern "C" fn on_finalize(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    // The call is our own.
    if guard::is_in_a_call() {
        if let Ok(guard) = CallGuard::to_finish() {
            give_final_reports(&guard);
        }
        return api::MPI_SUCCESS;
    }
    state::advance_to(Stage::Closed);
    state::notify_observer();
    let guard = loop {
        match CallGuard::try_exclusive() {
            Some(guard) => break guard,
            None => thread::sleep(POLL),
        }
    };
    // SAFETY: MPI is still whole but ends next, and the guard keeps our other threads out.
    unsafe { prepare_to_finalize(&guard) };
    give_final_reports(&guard);
    state::advance_to(Stage::Finalized);
    if state::process().is_none_or(|process| process.is_hosted) {
        abort::run_exit_hook();
    }
    api::MPI_SUCCESS
}

/// Has MPI finalised when the guard is dropped, or at the latest when the process exits.
pub(crate) fn finalize_at_exit() -> InitGuard {
    register_at_exit();
    InitGuard(())
}

/// The process that cannot initialise MPI, to tell it from a forked child.
static WITHOUT_MPI: OnceLock<u32> = OnceLock::new();

/// For a rank that has no usable library. If it exits with a failure, the other ranks do not wait for it for ever.
pub(crate) fn end_the_job_at_exit() {
    if WITHOUT_MPI.set(process::id()).is_ok() {
        register_at_exit();
    }
}

static AWAITED_TASKS: AtomicUsize = AtomicUsize::new(0);

/// Runs a task of `map`, which must not unwind. Other ranks wait for it, so no exit meanwhile is a success.
#[cfg(feature = "serde")]
pub(crate) fn as_awaited_task<T>(task: impl FnOnce() -> T) -> T {
    AWAITED_TASKS.fetch_add(1, SeqCst);
    let result = task();
    AWAITED_TASKS.fetch_sub(1, SeqCst);
    result
}

/// `status` is `None` where the C library does not tell it.
fn at_exit(status: Option<c_int>) {
    if WITHOUT_MPI.get() == Some(&process::id()) && status != Some(0) {
        thread::sleep(abort::TIME_TO_FORWARD);
        pmi::abort(status.unwrap_or(1));
    }
    if state::process().is_none() {
        return;
    }
    abort::yield_to_abort();
    let mut _watch = None;
    if abort::has_peers() && state::stage() < Stage::Finalized {
        if let Some(status) = status
            && status != 0
        {
            abort::abort(status, Some(&format_args!("it exits with status {status} while MPI is running")));
        }
        if AWAITED_TASKS.load(SeqCst) > 0 {
            abort::abort(1, Some(&"it exits in a task of map, whose result would never come"));
        }
        // Left alone, MPICH's launcher would kill the other ranks and report success.
        if !state::is_main_thread() && state::main_thread_is_alive() {
            abort::abort(1, Some(&"it exits on a thread that cannot finalise MPI"));
        }
        // The other ranks may be on their way out too, so this is no reason to end the job.
        if state::stage() == Stage::Open {
            let what = "left the program while MPI was running, as `std::process::exit` does. It is in MPI_Finalize, \
                        so the job hangs if another rank still needs it";
            _watch = Some(watchdog::watch_for(TIME_BEFORE_WARNING, what.into()));
        }
    }
    if !state::main_thread_is_alive() {
        state::become_main_thread();
    }
    close(Closing::AtExit { deadline: Instant::now() + TIMEOUT_AT_EXIT });
    abort::run_exit_hook();
    if status.is_none_or(|status| status == 0) {
        losses::fail_if_data_is_lost();
    }
    if FINALIZE_HAS_FAILED.load(SeqCst) && status == Some(0) {
        // SAFETY: null stands for all of C's streams, which `exit` would have flushed next.
        unsafe { libc::fflush(ptr::null_mut()) };
        abort::exit_at_once(1);
    }
}

#[cfg(target_env = "gnu")]
fn register_at_exit() {
    unsafe extern "C" {
        fn on_exit(hook: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn hook(status: c_int, _: *mut c_void) {
        at_exit(Some(status));
    }
    // SAFETY: glibc's prototype. The hook ignores its argument.
    unsafe { on_exit(hook, ptr::null_mut()) };
}

#[cfg(not(target_env = "gnu"))]
fn register_at_exit() {
    extern "C" fn hook() {
        at_exit(None);
    }
    // SAFETY: the hook does not unwind.
    unsafe { libc::atexit(hook) };
}
