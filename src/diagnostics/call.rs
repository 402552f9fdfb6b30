//! One of the user's calls, from its first MPI procedure to its last.
//!
//! A method such as `allgatherv_vec` is made of others. Only the outermost counts, so reports have the name that the
//! user wrote. A public method is `#[track_caller]`, and so is every function between it and its [`Call`].
//!
//! What the profile runs for every call is not marked `#[cold]`, which would have it compiled for size.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::panic::Location;

use super::identity::Identity;
use super::timing::{self, Instance};
use super::wording::place;
use super::{caller, checks, hangs, is_on};
use crate::lifecycle::{CallGuard, Refusal};

/// A place in the user's source.
pub(crate) type Site = &'static Location<'static>;

/// What is known about a thread's outermost call.
#[derive(Clone, Copy)]
pub(super) struct Outermost {
    pub(super) name: &'static str,
    /// The operation that the call starts or waits for. It is empty in a blocking call.
    pub(super) about: &'static str,
    pub(super) site: Site,
    /// In [ticks](timing::ticks).
    pub(super) began: u64,
}

impl Outermost {
    /// For a call that begins now.
    pub(super) fn new(name: &'static str, site: Site) -> Self {
        Self { name, about: "", site, began: timing::ticks() }
    }

    /// Such as "allreduce" or "start allreduce".
    pub(super) fn full_name(&self) -> String {
        if self.about.is_empty() { self.name.into() } else { format!("{} {}", self.name, self.about) }
    }
}

/// A thread's outermost call, and what its parts have added to it.
pub(super) struct Record {
    pub(super) call: Outermost,
    pub(super) bytes: u64,
    /// The collective that it has made or completed.
    pub(super) collective: Option<Instance>,
}

// They have no destructors, so that calls work in other thread-locals' destructors, and at exit.
thread_local! {
    /// How many [`Call`]s the thread is in.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static RECORD: RefCell<Option<Record>> = const { RefCell::new(None) };
}

/// `None` outside a call, as in a drop.
#[inline(always)]
fn with_record<R>(work: impl FnOnce(&mut Record) -> R) -> Option<R> {
    RECORD.with_borrow_mut(|record| record.as_mut().map(work))
}

/// A [`CallGuard`] for a call that can wait for other ranks or move data. Calls nest. On the fast path it costs no more
/// than the guard.
///
/// Do not hold it while a user's code runs.
#[must_use]
pub(crate) struct Call(CallGuard);

impl Call {
    /// See [`CallGuard::to_begin`].
    #[track_caller]
    #[inline(always)]
    pub(crate) fn to_begin(name: &'static str) -> Result<Self, Refusal> {
        Ok(Self::under(CallGuard::to_begin()?, name, caller()))
    }

    /// See [`CallGuard::to_finish`].
    #[track_caller]
    #[inline(always)]
    pub(crate) fn to_finish(name: &'static str) -> Result<Self, Refusal> {
        Ok(Self::under(CallGuard::to_finish()?, name, caller()))
    }

    #[inline(always)]
    pub(crate) fn under(guard: CallGuard, name: &'static str, site: Site) -> Self {
        let call = Self(guard);
        if call.is_recorded() {
            enter(name, site);
        }
        call
    }

    /// Whether any diagnostics are on.
    #[inline(always)]
    pub(crate) fn is_recorded(&self) -> bool {
        self.0.is_off_fast_path() && is_on()
    }

    /// Counts bytes that this call moves.
    #[inline(always)]
    pub(crate) fn moving(self, bytes: usize) -> Self {
        if self.is_recorded() {
            add_bytes(bytes);
        }
        self
    }

    /// Names the operation that this call starts or waits for.
    #[inline(never)]
    pub(crate) fn is_about(&self, operation: &'static str) {
        if !is_nested() {
            with_record(|record| record.call.about = operation);
        }
    }

    /// Says that all the ranks of a communicator make this call. Only the first collective in a call counts.
    #[inline(never)]
    pub(crate) fn is_collective_on(&self, comm: &Identity) {
        with_record(|record| {
            if record.collective.is_none() {
                record.collective = Instance::next_on(comm, record.call.began);
            }
        });
    }
}

impl Deref for Call {
    type Target = CallGuard;

    #[inline(always)]
    fn deref(&self) -> &CallGuard {
        &self.0
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_recorded() {
            leave();
        }
    }
}

/// Has the calls that `body` makes count as one. It is for a method that takes no guard of its own.
#[track_caller]
#[inline(always)]
pub(crate) fn as_one_call<R>(name: &'static str, body: impl FnOnce() -> R) -> R {
    as_one_call_at(name, caller(), body)
}

/// [`as_one_call`] inside a closure, which does not know its method's caller.
#[inline(always)]
pub(crate) fn as_one_call_at<R>(name: &'static str, site: Site, body: impl FnOnce() -> R) -> R {
    struct Entered;
    impl Drop for Entered {
        fn drop(&mut self) {
            leave();
        }
    }
    #[cold]
    #[inline(never)]
    fn recorded<R>(name: &'static str, site: Site, body: impl FnOnce() -> R) -> R {
        enter(name, site);
        let _entered = Entered;
        body()
    }
    if is_on() { recorded(name, site, body) } else { body() }
}

#[inline(never)]
fn enter(name: &'static str, site: Site) {
    if DEPTH.replace(DEPTH.get() + 1) > 0 {
        return;
    }
    let call = Outermost::new(name, site);
    RECORD.with_borrow_mut(|record| *record = Some(Record { call, bytes: 0, collective: None }));
    if checks() {
        hangs::enter(call);
    }
}

#[inline(never)]
fn leave() {
    if DEPTH.replace(DEPTH.get() - 1) > 1 {
        return;
    }
    RECORD.with_borrow_mut(|record| {
        if let Some(record) = record {
            timing::record_call(record);
            if checks() {
                hangs::leave(record.call);
            }
        }
        *record = None;
    });
}

/// `None` outside a call, as in a drop.
pub(super) fn outermost() -> Option<Outermost> {
    with_record(|record| record.call)
}

/// Where the user has made this thread's call. It is empty outside a call.
pub(crate) fn place_of_call() -> String {
    outermost().map(|call| place(call.site)).unwrap_or_default()
}

pub(super) fn is_nested() -> bool {
    DEPTH.get() > 1
}

/// Counts bytes that this thread's call has moved.
#[inline(never)]
pub(crate) fn add_bytes(bytes: usize) {
    with_record(|record| record.bytes += bytes as u64);
}

/// Replaces the bytes that the parts of this thread's call have counted.
#[cold]
pub(crate) fn set_bytes(bytes: usize) {
    with_record(|record| record.bytes = bytes as u64);
}

/// Takes a nonblocking collective from the call that only starts it. In a nested call it stays, since the outer call
/// is the collective.
pub(super) fn take_collective() -> Option<Instance> {
    if is_nested() { None } else { with_record(|record| record.collective.take())? }
}

/// Gives a nonblocking collective to the call that completes it.
pub(super) fn give_collective(instance: Instance) {
    with_record(|record| _ = record.collective.get_or_insert(instance));
}
