//! Locks on a window's parts.

use std::sync::Arc;

use super::raw::Epoch;
use super::shared_window::SharedWindow;
use crate::api;
use crate::base::plain::Plain;
use crate::comm::inbox;
use crate::diagnostics::Call;
use crate::error::{Error, Result};
use crate::lifecycle;

/// Which other locks a lock keeps out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockType {
    /// `MPI_LOCK_EXCLUSIVE`, which keeps out all other locks.
    Exclusive,
    /// `MPI_LOCK_SHARED`, which keeps out only exclusive locks.
    Shared,
}

/// A lock on one rank's part of a window. Dropping it calls `MPI_Win_unlock`.
#[doc(alias = "MPI_Win_unlock")]
#[derive(Debug)]
#[must_use]
pub struct LockGuard<'a, T: Plain> {
    window: &'a SharedWindow<T>,
    rank: i32,
}

/// A shared lock on every part of a window. Dropping it calls `MPI_Win_unlock_all`.
#[doc(alias = "MPI_Win_unlock_all")]
#[derive(Debug)]
#[must_use]
pub struct LockAllGuard<'a, T: Plain> {
    window: &'a SharedWindow<T>,
}

impl<T: Plain> SharedWindow<T> {
    /// Waits for a lock on one rank's part, which lasts until the guard is dropped.
    ///
    /// Calls `MPI_Win_lock`. Not collective.
    ///
    /// # Errors
    /// Class `Rank` if there is no such rank. Class `Win` if this process already holds a lock on that part. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Win_lock")]
    #[track_caller]
    pub fn lock(&self, lock_type: LockType, rank: i32) -> Result<LockGuard<'_, T>> {
        self.handle.index("lock", rank)?;
        let raw_type = if lock_type == LockType::Exclusive { api::MPI_LOCK_EXCLUSIVE } else { api::MPI_LOCK_SHARED };
        // SAFETY: a live window and no clashing epoch.
        let lock = || unsafe { api::MPI_Win_lock(raw_type, rank, 0, self.as_raw()) };
        self.begin_lock("lock", Epoch::Lock(rank), lock)?;
        Ok(LockGuard { window: self, rank })
    }

    /// Lets `write` change this rank's part, under an exclusive lock on that part.
    ///
    /// Calls `MPI_Win_lock` and `MPI_Win_unlock`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::lock`].
    #[track_caller]
    pub fn write_locked<R>(&mut self, write: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let rank = self.handle.comm.rank();
        let _lock = self.lock(LockType::Exclusive, rank)?;
        let mut part = self.parts[rank as usize];
        // SAFETY: `self` is borrowed mutably, and the lock reaches no element.
        Ok(write(unsafe { part.as_mut() }))
    }

    /// Waits for a shared lock on every part, which lasts until the guard is dropped.
    ///
    /// Calls `MPI_Win_lock_all`. Not collective.
    ///
    /// # Errors
    /// Class `Win` if this process already holds any lock on the window. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Win_lock_all")]
    #[track_caller]
    pub fn lock_all(&self) -> Result<LockAllGuard<'_, T>> {
        // SAFETY: a live window and no clashing epoch.
        let lock = || unsafe { api::MPI_Win_lock_all(0, self.as_raw()) };
        self.begin_lock("lock_all", Epoch::LockAll, lock)?;
        Ok(LockAllGuard { window: self })
    }

    #[track_caller]
    fn begin_lock(
        &self,
        name: &'static str,
        epoch: Epoch,
        lock: impl FnOnce() -> Result<(), api::Error>,
    ) -> Result<()> {
        let call = Call::to_begin(name)?;
        self.handle.comm.keep_mpi_moving(&call);
        inbox::before_blocking(&call);
        self.handle.open(&call, name, epoch, lock)
    }

    fn unlock(&self, epoch: Epoch) {
        let handle = Arc::clone(&self.handle);
        lifecycle::release(move |guard| handle.close(guard, epoch));
    }
}

#[track_caller]
fn flush<T: Plain>(window: &SharedWindow<T>, call: impl FnOnce() -> Result<(), api::Error>) -> Result<()> {
    let guard = Call::to_finish("flush")?;
    window.handle.comm.keep_mpi_moving(&guard);
    call().map_err(|error| Error::from_api("flush", error))
}

impl<T: Plain> LockGuard<'_, T> {
    /// Completes the one-sided operations on this part that were made through [`api`].
    ///
    /// Calls `MPI_Win_flush`. Not collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Win_flush")]
    #[track_caller]
    pub fn flush(&self) -> Result<()> {
        // SAFETY: the rank is locked.
        flush(self.window, || unsafe { api::MPI_Win_flush(self.rank, self.window.as_raw()) })
    }
}

impl<T: Plain> LockAllGuard<'_, T> {
    /// Completes the one-sided operations on one rank's part that were made through [`api`].
    ///
    /// Calls `MPI_Win_flush`. Not collective.
    ///
    /// # Errors
    /// Class `Rank` if there is no such rank. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Win_flush")]
    #[track_caller]
    pub fn flush(&self, rank: i32) -> Result<()> {
        self.window.handle.index("flush", rank)?;
        // SAFETY: the rank is locked.
        flush(self.window, || unsafe { api::MPI_Win_flush(rank, self.window.as_raw()) })
    }

    /// Completes the one-sided operations on every part that were made through [`api`].
    ///
    /// Calls `MPI_Win_flush_all`. Not collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Win_flush_all")]
    #[track_caller]
    pub fn flush_all(&self) -> Result<()> {
        // SAFETY: all ranks are locked.
        flush(self.window, || unsafe { api::MPI_Win_flush_all(self.window.as_raw()) })
    }
}

impl<T: Plain> Drop for LockGuard<'_, T> {
    fn drop(&mut self) {
        self.window.unlock(Epoch::Lock(self.rank));
    }
}

impl<T: Plain> Drop for LockAllGuard<'_, T> {
    fn drop(&mut self) {
        self.window.unlock(Epoch::LockAll);
    }
}
