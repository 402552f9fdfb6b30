//! Entering and leaving a phase, which is left however its body ends.

use std::fmt::Debug;
use std::sync::atomic::{Ordering::SeqCst, fence};

use super::raw::Epoch;
use super::targets::{Targets, cannot_complete};
use super::window::Window;
use crate::api;
use crate::base::plain::Plain;
use crate::diagnostics::{Call, caller};
use crate::error::{Error, Result};
use crate::lifecycle::current::Site;
use crate::lifecycle::{self, CallGuard, watchdog};

/// How MPI is told of a phase.
#[derive(Clone, Copy)]
pub(super) enum Synchronization {
    Fences,
    /// `MPI_Win_lock_all`, between two barriers.
    Locks,
}

/// What reports call the two ends of a phase.
#[derive(Clone, Copy)]
pub(super) struct Names {
    pub(super) start: &'static str,
    pub(super) end: &'static str,
}

struct Phase<'a, T: Plain> {
    window: &'a Window<T>,
    names: Names,
    synchronization: Synchronization,
    /// Where the user began it.
    site: Site,
}

impl<T: Plain> Window<T> {
    /// Runs `body` while an epoch is open on all ranks. All that it has begun is complete when this returns or unwinds.
    #[track_caller]
    #[inline]
    pub(super) fn phase<R, E: From<Error> + Debug>(
        &mut self,
        names: Names,
        synchronization: Synchronization,
        body: impl FnOnce(&Targets<T>) -> Result<R, E>,
    ) -> Result<R, E> {
        let phase = Phase::enter(self, names, synchronization)?;
        let result = body(&phase.window.targets);
        let _watch = result.as_ref().err().filter(|_| lifecycle::has_peers()).map(|error| {
            let place = format!("{}:{}", phase.site.file(), phase.site.line());
            let name = names.start;
            watchdog::watch_failure(format!(
                "failed in a {name} phase at {place}, which ends only on all ranks together: {error:?}"
            ))
        });
        drop(phase);
        result
    }
}

impl<'a, T: Plain> Phase<'a, T> {
    #[track_caller]
    #[inline]
    fn enter(window: &'a Window<T>, names: Names, synchronization: Synchronization) -> Result<Self> {
        let site = caller();
        let guard = Call::under(CallGuard::to_begin()?, names.start, site);
        window.comm.count_collective(&guard);
        window.check(names.start)?;
        let raw = window.targets.raw;
        let entered = match synchronization {
            Synchronization::Fences => fence_of(&guard, raw),
            Synchronization::Locks => {
                // SAFETY: a live window, which has no epoch outside a phase.
                let lock = || unsafe { api::MPI_Win_lock_all(0, raw) };
                // No rank begins before every rank has stopped using its own part.
                window.handle.open(&guard, names.start, Epoch::LockAll, lock).and_then(|()| window.comm.barrier())
            }
        };
        // The other ranks may have entered, and would then reach this rank's part at any time.
        entered.unwrap_or_else(|error| cannot_complete(error));
        Ok(Self { window, names, synchronization, site })
    }

    #[inline]
    fn leave(&self) -> Result<()> {
        let Self { window, names, synchronization, site } = *self;
        let guard = Call::under(CallGuard::to_finish()?, names.end, site);
        window.comm.count_collective(&guard);
        window.check(names.end)?;
        let raw = window.targets.raw;
        match synchronization {
            Synchronization::Fences => fence_of(&guard, raw),
            Synchronization::Locks => {
                // SAFETY: all ranks are locked.
                unsafe { api::MPI_Win_flush_all(raw) }.map_err(|error| Error::from_api("flush", error))?;
                window.handle.close(&guard, Epoch::LockAll);
                window.comm.barrier()?;
                fence(SeqCst);
                Ok(())
            }
        }
    }
}

impl<T: Plain> Drop for Phase<'_, T> {
    #[inline]
    fn drop(&mut self) {
        lifecycle::abort_if_unwinding();
        self.leave().unwrap_or_else(|error| cannot_complete(error));
    }
}

/// In a shared window it also orders plain loads and stores.
#[inline]
fn fence_of(_: &CallGuard, raw: api::MPI_Win) -> Result<()> {
    // SAFETY: a live window, which is not locked.
    unsafe { api::MPI_Win_fence(0, raw) }.map_err(|error| Error::from_api("fence", error))
}
