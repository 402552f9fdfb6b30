//! A window's handle, and which of its ranks this process has locked.

use std::collections::BTreeSet;
use std::mem;
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::api::{self, MPI_Win};
use crate::base::ids::next_id;
use crate::comm::Communicator;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard, FinalizeGuard};

#[derive(Debug)]
pub(super) struct WindowHandle {
    pub(super) raw: MPI_Win,
    pub(super) id: i32,
    pub(super) comm: Communicator,
    /// MPI forbids these to overlap, and libraries hang or corrupt their locks rather than say so.
    epochs: Mutex<BTreeSet<Epoch>>,
    keeps_running: Option<FinalizeGuard>,
    pub(super) defers_its_drop: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Epoch {
    Fence,
    LockAll,
    Lock(i32),
}

impl Epoch {
    /// Only locks on different ranks may be held together.
    fn clashes_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Lock(one), Self::Lock(another)) => one == another,
            _ => true,
        }
    }

    /// # Safety
    /// The epoch is open on this window.
    unsafe fn close(self, _: &CallGuard, raw: MPI_Win) {
        fence(SeqCst);
        // SAFETY: the epoch is open.
        let _ = unsafe {
            match self {
                Self::Fence => Ok(()),
                Self::LockAll => api::MPI_Win_unlock_all(raw),
                Self::Lock(rank) => api::MPI_Win_unlock(rank, raw),
            }
        };
    }
}

impl WindowHandle {
    /// Takes charge of a new window. The guard is that of the call that made it.
    pub(super) fn new(_: &CallGuard, raw: MPI_Win, comm: &Communicator) -> Self {
        Self {
            raw,
            id: next_id(),
            comm: comm.clone(),
            epochs: Mutex::default(),
            keeps_running: Some(FinalizeGuard::new()),
            defers_its_drop: false,
        }
    }

    pub(super) fn index(&self, operation: &str, rank: i32) -> Result<usize> {
        let size = self.comm.size();
        if !(0..size).contains(&rank) {
            let problem = format_args!("rank is {rank}, but there are {size} ranks");
            return Err(Error::invalid(MpiErrorClass::Rank, operation, problem));
        }
        Ok(rank as usize)
    }

    pub(super) fn fence(&self) -> Result<()> {
        self.comm.check_collective("fence", |call| call)?;
        // SAFETY: a live window and no other epoch.
        self.open(&CallGuard::to_finish()?, "fence", Epoch::Fence, || unsafe { api::MPI_Win_fence(0, self.raw) })?;
        self.epochs().remove(&Epoch::Fence);
        Ok(())
    }

    /// Makes the `call` that opens an epoch, unless that clashes with one that is open.
    pub(super) fn open(
        &self,
        _: &CallGuard,
        operation: &str,
        epoch: Epoch,
        call: impl FnOnce() -> Result<(), api::Error>,
    ) -> Result<()> {
        let mut epochs = self.epochs();
        if let Some(open) = epochs.iter().find(|open| open.clashes_with(epoch)) {
            let problem = format_args!("this process is still in {open:?}");
            return Err(Error::invalid(MpiErrorClass::Win, operation, problem));
        }
        epochs.insert(epoch);
        drop(epochs);
        fence(SeqCst);
        let called = call();
        fence(SeqCst);
        if let Err(error) = called {
            self.epochs().remove(&epoch);
            return Err(Error::from_api(operation, error));
        }
        Ok(())
    }

    pub(super) fn close(&self, epoch: Epoch) {
        if let Ok(guard) = CallGuard::to_finish() {
            // SAFETY: only the lock that opened the epoch closes it.
            unsafe { epoch.close(&guard, self.raw) };
            self.epochs().remove(&epoch);
        }
    }

    fn epochs(&self) -> MutexGuard<'_, BTreeSet<Epoch>> {
        self.epochs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for WindowHandle {
    fn drop(&mut self) {
        let mut raw = self.raw;
        let keeps_running = self.keeps_running.take();
        let forgotten = mem::take(&mut *self.epochs());
        let free = move || {
            if let Ok(guard) = CallGuard::to_finish() {
                // SAFETY: the epochs are those of forgotten locks. The window is ours, and this is its last use.
                unsafe {
                    for epoch in forgotten {
                        epoch.close(&guard, raw);
                    }
                    let _ = api::MPI_Win_free(&mut raw);
                }
            }
            drop(keeps_running);
        };
        if self.defers_its_drop {
            lifecycle::release_before_next_call(free)
        } else {
            lifecycle::release_collectively(free)
        }
    }
}
