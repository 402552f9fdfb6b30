//! A window's handle, and which of its ranks this process has locked.

use std::collections::BTreeSet;
use std::mem;
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::api::{self, MPI_Win};
use crate::communicator::next_id;
use crate::lifecycle::{self, Hold, Pass};
use crate::ops::form::Called;
use crate::{Communicator, Error, MpiErrorClass, Result};

#[derive(Debug)]
pub(super) struct Handle {
    pub(super) raw: MPI_Win,
    pub(super) id: i32,
    pub(super) comm: Communicator,
    /// MPI forbids these to overlap, and libraries hang or corrupt their locks rather than say so.
    epochs: Mutex<BTreeSet<Epoch>>,
    hold: Option<Hold>,
    pub(super) frees_lazily: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Epoch {
    Fence,
    LockAll,
    Lock(i32),
}

impl Epoch {
    /// # Safety
    /// This thread may call MPI, and the epoch is open on this window.
    unsafe fn close(self, raw: MPI_Win) {
        fence(SeqCst);
        // SAFETY: as for this function.
        let _ = unsafe {
            match self {
                Self::Fence => Ok(()),
                Self::LockAll => api::MPI_Win_unlock_all(raw),
                Self::Lock(rank) => api::MPI_Win_unlock(rank, raw),
            }
        };
    }
}

impl Handle {
    /// Takes charge of a new window, inside the gate.
    pub(super) fn new(raw: MPI_Win, comm: &Communicator) -> Self {
        Self {
            raw,
            id: next_id(),
            comm: comm.clone(),
            epochs: Mutex::default(),
            hold: Some(Hold::new()),
            frees_lazily: false,
        }
    }

    pub(super) fn index(&self, operation: &str, rank: i32) -> Result<usize> {
        let size = self.comm.size();
        let outside = || {
            Error::invalid(MpiErrorClass::Rank, operation, format_args!("rank is {rank}, but there are {size} ranks"))
        };
        (0..size).contains(&rank).then_some(rank as usize).ok_or_else(outside)
    }

    pub(super) fn fence(&self) -> Result<()> {
        self.comm.announce("fence", |call| call)?;
        // SAFETY: inside the gate, with a live window and no other epoch.
        self.open(Pass::to_finish()?, "fence", Epoch::Fence, || unsafe { api::MPI_Win_fence(0, self.raw) })?;
        self.epochs().remove(&Epoch::Fence);
        Ok(())
    }

    pub(super) fn open(&self, _: Pass, operation: &str, epoch: Epoch, call: impl FnOnce() -> Called) -> Result<()> {
        let mut epochs = self.epochs();
        let clashes =
            |open: &&Epoch| !matches!((**open, epoch), (Epoch::Lock(one), Epoch::Lock(other)) if one != other);
        if let Some(open) = epochs.iter().find(clashes) {
            return Err(Error::invalid(
                MpiErrorClass::Win,
                operation,
                format_args!("this process is still in {open:?}"),
            ));
        }
        epochs.insert(epoch);
        drop(epochs);
        fence(SeqCst);
        let called = call().inspect_err(|_| _ = self.epochs().remove(&epoch));
        fence(SeqCst);
        called.map_err(|error| Error::from_api(operation, error))
    }

    pub(super) fn close(&self, epoch: Epoch) {
        if let Ok(_pass) = Pass::to_finish() {
            // SAFETY: inside the gate, and only the guard that opened the epoch closes it.
            unsafe { epoch.close(self.raw) };
            self.epochs().remove(&epoch);
        }
    }

    fn epochs(&self) -> MutexGuard<'_, BTreeSet<Epoch>> {
        self.epochs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let mut raw = self.raw;
        let hold = self.hold.take();
        let forgotten = mem::take(&mut *self.epochs());
        let free = move || {
            if let Ok(_pass) = Pass::to_finish() {
                // SAFETY: inside the gate. The window is ours, and this is its last use.
                unsafe {
                    forgotten.into_iter().for_each(|epoch| epoch.close(raw));
                    let _ = api::MPI_Win_free(&mut raw);
                }
            }
            drop(hold);
        };
        if self.frees_lazily {
            lifecycle::release_before_next_call(free)
        } else {
            lifecycle::release_collectively(free)
        }
    }
}
