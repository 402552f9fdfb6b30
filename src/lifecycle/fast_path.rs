//! The fast path: one thread-local number that stands for all of a [`CallGuard`]'s checks.
//!
//! Only the main thread ever has it. That thread needs no lock against `MPI_Finalize`, since only it can finalise.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{hint, ptr};

use super::guard::CallGuard;
use super::state::{self, Stage};
use super::thread_level::ThreadLevel;
use super::{background, deferred};
use crate::library;

thread_local! {
    static FAST_PATH: Limits = const { Limits::closed() };
    static LIMITS_OWNER: LimitsOwner = const { LimitsOwner };
}

/// The fast path can be closed for one kind of call, at no cost to the others.
#[derive(Clone, Copy)]
pub(crate) enum CallKind {
    /// At `Multiple`, threads must take turns in these.
    Collective,
    /// A blocking collective that may be accelerated. Only the slow path asks whether its communicator is.
    Accelerable,
    Other,
}

/// For each [`CallKind`], the longest buffer that may take the fast path, or 0 while that is closed. So one comparison
/// can check both. They are atomic because other threads close them.
struct Limits {
    collective: AtomicUsize,
    accelerable: AtomicUsize,
    other: AtomicUsize,
}

impl Limits {
    const fn closed() -> Self {
        Self { collective: AtomicUsize::new(0), accelerable: AtomicUsize::new(0), other: AtomicUsize::new(0) }
    }

    #[inline(always)]
    fn of(&self, kind: CallKind) -> &AtomicUsize {
        match kind {
            CallKind::Collective => &self.collective,
            CallKind::Accelerable => &self.accelerable,
            CallKind::Other => &self.other,
        }
    }

    fn set(&self, is_open: bool) {
        let limit = |suits_kind: bool| if is_open && suits_kind { i32::MAX as usize } else { 0 };
        let needs_no_turn = state::level() != Some(ThreadLevel::Multiple);
        self.collective.store(limit(needs_no_turn), Relaxed);
        self.accelerable.store(limit(needs_no_turn && ACCELERATED.load(Relaxed) == 0), Relaxed);
        self.other.store(limit(true), Relaxed);
    }
}

/// Proof that this thread has just found itself on the fast path. Do not keep it beyond one operation.
#[derive(Clone, Copy)]
pub struct FastPath {
    stays_on_its_thread: PhantomData<*const ()>,
}

impl FastPath {
    /// `None` if this thread must take a [`CallGuard`] the slow way.
    #[inline(always)]
    pub(crate) fn enter() -> Option<Self> {
        Self::enter_for(CallKind::Other)
    }

    #[inline(always)]
    pub(crate) fn enter_for(kind: CallKind) -> Option<Self> {
        let is_open = FAST_PATH.with(|limits| limits.of(kind).load(Relaxed)) != 0;
        if is_open { Some(Self { stays_on_its_thread: PhantomData }) } else { None }
    }

    /// [`Self::enter_for`], if also `len` is from 1 to what an `int` holds. A later check of that costs nothing.
    #[inline(always)]
    pub(crate) fn enter_with(kind: CallKind, len: usize) -> Option<Self> {
        if len.wrapping_sub(1) >= FAST_PATH.with(|limits| limits.of(kind).load(Relaxed)) {
            return None;
        }
        // SAFETY: no limit is greater.
        unsafe { hint::assert_unchecked(len.wrapping_sub(1) < i32::MAX as usize) };
        Some(Self { stays_on_its_thread: PhantomData })
    }

    #[inline(always)]
    pub(crate) fn guard(&self) -> &CallGuard {
        CallGuard::WITHOUT_LOCK
    }

    #[inline(always)]
    pub(crate) fn into_guard(self) -> CallGuard {
        CallGuard::without_lock()
    }
}

/// How many [`AcceleratedMark`]s there are.
static ACCELERATED: AtomicUsize = AtomicUsize::new(0);

/// While one of these lives, the fast path is closed for [`CallKind::Accelerable`]. So a program with no accelerated
/// communicator pays nothing for them.
#[derive(Debug)]
pub(crate) struct AcceleratedMark(());

impl AcceleratedMark {
    pub(crate) fn new() -> Self {
        ACCELERATED.fetch_add(1, Relaxed);
        update();
        Self(())
    }
}

impl Drop for AcceleratedMark {
    fn drop(&mut self) {
        ACCELERATED.fetch_sub(1, Relaxed);
        update();
    }
}

struct Shared {
    /// The main thread's [`FAST_PATH`], for as long as that thread lives.
    limits: Option<&'static Limits>,
    /// Whether the main thread is in a user's code that MPI has called.
    is_in_callback: bool,
    is_disabled: bool,
}

fn shared() -> MutexGuard<'static, Shared> {
    static SHARED: Mutex<Shared> = Mutex::new(Shared { limits: None, is_in_callback: false, is_disabled: false });
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sets the main thread's limits anew. Call it after changing anything that it reads. The lock is held from the reading
/// to the writing, so the last update sees every change.
pub(super) fn update() {
    let shared = shared();
    let is_open = state::stage() == Stage::Open
        && state::level() != Some(ThreadLevel::Serialized)
        && library::int_limit() == i32::MAX as usize
        && !shared.is_disabled
        && !shared.is_in_callback
        && !deferred::any_is_due()
        && background::unfinished() == 0;
    if let Some(limits) = shared.limits {
        limits.set(is_open);
    }
}

/// Sends every call the slow way from now on.
pub(crate) fn disable_fast_path() {
    shared().is_disabled = true;
    update();
}

/// For the main thread, when it enters or leaves a callback.
pub(super) fn set_in_callback(is_in_callback: bool) {
    shared().is_in_callback = is_in_callback;
    update();
}

pub(super) fn main_thread_is_alive() -> bool {
    shared().limits.is_some()
}

pub(super) fn give_to_this_thread() {
    let _ = LIMITS_OWNER.try_with(|_| {
        // SAFETY: the owner's destructor withdraws the reference, under the lock, before the thread's storage goes.
        shared().limits = Some(unsafe { &*FAST_PATH.with(ptr::from_ref) });
    });
}

/// Its destructor runs when the main thread ends.
struct LimitsOwner;

impl Drop for LimitsOwner {
    fn drop(&mut self) {
        if let Some(limits) = shared().limits.take() {
            limits.set(false);
        }
    }
}
