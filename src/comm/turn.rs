//! Threads taking turns in a communicator's collectives.
//!
//! MPI matches collectives by their order, so two threads must not be in one communicator's at once. A call that is
//! made of several collectives holds its turn from the first to the last.

use std::ptr;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::communicator::Communicator;
use crate::api::MPI_Comm;
use crate::error::Result;
use crate::lifecycle::{self, CallGuard, CallKind, FastPath, Refusal, ThreadLevel};

struct Taken {
    comm: MPI_Comm,
    thread: usize,
}

static GIVEN_BACK: Condvar = Condvar::new();

/// They are kept by handle, since one handle may have been borrowed as several `Communicator`s.
fn taken() -> MutexGuard<'static, Vec<Taken>> {
    static TAKEN: Mutex<Vec<Taken>> = Mutex::new(Vec::new());
    TAKEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that no other living thread has. Unlike `thread::current`, this works while a thread is ending.
fn this_thread() -> usize {
    thread_local! {
        static MARK: u8 = const { 0 };
    }
    MARK.with(|mark| ptr::from_ref(mark).addr())
}

/// While this lives, no other thread is in a collective on its communicator. Turns nest.
#[must_use]
pub(crate) struct Turn {
    /// What to give back. It is `None` below `Multiple`, where the guard keeps other threads out, and in a nested turn.
    comm: Option<MPI_Comm>,
    guard: CallGuard,
}

impl Turn {
    /// Waits for the turn.
    pub(super) fn take(guard: CallGuard, comm: &Communicator) -> Self {
        if lifecycle::level() != Some(ThreadLevel::Multiple) {
            return Self { comm: None, guard };
        }
        let comm = comm.as_raw();
        let thread = this_thread();
        let mut all = taken();
        while let Some(holder) = all.iter().find(|taken| taken.comm == comm) {
            if holder.thread == thread {
                return Self { comm: None, guard };
            }
            all = GIVEN_BACK.wait(all).unwrap_or_else(PoisonError::into_inner);
        }
        all.push(Taken { comm, thread });
        Self { comm: Some(comm), guard }
    }

    pub(crate) fn guard(&self) -> &CallGuard {
        &self.guard
    }
}

impl Drop for Turn {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn give_back(comm: MPI_Comm) {
            taken().retain(|taken| taken.comm != comm);
            GIVEN_BACK.notify_all();
        }
        if let Some(comm) = self.comm {
            give_back(comm);
        }
    }
}

impl Communicator {
    /// Waits until no other thread is in a collective on this communicator, and keeps them out while the result lives.
    ///
    /// Do not hold it while a user's code runs, since that may wait for another thread.
    #[inline(always)]
    pub(crate) fn take_turn(&self) -> Result<Turn> {
        #[cold]
        fn take_slowly(comm: &Communicator) -> Result<Turn, Refusal> {
            Ok(Turn::take(CallGuard::to_begin()?, comm))
        }
        match FastPath::enter_for(CallKind::Collective) {
            Some(fast_path) => Ok(Turn { comm: None, guard: fast_path.into_guard() }),
            None => Ok(take_slowly(self)?),
        }
    }

    /// [`Self::take_turn`] for a collective. For any other operation the result is a mere guard.
    pub(crate) fn take_turn_if(&self, is_collective: bool) -> Result<Turn> {
        if is_collective { self.take_turn() } else { Ok(Turn { comm: None, guard: CallGuard::to_begin()? }) }
    }
}
