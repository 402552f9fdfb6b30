//! A window that is in use, and the opening of its epochs.

use std::sync::Arc;
use std::sync::atomic::{Ordering::SeqCst, fence};

use super::raw::{Epoch, RawWindow};
use super::registry::{self, Key};
use crate::api::{self, MPI_Win};
use crate::base::ids::next_id;
use crate::comm::Communicator;
use crate::diagnostics::Call;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard, FinalizeGuard};

/// Dropping it [retires](registry::retire) the window.
#[derive(Debug)]
pub(super) struct WindowHandle {
    window: Arc<RawWindow>,
    key: Key,
    pub(super) id: i32,
    pub(super) comm: Communicator,
    keeps_running: Option<FinalizeGuard>,
}

impl WindowHandle {
    /// Takes charge of a window that all ranks of `comm` have just made. The guard is that of the call that made it.
    #[inline]
    pub(super) fn new(_: &CallGuard, key: Key, window: RawWindow, comm: &Communicator) -> Self {
        let window = Arc::new(window);
        registry::insert(key, Arc::clone(&window));
        Self { window, key, id: next_id(), comm: comm.clone(), keeps_running: Some(FinalizeGuard::new()) }
    }

    #[inline]
    pub(super) fn raw(&self) -> MPI_Win {
        self.window.handle
    }

    #[inline]
    pub(super) fn index(&self, operation: &str, rank: i32) -> Result<usize> {
        let size = self.comm.size();
        if !(0..size).contains(&rank) {
            let problem = format_args!("rank is {rank}, but there are {size} ranks");
            return Err(Error::invalid(MpiErrorClass::Rank, operation, problem));
        }
        Ok(rank as usize)
    }

    #[track_caller]
    #[inline]
    pub(super) fn fence(&self) -> Result<()> {
        let call = Call::to_finish("fence")?;
        self.comm.count_collective(&call);
        self.comm.check_collective("fence", |call| call)?;
        // SAFETY: a live window and no other epoch.
        self.open(&call, "fence", Epoch::Fence, || unsafe { api::MPI_Win_fence(0, self.raw()) })?;
        self.window.epochs().retain(|open| *open != Epoch::Fence);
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
        let mut epochs = self.window.epochs();
        if let Some(open) = epochs.iter().find(|open| open.clashes_with(epoch)) {
            let problem = format_args!("this process is still in {open:?}");
            return Err(Error::invalid(MpiErrorClass::Win, operation, problem));
        }
        epochs.push(epoch);
        drop(epochs);
        fence(SeqCst);
        let called = call();
        fence(SeqCst);
        if let Err(error) = called {
            self.window.epochs().retain(|open| *open != epoch);
            return Err(Error::from_api(operation, error));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn close(&self, guard: &CallGuard, epoch: Epoch) {
        self.window.close(guard, epoch);
    }
}

impl Drop for WindowHandle {
    #[inline]
    fn drop(&mut self) {
        lifecycle::abort_if_unwinding();
        let key = self.key;
        let keeps_running = self.keeps_running.take();
        lifecycle::release(move |guard| {
            // SAFETY: the window's one handle is gone, and with it all access to the memory.
            unsafe { registry::retire(guard, key) };
            drop(keeps_running);
        });
    }
}
