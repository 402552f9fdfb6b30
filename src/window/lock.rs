//! Locks on a window's parts.

use std::sync::Arc;

use bytemuck::Pod;

use super::SharedWindow;
use super::handle::Epoch;
use crate::lifecycle::{self, Pass};
use crate::ops::form::Called;
use crate::{Error, Result, api};

/// Whom a lock keeps out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockType {
    /// All others.
    Exclusive,
    /// Only those who want an exclusive lock.
    Shared,
}

/// A lock on one rank's part of a window, until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct LockGuard<'a, T: Pod> {
    window: &'a SharedWindow<T>,
    rank: i32,
}

/// A shared lock on every part of a window, until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct LockAllGuard<'a, T: Pod> {
    window: &'a SharedWindow<T>,
}

impl<T: Pod> SharedWindow<T> {
    /// Waits for a lock on one rank's part. It is an error if this process already holds one there.
    #[doc(alias = "MPI_Win_lock")]
    pub fn lock(&self, lock_type: LockType, rank: i32) -> Result<LockGuard<'_, T>> {
        self.handle.index("lock", rank)?;
        let raw_type = if lock_type == LockType::Exclusive { api::MPI_LOCK_EXCLUSIVE } else { api::MPI_LOCK_SHARED };
        // SAFETY: inside the gate, with a live window and no clashing epoch.
        let lock = || unsafe { api::MPI_Win_lock(raw_type, rank, 0, self.as_raw()) };
        self.handle.open(Pass::to_begin()?, "lock", Epoch::Lock(rank), lock)?;
        Ok(LockGuard { window: self, rank })
    }

    /// Lets `write` change this rank's part, under an exclusive lock on it.
    pub fn write_locked<R>(&mut self, write: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let rank = self.handle.comm.rank();
        let _guard = self.lock(LockType::Exclusive, rank)?;
        let mut part = self.parts[rank as usize];
        // SAFETY: `self` is borrowed mutably, and the guard reaches no element.
        Ok(write(unsafe { part.as_mut() }))
    }

    /// Waits for a shared lock on every part. It is an error if this process already holds any lock.
    #[doc(alias = "MPI_Win_lock_all")]
    pub fn lock_all(&self) -> Result<LockAllGuard<'_, T>> {
        // SAFETY: as above.
        let lock = || unsafe { api::MPI_Win_lock_all(0, self.as_raw()) };
        self.handle.open(Pass::to_begin()?, "lock_all", Epoch::LockAll, lock)?;
        Ok(LockAllGuard { window: self })
    }

    fn unlock(&self, epoch: Epoch) {
        let handle = Arc::clone(&self.handle);
        lifecycle::release(move || handle.close(epoch));
    }
}

fn flush(call: impl FnOnce() -> Called) -> Result<()> {
    let _pass = Pass::to_finish()?;
    call().map_err(|error| Error::from_api("flush", error))
}

impl<T: Pod> LockGuard<'_, T> {
    /// Completes the one-sided operations on this part that were made through [`api`].
    #[doc(alias = "MPI_Win_flush")]
    pub fn flush(&self) -> Result<()> {
        // SAFETY: inside the gate, and the rank is locked.
        flush(|| unsafe { api::MPI_Win_flush(self.rank, self.window.as_raw()) })
    }
}

impl<T: Pod> LockAllGuard<'_, T> {
    /// See [`LockGuard::flush`].
    pub fn flush(&self, rank: i32) -> Result<()> {
        self.window.handle.index("flush", rank)?;
        // SAFETY: inside the gate, and the rank is locked.
        flush(|| unsafe { api::MPI_Win_flush(rank, self.window.as_raw()) })
    }

    /// The same for every part.
    #[doc(alias = "MPI_Win_flush_all")]
    pub fn flush_all(&self) -> Result<()> {
        // SAFETY: inside the gate, and all ranks are locked.
        flush(|| unsafe { api::MPI_Win_flush_all(self.window.as_raw()) })
    }
}

impl<T: Pod> Drop for LockGuard<'_, T> {
    fn drop(&mut self) {
        self.window.unlock(Epoch::Lock(self.rank));
    }
}

impl<T: Pod> Drop for LockAllGuard<'_, T> {
    fn drop(&mut self) {
        self.window.unlock(Epoch::LockAll);
    }
}
