//! A window as MPI has it, which lasts from its allocation to `MPI_Win_free`.

use std::sync::atomic::{Ordering::SeqCst, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::pages::{DropCounter, Pages};
use crate::api::{self, MPI_Win};
use crate::comm::Communicator;
use crate::lifecycle::CallGuard;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Epoch {
    Fence,
    LockAll,
    Lock(i32),
    /// A shared lock on the first rank, which lasts until the window is freed. Ending it may wait for that rank.
    Lasting,
}

impl Epoch {
    /// Only locks on different ranks may be held together.
    #[inline]
    pub(super) fn clashes_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Lock(one), Self::Lock(another)) => one == another,
            _ => true,
        }
    }
}

#[derive(Debug)]
pub(super) struct RawWindow {
    pub(super) handle: MPI_Win,
    /// How many ranks share it.
    pub(super) ranks: usize,
    pub(super) pages: Pages,
    /// A large window has one.
    drops: Option<DropCounter>,
    /// MPI forbids these to overlap, and libraries hang or corrupt their locks rather than say so.
    epochs: Mutex<Vec<Epoch>>,
    /// Intel MPI crashes if a lock is ended after the window's communicator has been freed.
    _comm: Option<Communicator>,
}

impl RawWindow {
    #[inline]
    pub(super) fn new(handle: MPI_Win, ranks: usize, pages: Pages, drops: Option<DropCounter>) -> Self {
        Self { handle, ranks, pages, drops, epochs: Mutex::default(), _comm: None }
    }

    /// For a window that may have a [lasting](Epoch::Lasting) lock.
    #[inline]
    pub(super) fn keeping(self, comm: &Communicator) -> Self {
        Self { _comm: Some(comm.clone()), ..self }
    }

    /// The epochs that this process has open.
    #[inline]
    pub(super) fn epochs(&self) -> MutexGuard<'_, Vec<Epoch>> {
        self.epochs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends an epoch, if it is open.
    #[inline]
    pub(super) fn close(&self, _: &CallGuard, epoch: Epoch) {
        let mut epochs = self.epochs();
        let Some(index) = epochs.iter().position(|open| *open == epoch) else { return };
        epochs.swap_remove(index);
        fence(SeqCst);
        // SAFETY: the epoch was open, so the window has not been freed.
        let _ = unsafe {
            match epoch {
                Epoch::Fence => Ok(()),
                Epoch::LockAll => api::MPI_Win_unlock_all(self.handle),
                Epoch::Lock(rank) => api::MPI_Win_unlock(rank, self.handle),
                Epoch::Lasting => api::MPI_Win_unlock(0, self.handle),
            }
        };
    }

    /// Gives up the locks whose guards were forgotten, since other ranks may be waiting for them.
    #[inline]
    pub(super) fn close_all(&self, guard: &CallGuard) {
        let open = self.epochs().clone();
        for epoch in open.into_iter().filter(|epoch| *epoch != Epoch::Lasting) {
            self.close(guard, epoch);
        }
    }

    /// Notes that this rank has finished with the memory. The last rank to do so gives a large window's back.
    ///
    /// # Safety
    /// It is called once, before [`Self::free`], and this rank does not touch the memory again.
    #[inline]
    pub(super) unsafe fn note_drop(&self) {
        // SAFETY: the window has not been freed, and once all ranks have been here none touches the memory.
        unsafe {
            if self.drops.as_ref().is_some_and(|drops| drops.add_one() == self.ranks) {
                self.pages.give_back();
            }
        }
    }

    /// Collective over the window's ranks.
    ///
    /// # Safety
    /// No epoch but a lasting one is open, and this is the window's last use.
    #[inline]
    pub(super) unsafe fn free(&self, guard: &CallGuard) {
        self.close(guard, Epoch::Lasting);
        // SAFETY: the caller gives the window up, and the counter goes with it.
        unsafe {
            let _ = api::MPI_Win_free(&mut { self.handle });
            if let Some(drops) = &self.drops {
                let _ = api::MPI_Win_free(&mut { drops.window });
            }
        }
    }
}
