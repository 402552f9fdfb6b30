//! The guard under which every MPI call of the safe layer is made.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError};

use super::fast_path::{self, FastPath};
use super::state::{self, IS_MAIN_THREAD, Stage};
use super::thread_level::ThreadLevel;
use super::{abort, deferred, shutdown};

/// Every call that is not on the fast path holds this lock. `MPI_Finalize` and calls at `Serialized` hold it alone.
static CALLS: RwLock<()> = RwLock::new(());

#[expect(dead_code, reason = "a lock is held only to be dropped")]
enum Lock {
    Shared(RwLockReadGuard<'static, ()>),
    Exclusive(RwLockWriteGuard<'static, ()>),
}

thread_local! {
    /// Whether this thread is in [`without_mpi`].
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
    /// How many guards this thread has, leaving out those of the fast path. The first one takes [`CALLS`].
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

/// What becomes of the deferred drops when the main thread takes a guard.
#[derive(Clone, Copy, PartialEq)]
enum DeferredDrops {
    Run,
    Leave,
}

impl CallGuard {
    /// For a thread that is known to need no lock.
    pub(super) const WITHOUT_LOCK: &Self = &Self { has_lock: false, stays_on_its_thread: PhantomData };

    /// For calls that begin something new. They are refused once `Mpi` has been dropped.
    #[inline(always)]
    pub(crate) fn to_begin() -> Result<Self, Refusal> {
        Self::new(Stage::Open, DeferredDrops::Run)
    }

    /// For completing what has begun, which stays possible until the real `MPI_Finalize`.
    #[inline(always)]
    pub(crate) fn to_finish() -> Result<Self, Refusal> {
        Self::new(Stage::Closed, DeferredDrops::Run)
    }

    /// Like [`Self::to_finish`], on a rank that may be failing. It leaves the deferred drops, which may wait for other
    /// ranks.
    pub(crate) fn to_clean_up() -> Result<Self, Refusal> {
        Self::new(Stage::Closed, DeferredDrops::Leave)
    }

    #[inline(always)]
    fn new(latest: Stage, drops: DeferredDrops) -> Result<Self, Refusal> {
        let has_lock = FastPath::enter().is_none();
        if has_lock {
            enter_slowly(latest, drops)?;
        }
        Ok(Self { has_lock, stays_on_its_thread: PhantomData })
    }

    /// Keeps all other threads out of MPI, if none is in it. It never queues for the lock: that would hold up new
    /// calls, on which those under way may depend.
    pub(super) fn try_exclusive() -> Option<Self> {
        let lock = match CALLS.try_write() {
            Ok(lock) => lock,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        keep(Lock::Exclusive(lock));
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

#[cold]
fn enter_slowly(latest: Stage, drops: DeferredDrops) -> Result<(), Refusal> {
    if IS_IN_CALLBACK.get() {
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
    if drops == DeferredDrops::Run && IS_MAIN_THREAD.get() {
        deferred::run_all();
    }
    let lock = if state::level() == Some(ThreadLevel::Serialized) {
        Lock::Exclusive(CALLS.write().unwrap_or_else(PoisonError::into_inner))
    } else {
        Lock::Shared(CALLS.read().unwrap_or_else(PoisonError::into_inner))
    };
    // MPI may have ended while this thread waited for the lock.
    check_stage(latest)?;
    keep(lock);
    Ok(())
}

fn keep(lock: Lock) {
    LOCK.with(|held| held.replace(Some(lock)));
    DEPTH.set(1);
}

#[cold]
fn leave_slowly() {
    DEPTH.set(DEPTH.get() - 1);
    if !is_in_a_call() {
        LOCK.with(|held| held.take());
        // The last `FinalizeGuard` may have been dropped during the call.
        shutdown::finalize_if_due();
    }
}

fn check_stage(latest: Stage) -> Result<(), Refusal> {
    abort::yield_to_abort();
    if (Stage::Open..=latest).contains(&state::stage()) { Ok(()) } else { Err(Refusal::NotRunning) }
}

pub(super) fn is_in_a_call() -> bool {
    DEPTH.get() > 0 || IS_IN_CALLBACK.get()
}

pub(super) fn thread_may_call() -> bool {
    (IS_MAIN_THREAD.get() || state::level() >= Some(ThreadLevel::Serialized)) && !IS_IN_CALLBACK.get()
}

/// Runs a user's code that MPI has called, and that must not call MPI in turn. It must not unwind either.
pub(crate) fn without_mpi(callback: impl FnOnce()) {
    set_in_callback(true);
    callback();
    set_in_callback(false);
}

fn set_in_callback(is_in_callback: bool) {
    IS_IN_CALLBACK.set(is_in_callback);
    if IS_MAIN_THREAD.get() {
        fast_path::set_in_callback(is_in_callback);
    }
}
