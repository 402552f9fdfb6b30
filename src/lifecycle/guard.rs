//! The guard under which every MPI call of the safe layer is made. `calls.rs` has how one is taken and dropped.

use std::marker::PhantomData;

use super::reasons::{self, Purpose};

/// While this lives, its thread may call MPI. Guards nest.
#[must_use]
pub struct CallGuard {
    /// Whether it has entered the thread's lock, and so must leave it.
    has_lock: bool,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl CallGuard {
    /// For a thread that is known to need no lock, or to have it.
    pub(super) const WITHOUT_LOCK: &Self = &Self::new(false);

    #[inline]
    pub(super) const fn new(has_lock: bool) -> Self {
        Self { has_lock, stays_on_its_thread: PhantomData }
    }

    /// The guard for one call, at the cost of one test, unless there is a [reason](reasons) to go slowly.
    #[inline(always)]
    pub(crate) fn at_once(purpose: Purpose) -> Option<&'static Self> {
        if reasons::any(purpose) { None } else { Some(Self::WITHOUT_LOCK) }
    }

    /// Whether this guard was taken the slow way.
    #[inline]
    pub(crate) fn has_lock(&self) -> bool {
        self.has_lock
    }
}
