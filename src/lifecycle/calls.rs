//! Taking and dropping a [`CallGuard`], and the work that waits for a call: deferred drops, background tasks, and
//! `MPI_Finalize` once that is due.

use std::mem;

use super::guard::CallGuard;
use super::lock::{self, Refusal};
use super::reasons::{self, Purpose, Reason};
use super::state::{self, Stage};
use super::{background, deferred, finalize_guard};

impl CallGuard {
    /// For calls that begin something new. They are refused once `Mpi` has been dropped.
    #[inline(always)]
    pub(crate) fn to_begin() -> Result<Self, Refusal> {
        Self::until(Stage::Open)
    }

    /// For completing what has begun, which stays possible until the real `MPI_Finalize`.
    #[inline(always)]
    pub(crate) fn to_finish() -> Result<Self, Refusal> {
        Self::until(Stage::Closed)
    }

    /// [`Self::to_finish`] for a call whose inner calls are all let through, even if another thread drops `Mpi`.
    pub(super) fn for_several_steps() -> Result<Self, Refusal> {
        enter(Stage::Closed)?;
        Ok(Self::new(true))
    }

    #[inline(always)]
    fn until(latest: Stage) -> Result<Self, Refusal> {
        let needs_lock = reasons::any(Purpose::Other);
        if needs_lock {
            enter_slowly(latest)?;
        }
        Ok(Self::new(needs_lock))
    }

    /// [`Self::to_finish`] for a drop. `None` where that refuses, and also where it would wait for another thread's
    /// call, which may in turn be waiting for another rank.
    #[inline]
    pub(super) fn without_waiting() -> Option<Self> {
        let needs_lock = reasons::any(Purpose::Other);
        if needs_lock && !lock::try_to_enter() {
            return None;
        }
        Some(Self::new(needs_lock))
    }
}

impl Drop for CallGuard {
    #[inline(always)]
    fn drop(&mut self) {
        if self.has_lock() {
            leave_slowly();
        }
    }
}

/// A `#[cold]` function is compiled for size. So this one only marks the branch, and another does the work.
#[cold]
#[inline(never)]
fn enter_slowly(latest: Stage) -> Result<(), Refusal> {
    enter(latest)
}

#[inline(never)]
fn enter(latest: Stage) -> Result<(), Refusal> {
    let is_outermost = !lock::is_in_a_call();
    lock::enter(latest)?;
    if is_outermost {
        deferred::run_all(CallGuard::WITHOUT_LOCK);
        if reasons::tasks() > 0 {
            background::advance_background_tasks(CallGuard::WITHOUT_LOCK);
        }
    }
    Ok(())
}

/// See [`enter_slowly`].
#[cold]
#[inline(never)]
fn leave_slowly() {
    leave();
}

#[inline(never)]
fn leave() {
    lock::leave();
    if !lock::is_in_a_call() {
        // Another thread's drop may have found this call in its way.
        try_deferred_drops();
        // The last `FinalizeGuard` may have been dropped during the call.
        if Reason::Ending.holds() {
            finalize_guard::finalize_if_due(|_| {});
        }
    }
}

/// Carries out a drop now, or defers it if this thread may not call MPI or would have to wait for its turn.
///
/// `work` must not wait for another rank. Once MPI has ended it is leaked, with all that it holds.
pub(crate) fn release(work: impl FnOnce(&CallGuard) + Send + 'static) {
    if let Some(guard) = CallGuard::without_waiting() {
        work(&guard);
    } else if state::stage() >= Stage::Finalized {
        mem::forget(work);
    } else {
        deferred::add(Box::new(work));
        // The call that was in the way may have ended before it could see this drop.
        try_deferred_drops();
    }
}

/// Carries out the deferred drops, if this thread can call MPI at once.
fn try_deferred_drops() {
    if Reason::DeferredDrops.holds()
        && let Some(guard) = CallGuard::without_waiting()
    {
        deferred::run_all(&guard);
    }
}

/// Refuses new calls from now on.
pub(crate) fn close() {
    // A deferred drop may hold the last `FinalizeGuard`.
    try_deferred_drops();
    state::advance_to(Stage::Closed);
}
