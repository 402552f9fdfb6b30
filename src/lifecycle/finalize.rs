//! Calling `MPI_Finalize` while no other thread is in MPI.
//!
//! What the layers above have to do at the end is in `init::ending`. Where a drop down here finalises, they get to do it
//! in the callback of an attribute that `MPI_Finalize` deletes.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::time::Duration;
use std::{ptr, thread};

use super::guard::CallGuard;
use super::state::{self, Stage};
use super::watchdog::{self, Watch};
use super::{abort, current, failures, lock};
use crate::api;
use crate::base::stderr::say;

/// The time between two attempts to have MPI for this thread alone.
pub(crate) const TIME_BETWEEN_ATTEMPTS: Duration = Duration::from_millis(1);

/// The key of an attribute that is set on `MPI_COMM_SELF` just before our own `MPI_Finalize`. That deletes the latest
/// attribute first, so its callback comes before other code's.
pub(super) static FIRST_KEY: OnceLock<c_int> = OnceLock::new();

/// Has the rank say so if finalising takes long. `what` is what it did. The other ranks may only be busy with their last
/// work, so this is no reason to end the job.
pub(crate) fn watch(what: &str) -> Option<Watch> {
    const TIME_BEFORE_WARNING: Duration = Duration::from_secs(5);
    if !abort::has_peers() {
        return None;
    }
    let last = current::describe_own().map(|call| format!(" Its last call was {}.", call.text)).unwrap_or_default();
    let what =
        format!("{what}. It is waiting for the other ranks, so the job hangs if one of them still needs it.{last}");
    Some(watchdog::watch_for(TIME_BEFORE_WARNING, what))
}

/// Whether MPI is still to be finalised, and this thread may do that.
pub(crate) fn may_finalize() -> bool {
    let is_ours = state::process().is_some_and(|process| !process.is_hosted);
    is_ours && state::is_main_thread() && !lock::is_in_a_call() && state::stage() < Stage::Finalized
}

/// Finalises MPI, unless another thread is in a call or `is_in_use` says yes. Returns whether it did.
///
/// It is for a thread that [may finalise](may_finalize), once new calls are refused. `prepare` comes just before
/// `MPI_Finalize`, and so before a profiler's wrapper of that, which may wait for the other ranks.
pub(crate) fn try_to_finalize(is_in_use: fn() -> bool, prepare: fn(&CallGuard)) -> bool {
    if is_in_use() || !lock::try_to_enter_alone() {
        return false;
    }
    // A call that has just ended on another thread may have left something that is in use.
    let is_due = !is_in_use();
    if is_due {
        finalize(prepare);
        state::advance_to(Stage::Finalized);
    }
    lock::leave();
    is_due
}

fn finalize(prepare: fn(&CallGuard)) {
    let mut finalized = 0;
    // SAFETY: this is the main thread, and no other is in MPI. The key's callback ignores the attribute.
    let result = unsafe {
        // Someone may have finalised through `api`.
        if api::MPI_Finalized(&mut finalized).is_err() || finalized != 0 {
            return;
        }
        prepare(CallGuard::WITHOUT_LOCK);
        if let Some(&key) = FIRST_KEY.get() {
            let _ = api::MPI_Comm_set_attr(api::MPI_COMM_SELF, key, ptr::null_mut());
        }
        api::MPI_Finalize()
    };
    // MPICH's launcher then kills the other ranks, and reports this rank's status as the job's.
    if result.is_err() && abort::has_peers() {
        say("MPI_Finalize has failed. The launcher may end the other ranks early, so the job counts as failed.");
        failures::fail_at_exit("a failure of MPI_Finalize");
    }
}

/// Runs `steps` while no other thread is in MPI. It is for a callback of `MPI_Finalize`. If other code has called that,
/// the safe layer ends with these steps.
pub(crate) fn during_finalize(steps: fn(&CallGuard)) {
    // The call is our own.
    if lock::is_in_a_call() {
        return steps(CallGuard::WITHOUT_LOCK);
    }
    state::advance_to(Stage::Closed);
    while !lock::try_to_enter_alone() {
        thread::sleep(TIME_BETWEEN_ATTEMPTS);
    }
    steps(CallGuard::WITHOUT_LOCK);
    state::advance_to(Stage::Finalized);
    lock::leave();
}
