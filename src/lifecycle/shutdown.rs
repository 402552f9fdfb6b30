//! Finalising: when `Mpi` is dropped, or failing that when the process exits.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{iter, mem, ptr, thread};

use super::{INITIALIZED_HERE, Pass, Stage, abort, advance_to, gate, stage, tcp};
use crate::{api, checked, datatype, reduction};

const POLL: Duration = Duration::from_millis(1);
/// How long an exiting process waits for calls on its other threads.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(5);

/// Keeps MPI open. Dropped on any thread but the initialising one, it leaves finalising to the exit hook.
#[derive(Debug)]
pub(crate) struct Lease(pub(super) ());

impl Drop for Lease {
    fn drop(&mut self) {
        abort::abort_if_unwinding();
        close(None);
    }
}

/// Puts off the real `MPI_Finalize`, for something that MPI is still using.
#[derive(Debug)]
pub(crate) struct Hold(());

thread_local! {
    /// Holds are counted in two parts, so that the fast lane needs no atomic. Either may be negative.
    static HOLDS_IN_FAST_LANE: Cell<isize> = const { Cell::new(0) };
}
static OTHER_HOLDS: AtomicIsize = AtomicIsize::new(0);

impl Hold {
    /// Make it before the pass for the call that it is to protect is dropped.
    #[inline(always)]
    pub(crate) fn new() -> Self {
        #[cold]
        fn new_elsewhere() -> Hold {
            OTHER_HOLDS.fetch_add(1, SeqCst);
            Hold(())
        }
        if gate::in_fast_lane() { Self::new_in_fast_lane() } else { new_elsewhere() }
    }

    /// For a caller that has just found itself in the fast lane.
    #[inline(always)]
    pub(crate) fn new_in_fast_lane() -> Self {
        HOLDS_IN_FAST_LANE.set(HOLDS_IN_FAST_LANE.get() + 1);
        Self(())
    }

    #[inline(always)]
    pub(crate) fn drop_in_fast_lane(self) {
        HOLDS_IN_FAST_LANE.set(HOLDS_IN_FAST_LANE.get() - 1);
        mem::forget(self);
    }
}

impl Drop for Hold {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn drop_elsewhere() {
            OTHER_HOLDS.fetch_sub(1, SeqCst);
            finalize_if_due();
        }
        if gate::in_fast_lane() { Self(()).drop_in_fast_lane() } else { drop_elsewhere() }
    }
}

fn is_held() -> bool {
    HOLDS_IN_FAST_LANE.get() + OTHER_HOLDS.load(SeqCst) > 0
}

pub(super) fn finalize_if_due() {
    if stage() == Stage::Closed && may_finalize() && !is_held() {
        abort::abort_if_unwinding();
        close(None);
    }
}

/// Refuses new calls, and finalises once those on other threads have ended. Holds prevent that, except at exit,
/// which has a deadline.
fn close(deadline: Option<Instant>) {
    let is_held = || deadline.is_none() && is_held();
    if may_finalize() {
        gate::do_chores();
    }
    advance_to(Stage::Closed);
    super::notify_observer();
    while may_finalize() && !is_held() {
        match Pass::try_alone() {
            Some(_) if is_held() => {}
            Some(pass) => finalize(pass),
            None if deadline.is_some_and(|deadline| Instant::now() > deadline) => {
                abort::abort(1, Some(&"it exits while another of its threads is still in an MPI call"))
            }
            None => thread::sleep(POLL),
        }
    }
    abort::yield_to_abort();
}

fn may_finalize() -> bool {
    let is_ours = super::process().is_some_and(|process| !process.is_hosted);
    is_ours && INITIALIZED_HERE.get() && !gate::is_inside() && stage() < Stage::Finalized
}

fn finalize(_alone: Pass) {
    let mut finalized = 0;
    let _watch = checked::watch(|| "called MPI_Finalize".into());
    // SAFETY: this is the initialising thread, and no other is in MPI. Someone may have finalised through `api`.
    unsafe {
        if api::MPI_Finalized(&mut finalized).is_ok() && finalized == 0 {
            free_what_is_left();
            tcp::apply_remedy();
            let _advice = tcp::advise_if_stuck();
            let _ = api::MPI_Finalize();
        }
    }
    advance_to(Stage::Finalized);
}

/// # Safety
/// MPI is about to end, on this thread, and no other is in it.
unsafe fn free_what_is_left() {
    // SAFETY: as for this function.
    unsafe {
        checked::finish_abandoned();
        reduction::free_all();
        datatype::free_cached();
    }
}

/// Has the host's `MPI_Finalize` tell us, which it does by first deleting the attributes of `MPI_COMM_SELF`.
///
/// # Safety
/// MPI is initialised, and this thread may call it.
pub(super) unsafe fn follow_the_host() -> Result<(), api::Error> {
    unsafe extern "C" fn ended(_: api::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        gate::do_chores();
        advance_to(Stage::Closed);
        super::notify_observer();
        let _alone = iter::repeat_with(|| Pass::try_alone().ok_or_else(|| thread::sleep(POLL))).find_map(Result::ok);
        // SAFETY: MPI is still whole, and the pass keeps our other threads out.
        unsafe {
            free_what_is_left();
            tcp::apply_remedy();
        }
        advance_to(Stage::Finalized);
        super::execute_last_will();
        api::MPI_SUCCESS
    }
    let mut key = 0;
    // SAFETY: as for this function.
    unsafe {
        api::MPI_Comm_create_keyval(api::MPI_COMM_NULL_COPY_FN, Some(ended), &mut key, ptr::null_mut())?;
        api::MPI_Comm_set_attr(api::MPI_COMM_SELF, key, ptr::null_mut())
    }
}

/// `status` is `None` where the C library does not tell it.
fn at_exit(status: Option<c_int>) {
    if super::process().is_none() {
        return;
    }
    abort::yield_to_abort();
    if abort::has_peers() && stage() < Stage::Finalized {
        if let Some(status) = status.filter(|&status| status != 0) {
            abort::abort(status, Some(&format_args!("it exits with status {status} while MPI is running")));
        }
        // Left alone, MPICH's launcher would kill the other ranks and report success.
        if !INITIALIZED_HERE.get() && gate::initializer_is_alive() {
            abort::abort(1, Some(&"it exits on a thread that cannot finalise MPI"));
        }
    }
    if !gate::initializer_is_alive() {
        INITIALIZED_HERE.set(true);
    }
    close(Some(Instant::now() + PATIENCE_AT_EXIT));
    super::execute_last_will();
}

#[cfg(target_env = "gnu")]
pub(super) fn finalize_at_exit() {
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
pub(super) fn finalize_at_exit() {
    extern "C" fn hook() {
        at_exit(None);
    }
    // SAFETY: the hook does not unwind.
    unsafe { libc::atexit(hook) };
}
