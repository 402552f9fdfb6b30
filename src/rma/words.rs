//! Numbers on the first rank that any rank can add to, at any time.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};

use super::allocate::{self, Exposed};
use super::raw::Epoch;
use super::targets::flush;
use crate::api::{self, MPI_Aint};
use crate::comm::{Communicator, Info};
use crate::error::{Error, Result};
use crate::lifecycle::CallGuard;

const OWNER: i32 = 0;
/// Each word has a pair of cache lines to itself.
const STRIDE: usize = 128;

/// `N` words, which start at 0. No reference to them is ever made but as atomics, so they need no phase.
#[derive(Debug)]
pub(super) struct Words<const N: usize> {
    window: Exposed,
    /// Not every library lets two threads flush one window at once.
    one_thread: Mutex<()>,
}

// SAFETY: the memory is reached only as atomics, or by MPI under the lock.
unsafe impl<const N: usize> Send for Words<N> {}
// SAFETY: likewise.
unsafe impl<const N: usize> Sync for Words<N> {}

impl<const N: usize> Words<N> {
    /// Collective.
    #[track_caller]
    pub(super) fn new(comm: &Communicator, name: &'static str) -> Result<Self> {
        let turn = comm.begin_collective(name, |call| call)?;
        let comm = comm.duplicate_for(name)?;
        let bytes = if comm.rank() == OWNER { N * STRIDE } else { 0 };
        let window = allocate::exposed(turn.guard(), &comm, bytes, &Info::null())?;
        if window.mapped.is_none() {
            // SAFETY: a live window with no epoch.
            let lock = || unsafe { api::MPI_Win_lock(api::MPI_LOCK_SHARED, OWNER, 0, window.handle.raw()) };
            comm.fail_together(window.handle.open(turn.guard(), name, Epoch::Lasting, lock))?;
        }
        Ok(Self { window, one_thread: Mutex::new(()) })
    }

    pub(super) fn comm(&self) -> &Communicator {
        &self.window.handle.comm
    }

    /// Adds to a word atomically, and gives its old value.
    ///
    /// On one node it needs no MPI, for `Defect::PassiveNeedsTarget`. The caller may be polling.
    #[inline]
    pub(super) fn fetch_add(&self, guard: &CallGuard, operation: &str, word: usize, amount: u64) -> Result<u64> {
        assert!(word < N);
        self.comm().keep_mpi_moving(guard);
        let Some(parts) = &self.window.mapped else { return self.fetch_add_by_mpi(guard, operation, word, amount) };
        // SAFETY: the word lies in the part, which libraries align for it, and all ranks use it only as this atomic.
        let word = unsafe { AtomicU64::from_ptr(parts[OWNER as usize].byte_add(word * STRIDE).cast().as_ptr()) };
        Ok(word.fetch_add(amount, SeqCst))
    }

    fn fetch_add_by_mpi(&self, guard: &CallGuard, operation: &str, word: usize, amount: u64) -> Result<u64> {
        let _held = self.one_thread.lock().unwrap_or_else(PoisonError::into_inner);
        let raw = self.window.handle.raw();
        let displacement = (word * STRIDE) as MPI_Aint;
        let mut old = 0_u64;
        let amount = (&raw const amount).cast();
        // SAFETY: the owner is locked and has the word. Each buffer is one word, and outlives the flush.
        unsafe {
            api::MPI_Fetch_and_op(
                amount,
                (&raw mut old).cast(),
                api::MPI_UINT64_T,
                OWNER,
                displacement,
                api::MPI_SUM,
                raw,
            )
            .map_err(|error| Error::from_api(operation, error))?;
            flush(guard, raw, OWNER);
        }
        Ok(old)
    }
}
