//! One of the user's calls, from its first MPI procedure to its last.
//!
//! A method such as `allgatherv_vec` is made of others. Only the outermost counts, so reports have the name that the
//! user wrote. A public method is `#[track_caller]`, and so is every function between it and its [`Call`].
//!
//! What the profile runs for every call is not marked `#[cold]`, which would have it compiled for size.

use std::ops::Deref;

use super::call_record::{self, add_bytes, is_nested, with_record};
use super::identity::Identity;
use super::settings::{checks, is_on};
use super::site::caller;
use super::{hangs, timing};
use crate::lifecycle::current::Site;
use crate::lifecycle::{CallGuard, Refusal, current};

/// A [`CallGuard`] for a call that can wait for other ranks or move data. Calls nest. Usually it adds only a few stores to
/// the guard, for the [record of calls](current).
///
/// Do not hold it while a user's code runs.
#[must_use]
pub(crate) struct Call {
    guard: CallGuard,
    /// Whether it is in the record of calls.
    may_wait: bool,
}

impl Call {
    /// See [`CallGuard::to_begin`].
    #[track_caller]
    #[inline]
    pub(crate) fn to_begin(name: &'static str) -> Result<Self, Refusal> {
        Ok(Self::under(CallGuard::to_begin()?, name, caller()))
    }

    /// See [`CallGuard::to_finish`].
    #[track_caller]
    #[inline]
    pub(crate) fn to_finish(name: &'static str) -> Result<Self, Refusal> {
        Ok(Self::under(CallGuard::to_finish()?, name, caller()))
    }

    /// [`Self::to_finish`] for a call that never waits for another rank, and is so short that a few stores would count.
    #[track_caller]
    #[inline]
    pub(crate) fn without_waiting(name: &'static str) -> Result<Self, Refusal> {
        Ok(Self::new(CallGuard::to_finish()?, false, name, caller()))
    }

    #[inline]
    pub(crate) fn under(guard: CallGuard, name: &'static str, site: Site) -> Self {
        current::enter(name, site);
        Self::new(guard, true, name, site)
    }

    #[inline]
    fn new(guard: CallGuard, may_wait: bool, name: &'static str, site: Site) -> Self {
        let call = Self { guard, may_wait };
        if call.is_recorded() {
            enter(name, site);
        }
        call
    }

    /// Whether any diagnostics are on.
    #[inline]
    pub(crate) fn is_recorded(&self) -> bool {
        self.guard.has_lock() && is_on()
    }

    /// Counts bytes that this call moves.
    #[inline]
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
                record.collective = timing::next_collective_on(comm, record.call.began);
            }
        });
    }
}

impl Deref for Call {
    type Target = CallGuard;

    #[inline]
    fn deref(&self) -> &CallGuard {
        &self.guard
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if self.is_recorded() {
            leave();
        }
        if self.may_wait {
            current::leave();
        }
    }
}

/// Has the calls that `body` makes count as one. It is for a method that takes no guard of its own.
#[track_caller]
#[inline]
pub(crate) fn as_one_call<R>(name: &'static str, body: impl FnOnce() -> R) -> R {
    as_one_call_at(name, caller(), body)
}

/// [`as_one_call`] inside a closure, which does not know its method's caller.
#[inline]
pub(crate) fn as_one_call_at<R>(name: &'static str, site: Site, body: impl FnOnce() -> R) -> R {
    let _entered = Entered::new(name, site);
    body()
}

/// A call that ends when this is dropped.
struct Entered {
    is_recorded: bool,
}

impl Entered {
    fn new(name: &'static str, site: Site) -> Self {
        current::enter(name, site);
        let is_recorded = is_on();
        if is_recorded {
            enter(name, site);
        }
        Self { is_recorded }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        if self.is_recorded {
            leave();
        }
        current::leave();
    }
}

#[inline(never)]
fn enter(name: &'static str, site: Site) {
    let is_outermost = call_record::enter(name, site);
    if is_outermost
        && checks()
        && let Some(call) = call_record::outermost()
    {
        hangs::enter(call);
    }
}

#[inline(never)]
fn leave() {
    call_record::leave(|record| {
        timing::record_call(record);
        if checks() {
            hangs::leave(record.call);
        }
    });
}
