//! The process's exit handler. It finalises MPI if that is still to be done, or ends the job if that would not do.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{process, thread};

use super::{steps, windows};
use crate::base::stderr::say;
use crate::base::{pmi, sigterm, test_reports};
use crate::lifecycle::{self, Stage, abort};

/// How long an exiting process waits for its other threads.
const TIME_FOR_THREADS: Duration = Duration::from_secs(5);

/// The process that cannot initialise MPI, to tell it from a forked child.
static WITHOUT_MPI: OnceLock<u32> = OnceLock::new();

/// For a rank that has no usable library. If it exits with a failure, the other ranks do not wait for it for ever.
pub(in crate::init) fn end_the_job_at_exit() {
    if WITHOUT_MPI.set(process::id()).is_ok() {
        register();
    }
}

/// `status` is `None` where the C library does not tell it.
fn at_exit(status: Option<c_int>) {
    if WITHOUT_MPI.get() == Some(&process::id()) && status != Some(0) {
        thread::sleep(lifecycle::TIME_TO_FORWARD);
        pmi::abort(status.unwrap_or(1));
    }
    if lifecycle::process().is_none() {
        return;
    }
    lifecycle::yield_to_abort();
    sigterm::yield_to_it();
    let mut _watch = None;
    // The library may call `exit` to abort.
    if lifecycle::has_peers() && lifecycle::stage() < Stage::Finalized {
        abort_unless_others_can_go_on(status);
        _watch = lifecycle::watch_finalize("left the program while MPI was running, as `std::process::exit` does");
    }
    finalize();
    lifecycle::yield_to_abort();
    lifecycle::remove_temporary_folders();
    if status.is_none_or(|status| status == 0) {
        lifecycle::exit_if_failed();
    }
}

fn abort_unless_others_can_go_on(status: Option<c_int>) {
    if let Some(status) = status
        && status != 0
    {
        abort(status, Some(&format_args!("it exits with status {status} while MPI is running")));
    }
    if lifecycle::is_running_an_awaited_task() {
        abort(1, Some(&"it exits in a task of map, whose result would never come"));
    }
    // Left alone, MPICH's launcher would kill the other ranks and report success.
    if !lifecycle::is_main_thread() && lifecycle::main_thread_is_alive() {
        abort(1, Some(&"it exits on a thread that cannot finalise MPI"));
    }
}

/// Finalises MPI whatever still lives, once no other thread needs it.
fn finalize() {
    if !lifecycle::main_thread_is_alive() {
        lifecycle::become_main_thread();
    }
    test_reports::note_closed();
    lifecycle::close();
    let start = Instant::now();
    while lifecycle::may_finalize() && !lifecycle::try_to_finalize(windows::may_be_in_use, steps::before_own_finalize) {
        if start.elapsed() > TIME_FOR_THREADS {
            return give_up();
        }
        thread::sleep(lifecycle::TIME_BETWEEN_ATTEMPTS);
    }
}

/// Leaves MPI unfinalised, which other ranks would not survive.
fn give_up() {
    if !windows::may_be_in_use() {
        abort(1, Some(&"it exits while another of its threads is still in an MPI call"));
    }
    if lifecycle::has_peers() {
        abort(1, Some(&windows::IN_USE));
    }
    say(format_args!("warning: this process leaves MPI unfinalised: {}", windows::IN_USE));
}

#[cfg(target_env = "gnu")]
pub(super) fn register() {
    use std::ffi::c_void;
    use std::ptr;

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
pub(super) fn register() {
    extern "C" fn hook() {
        at_exit(None);
    }
    // SAFETY: the hook does not unwind.
    unsafe { libc::atexit(hook) };
}
