//! The guard under which every MPI call of the safe layer is made.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError, TryLockResult};

use super::reasons::{self, Reason, ThreadReason};
use super::state::{self, Stage};
use super::thread_level::ThreadLevel;
use super::{abort, background, deferred, shutdown};

/// From `Serialized` on, every call holds this lock. `MPI_Finalize` and calls at `Serialized` hold it alone.
static CALLS: RwLock<()> = RwLock::new(());

#[expect(dead_code, reason = "a lock is held only to be dropped")]
enum Lock {
    Shared(RwLockReadGuard<'static, ()>),
    Exclusive(RwLockWriteGuard<'static, ()>),
}

thread_local! {
    /// How many guards this thread has, leaving out those that met no [reason](reasons). The first one takes [`CALLS`].
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// It has no destructor, so that guards work in other thread-locals' destructors, and at exit.
    static LOCK: ManuallyDrop<RefCell<Option<Lock>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Why this thread may not call MPI now.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Refusal {
    NotRunning,
    WrongThread,
    InCallback,
}

/// While this lives, its thread may call MPI. Guards nest.
#[must_use]
pub struct CallGuard {
    /// Whether it counts in [`DEPTH`], and so shares in this thread's lock.
    has_lock: bool,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl CallGuard {
    /// For a thread that is known to need no lock, or to have it.
    pub(super) const WITHOUT_LOCK: &Self = &Self::without_lock();

    #[inline(always)]
    pub(super) const fn without_lock() -> Self {
        Self { has_lock: false, stays_on_its_thread: PhantomData }
    }

    /// The guard for one call, at the cost of one test, unless there is a [reason](reasons) to go slowly.
    #[inline(always)]
    pub(crate) fn at_once(is_collective: bool) -> Option<&'static Self> {
        if reasons::any(is_collective) { None } else { Some(Self::WITHOUT_LOCK) }
    }

    /// For calls that begin something new. They are refused once `Mpi` has been dropped.
    #[inline(always)]
    pub(crate) fn to_begin() -> Result<Self, Refusal> {
        Self::new(Stage::Open)
    }

    /// For completing what has begun, which stays possible until the real `MPI_Finalize`.
    #[inline(always)]
    pub(crate) fn to_finish() -> Result<Self, Refusal> {
        Self::new(Stage::Closed)
    }

    #[inline(always)]
    fn new(latest: Stage) -> Result<Self, Refusal> {
        let has_lock = reasons::any(false);
        if has_lock {
            enter_slowly(latest)?;
        }
        Ok(Self { has_lock, stays_on_its_thread: PhantomData })
    }

    /// [`Self::to_finish`] for a drop. `None` where that refuses, and also where it would wait for another thread's
    /// call, which may in turn be waiting for another rank.
    #[inline(always)]
    pub(super) fn without_waiting() -> Option<Self> {
        let has_lock = reasons::any(false);
        if has_lock && !try_to_enter() {
            return None;
        }
        Some(Self { has_lock, stays_on_its_thread: PhantomData })
    }

    /// Whether this guard was taken the slow way.
    #[inline(always)]
    pub(crate) fn is_off_fast_path(&self) -> bool {
        self.has_lock
    }

    /// Keeps all other threads out of MPI, if none is in it. It never queues for the lock: that would hold up new
    /// calls, on which those under way may depend.
    pub(super) fn try_exclusive() -> Option<Self> {
        keep(Lock::Exclusive(if_free(CALLS.try_write())?));
        Some(Self { has_lock: true, stays_on_its_thread: PhantomData })
    }
}

impl Drop for CallGuard {
    #[inline(always)]
    fn drop(&mut self) {
        if self.has_lock {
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
    } else {
        let lock = if is_one_at_a_time() {
            Lock::Exclusive(CALLS.write().unwrap_or_else(PoisonError::into_inner))
        } else {
            Lock::Shared(CALLS.read().unwrap_or_else(PoisonError::into_inner))
        };
        // MPI may have ended while this thread waited for the lock.
        check_stage(latest)?;
        keep(lock);
    }
    // This thread is in its call now.
    deferred::run_all(CallGuard::WITHOUT_LOCK);
    if reasons::tasks() > 0 {
        background::advance_background_tasks(CallGuard::WITHOUT_LOCK);
    }
    Ok(())
}

#[cold]
fn try_to_enter() -> bool {
    if !thread_may_call() {
        return false;
    }
    if DEPTH.get() > 0 {
        DEPTH.set(DEPTH.get() + 1);
        return true;
    }
    let lock = if is_one_at_a_time() {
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

fn is_one_at_a_time() -> bool {
    Reason::OneCallAtATime.holds()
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

/// See [`enter_slowly`].
#[cold]
#[inline(never)]
fn leave_slowly() {
    leave();
}

#[inline(never)]
fn leave() {
    DEPTH.set(DEPTH.get() - 1);
    if !is_in_a_call() {
        LOCK.with(|held| held.take());
        // Another thread's drop may have found this call in its way.
        deferred::run_if_possible();
        // The last `FinalizeGuard` may have been dropped during the call.
        if Reason::Ending.holds() {
            shutdown::finalize_if_due();
        }
    }
}

fn check_stage(latest: Stage) -> Result<(), Refusal> {
    abort::yield_to_abort();
    if (Stage::Open..=latest).contains(&state::stage()) { Ok(()) } else { Err(Refusal::NotRunning) }
}

pub(super) fn is_in_a_call() -> bool {
    DEPTH.get() > 0 || ThreadReason::InCallback.holds()
}

fn thread_may_call() -> bool {
    (state::is_main_thread() || state::level() >= Some(ThreadLevel::Serialized)) && !ThreadReason::InCallback.holds()
}

/// Runs a user's code that MPI has called, and that must not call MPI in turn. It must not unwind either.
pub(crate) fn without_mpi(callback: impl FnOnce()) {
    ThreadReason::InCallback.set(true);
    callback();
    ThreadReason::InCallback.set(false);
}
