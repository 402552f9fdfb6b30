//! Whether this thread may call MPI now, and the lock that keeps other threads out where they must be.
//!
//! A thread's calls nest. Each entry that succeeds is followed by one [`leave`].

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError, TryLockResult};

use super::abort;
use super::reasons::{Reason, ThreadReason};
use super::state::{self, Stage};
use super::thread_level::ThreadLevel;

/// From `Serialized` on, every call holds this lock. `MPI_Finalize` and calls at `Serialized` hold it alone.
static CALLS: RwLock<()> = RwLock::new(());

#[expect(dead_code, reason = "a lock is held only to be dropped")]
enum Lock {
    Shared(RwLockReadGuard<'static, ()>),
    Exclusive(RwLockWriteGuard<'static, ()>),
}

thread_local! {
    /// How many calls this thread has entered and not left. The first one takes [`CALLS`].
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// It has no destructor, so that calls work in other thread-locals' destructors, and at exit.
    static LOCK: ManuallyDrop<RefCell<Option<Lock>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Why this thread may not call MPI now.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Refusal {
    NotRunning,
    WrongThread,
    InCallback,
}

/// Enters a call, unless MPI is past the stage `latest`.
pub(super) fn enter(latest: Stage) -> Result<(), Refusal> {
    if ThreadReason::InCallback.holds() {
        return Err(Refusal::InCallback);
    }
    if DEPTH.get() > 0 {
        DEPTH.set(DEPTH.get() + 1);
        return Ok(());
    }
    check_stage(latest)?;
    if !thread_may_call() {
        return Err(Refusal::WrongThread);
    }
    if state::level() < Some(ThreadLevel::Serialized) {
        // Only the main thread makes calls, and only it finalises MPI, so the lock has nobody to keep out.
        DEPTH.set(1);
        return Ok(());
    }
    let lock = if Reason::OneCallAtATime.holds() {
        Lock::Exclusive(CALLS.write().unwrap_or_else(PoisonError::into_inner))
    } else {
        Lock::Shared(CALLS.read().unwrap_or_else(PoisonError::into_inner))
    };
    // MPI may have ended while this thread waited for the lock.
    check_stage(latest)?;
    keep(lock);
    Ok(())
}

/// Enters a call that completes what has begun, if this thread need not wait for that.
#[cold]
pub(super) fn try_to_enter() -> bool {
    if !thread_may_call() {
        return false;
    }
    if DEPTH.get() > 0 {
        DEPTH.set(DEPTH.get() + 1);
        return true;
    }
    let lock = if Reason::OneCallAtATime.holds() {
        if_free(CALLS.try_write()).map(Lock::Exclusive)
    } else {
        if_free(CALLS.try_read()).map(Lock::Shared)
    };
    match lock {
        Some(lock) if check_stage(Stage::Closed).is_ok() => {
            keep(lock);
            true
        }
        _ => false,
    }
}

/// Enters a call that keeps all other threads out of MPI, if none is in it. It never queues for the lock: that would
/// hold up new calls, on which those under way may depend.
pub(super) fn try_to_enter_alone() -> bool {
    let Some(lock) = if_free(CALLS.try_write()) else { return false };
    keep(Lock::Exclusive(lock));
    true
}

pub(super) fn leave() {
    DEPTH.set(DEPTH.get() - 1);
    if !is_in_a_call() {
        LOCK.with(|held| held.take());
    }
}

pub(super) fn is_in_a_call() -> bool {
    DEPTH.get() > 0 || ThreadReason::InCallback.holds()
}

/// Runs a user's code that MPI has called, and that must not call MPI in turn. It must not unwind either.
pub(crate) fn without_mpi(callback: impl FnOnce()) {
    ThreadReason::InCallback.set(true);
    callback();
    ThreadReason::InCallback.set(false);
}

fn if_free<T>(attempt: TryLockResult<T>) -> Option<T> {
    match attempt {
        Ok(lock) => Some(lock),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

fn keep(lock: Lock) {
    LOCK.with(|held| held.replace(Some(lock)));
    DEPTH.set(1);
}

fn check_stage(latest: Stage) -> Result<(), Refusal> {
    abort::yield_to_abort();
    if (Stage::Open..=latest).contains(&state::stage()) { Ok(()) } else { Err(Refusal::NotRunning) }
}

fn thread_may_call() -> bool {
    (state::is_main_thread() || state::level() >= Some(ThreadLevel::Serialized)) && !ThreadReason::InCallback.holds()
}
