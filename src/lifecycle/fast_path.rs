//! The fast path: one thread-local flag that stands for all of a [`CallGuard`]'s checks.
//!
//! Only the main thread ever has it. That thread needs no lock against `MPI_Finalize`, since only it can finalise.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::guard::CallGuard;
use super::state::{self, Stage};
use super::thread_level::ThreadLevel;
use super::{background, deferred};
use crate::library::{self, Defect};

thread_local! {
    /// A bit for each [`CallKind`] for which this thread has the fast path. It is atomic because other threads clear it.
    static FAST_PATH: AtomicU8 = const { AtomicU8::new(0) };
    static FLAG_OWNER: FlagOwner = const { FlagOwner };
}

/// The fast path can be closed for one kind of call, at no cost to the others.
#[derive(Clone, Copy)]
pub(crate) enum CallKind {
    /// At `Multiple`, threads must take turns in these.
    Collective = 1,
    /// Some libraries need these protected from messages that are too long.
    Receive = 2,
    Other = 4,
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
        let is_open = FAST_PATH.with(|flag| flag.load(Relaxed)) & kind as u8 != 0;
        if is_open { Some(Self { stays_on_its_thread: PhantomData }) } else { None }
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

struct Shared {
    /// The main thread's [`FAST_PATH`], for as long as that thread lives.
    flag: Option<&'static AtomicU8>,
    /// Whether the main thread is in a user's code that MPI has called.
    is_in_callback: bool,
    is_disabled: bool,
}

fn shared() -> MutexGuard<'static, Shared> {
    static SHARED: Mutex<Shared> = Mutex::new(Shared { flag: None, is_in_callback: false, is_disabled: false });
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sets the main thread's flag anew. Call it after changing anything that it reads. The lock is held from the reading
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
    let mut kinds = CallKind::Other as u8;
    if state::level() != Some(ThreadLevel::Multiple) {
        kinds |= CallKind::Collective as u8;
    }
    if !Defect::TruncationOverrun.is_present() {
        kinds |= CallKind::Receive as u8;
    }
    if let Some(flag) = shared.flag {
        flag.store(if is_open { kinds } else { 0 }, Relaxed);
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
    shared().flag.is_some()
}

pub(super) fn give_to_this_thread() {
    let _ = FLAG_OWNER.try_with(|_| {
        // SAFETY: the owner's destructor withdraws the reference, under the lock, before the thread's storage goes.
        shared().flag = Some(unsafe { &*FAST_PATH.with(ptr::from_ref) });
    });
}

/// Its destructor runs when the main thread ends.
struct FlagOwner;

impl Drop for FlagOwner {
    fn drop(&mut self) {
        if let Some(flag) = shared().flag.take() {
            flag.store(0, Relaxed);
        }
    }
}
