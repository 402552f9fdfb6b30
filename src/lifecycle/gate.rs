//! The gate that every MPI call of the safe layer passes through.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError};
use std::{mem, ptr};

use super::{IN_RUN, INITIALIZED_HERE, Stage, abort, level, shutdown, stage};
use crate::{Error, Result, ThreadLevel, api, checked, library};

/// Held by every call outside the fast lane: exclusively under `Serialized`, and by `MPI_Finalize`.
static CALLS: RwLock<()> = RwLock::new(());
static SHARED: Mutex<Shared> = Mutex::new(Shared { chores: Vec::new(), fast_lane: None, is_called_back: false });

struct Shared {
    /// Drops that were put off, in their order.
    chores: Vec<Box<dyn FnOnce() + Send>>,
    /// The initialising thread's [`FAST_LANE`], for as long as that thread lives.
    fast_lane: Option<&'static AtomicBool>,
    /// Whether that thread is [`without_mpi`].
    is_called_back: bool,
}

type Locks = (Option<RwLockReadGuard<'static, ()>>, Option<RwLockWriteGuard<'static, ()>>);

thread_local! {
    /// Whether this thread may call MPI without more ado. Only the initialising one ever may, since only it
    /// can finalise.
    static FAST_LANE: AtomicBool = const { AtomicBool::new(false) };
    static FAST_LANE_OWNER: FastLaneOwner = const { FastLaneOwner };
    /// Whether [`release_before_next_call`] has left a chore.
    static WAIT_IS_DUE: Cell<bool> = const { Cell::new(false) };
    static IS_CALLED_BACK: Cell<bool> = const { Cell::new(false) };
    /// How many slow passes this thread has. The first one takes `CALLS`.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// It has no destructor, so that the gate works in other destructors and in the exit hook.
    static LOCKS: mem::ManuallyDrop<RefCell<Locks>> = const { mem::ManuallyDrop::new(RefCell::new((None, None))) };
}

/// While this lives, its thread may call MPI.
#[must_use]
pub(crate) struct Pass {
    slow: bool,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Pass {
    /// For calls that begin something new.
    #[inline(always)]
    pub(crate) fn to_begin() -> Result<Self> {
        Self::until(Stage::Open, true)
    }

    /// For completing what has begun, which stays possible until the real `MPI_Finalize`.
    #[inline(always)]
    pub(crate) fn to_finish() -> Result<Self> {
        Self::until(Stage::Closed, true)
    }

    /// Like [`Pass::to_finish`], on a rank that may be failing. It leaves the chores, which may wait for others.
    pub(crate) fn to_clean_up() -> Result<Self> {
        Self::until(Stage::Closed, false)
    }

    #[inline(always)]
    fn until(latest: Stage, chores_first: bool) -> Result<Self> {
        let slow = !in_fast_lane();
        if slow {
            enter_slow_lane(latest, chores_first)?;
        }
        Ok(Self { slow, stays_on_its_thread: PhantomData })
    }

    /// Keeps all other threads out of MPI, if none is in it. It never queues for the lock: that would hold up
    /// new calls, on which those under way may depend.
    pub(super) fn try_alone() -> Option<Self> {
        let lock = match CALLS.try_write() {
            Ok(lock) => lock,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        hold((None, Some(lock)));
        Some(Self { slow: true, stays_on_its_thread: PhantomData })
    }
}

impl Drop for Pass {
    #[inline(always)]
    fn drop(&mut self) {
        if self.slow {
            leave_slow_lane();
        }
    }
}

/// Whether this thread may make any call, with no [`Pass`].
#[inline(always)]
pub(crate) fn in_fast_lane() -> bool {
    FAST_LANE.with(|open| open.load(Relaxed))
}

#[cold]
fn enter_slow_lane(latest: Stage, chores_first: bool) -> Result<()> {
    if IS_CALLED_BACK.get() {
        return Err(Error::NotSupported("MPI cannot be called inside a reduction".into()));
    }
    if is_inside() {
        DEPTH.set(DEPTH.get() + 1);
        return Ok(());
    }
    admit(latest)?;
    if !is_permitted() {
        return Err(Error::ThreadLevelViolation);
    }
    if chores_first && INITIALIZED_HERE.get() {
        do_chores();
    }
    let locks = match level() {
        Some(ThreadLevel::Serialized) => (None, Some(CALLS.write().unwrap_or_else(PoisonError::into_inner))),
        _ => (Some(CALLS.read().unwrap_or_else(PoisonError::into_inner)), None),
    };
    admit(latest)?;
    hold(locks);
    Ok(())
}

fn hold(locks: Locks) {
    LOCKS.with(|held| held.replace(locks));
    DEPTH.set(1);
}

#[cold]
fn leave_slow_lane() {
    DEPTH.set(DEPTH.get() - 1);
    if !is_inside() {
        LOCKS.with(|held| held.take());
        // The last hold may have gone during the call.
        shutdown::finalize_if_due();
    }
}

pub(super) fn is_inside() -> bool {
    DEPTH.get() > 0 || IS_CALLED_BACK.get()
}

/// Runs a user's code that MPI has called, and that must not call MPI in turn. It must not unwind either.
pub(crate) fn without_mpi(callback: impl FnOnce()) {
    let mark = |is_called_back| {
        IS_CALLED_BACK.set(is_called_back);
        if INITIALIZED_HERE.get() {
            shared().is_called_back = is_called_back;
            update_fast_lane();
        }
    };
    mark(true);
    callback();
    mark(false);
}

fn admit(latest: Stage) -> Result<()> {
    abort::yield_to_abort();
    if (Stage::Open..=latest).contains(&stage()) { Ok(()) } else { Err(Error::Finalized) }
}

fn is_permitted() -> bool {
    (INITIALIZED_HERE.get() || level() >= Some(ThreadLevel::Serialized)) && !IS_CALLED_BACK.get()
}

/// Carries out a drop: now, or if this thread may not call MPI, before the next call of the one that may.
pub(crate) fn release(chore: impl FnOnce() + Send + 'static) {
    // A call would first do the chores before this one, and `release_collectively` has its reason to wait.
    let must_queue = || WAIT_IS_DUE.get() || (IN_RUN.get() && has_chores());
    if in_fast_lane() || (is_permitted() && !must_queue()) { chore() } else { put_off(chore) }
}

/// Carries out a drop that waits for other ranks.
pub(crate) fn release_collectively(chore: impl FnOnce() + Send + 'static) {
    abort::abort_if_unwinding();
    if should_not_wait() { put_off(chore) } else { release(chore) }
}

/// Like [`release_collectively`], for a value whose users answer an `Err` with `abort` even outside `Mpi::run`.
pub(crate) fn release_before_next_call(chore: impl FnOnce() + Send + 'static) {
    abort::abort_if_unwinding();
    if !(INITIALIZED_HERE.get() && may_put_off_waiting() && stage() == Stage::Open) {
        return release_collectively(chore);
    }
    WAIT_IS_DUE.set(true);
    put_off(chore);
}

/// In `Mpi::run`, a drop may be caused by an `Err` that is about to end the job. So its waiting is put off until the
/// next call, unless other threads could be depending on it meanwhile.
pub(crate) fn should_not_wait() -> bool {
    IN_RUN.get() && may_put_off_waiting()
}

fn may_put_off_waiting() -> bool {
    // A host makes calls of its own, which would not do the chores first.
    abort::has_peers() && !super::is_hosted() && level() <= Some(ThreadLevel::Funneled)
}

pub(crate) fn has_chores() -> bool {
    !shared().chores.is_empty()
}

fn put_off(chore: impl FnOnce() + Send + 'static) {
    shared().chores.push(Box::new(chore));
    update_fast_lane();
}

pub(super) fn do_chores() {
    // All at once, since a chore passes the gate itself, and collective ones must keep their order.
    let due = mem::take(&mut shared().chores);
    WAIT_IS_DUE.set(false);
    if !due.is_empty() {
        update_fast_lane();
        due.into_iter().for_each(|chore| chore());
    }
}

fn shared() -> MutexGuard<'static, Shared> {
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn update_fast_lane() {
    let shared = shared();
    let plain = level() != Some(ThreadLevel::Serialized) && library::int_limit() == i32::MAX as usize;
    let open =
        plain && !checked::is_on() && !shared.is_called_back && shared.chores.is_empty() && stage() == Stage::Open;
    shared.fast_lane.inspect(|flag| flag.store(open, Relaxed));
}

pub(super) fn initializer_is_alive() -> bool {
    shared().fast_lane.is_some()
}

/// Gives the fast lane to this thread.
pub(super) fn claim_fast_lane() {
    // SAFETY: the owner's destructor withdraws the reference, under the lock, before the thread's storage goes.
    let publish = |_: &FastLaneOwner| shared().fast_lane = Some(unsafe { &*FAST_LANE.with(ptr::from_ref) });
    let _ = FAST_LANE_OWNER.try_with(publish);
}

struct FastLaneOwner;

impl Drop for FastLaneOwner {
    fn drop(&mut self) {
        shared().fast_lane.take().inspect(|flag| flag.store(false, Relaxed));
    }
}

/// [Releases](release) a handle with a call whose failure nobody could act on. After the real `MPI_Finalize`
/// there is nothing left to free.
pub(crate) fn free(call: impl FnOnce() -> Result<(), api::Error> + Send + 'static) {
    release(move || drop(Pass::to_finish().map(|_pass| call())));
}
