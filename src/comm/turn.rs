//! Threads taking turns in a communicator's collectives.
//!
//! MPI matches collectives by their order, so two threads must not be in one communicator's at once. A call that is
//! made of several collectives holds its turn from the first to the last.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::communicator::Communicator;
use super::inbox;
use crate::api::MPI_Comm;
use crate::base::ids::this_thread;
use crate::diagnostics::{self, Call, Site};
use crate::error::Result;
use crate::lifecycle::{self, CallGuard, Refusal, ThreadLevel};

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

/// Gives `false` if this thread already has the turn.
#[cold]
fn wait_for_turn(comm: MPI_Comm) -> bool {
    let thread = this_thread();
    let mut all = taken();
    while let Some(holder) = all.iter().find(|taken| taken.comm == comm) {
        if holder.thread == thread {
            return false;
        }
        all = GIVEN_BACK.wait(all).unwrap_or_else(PoisonError::into_inner);
    }
    all.push(Taken { comm, thread });
    true
}

/// While this lives, no other thread is in a collective on its communicator. Turns nest.
#[must_use]
pub(crate) struct Turn {
    /// What to give back. It is `None` below `Multiple`, where the guard keeps other threads out, and in a nested turn.
    comm: Option<MPI_Comm>,
    call: Call,
}

impl Turn {
    /// Waits for the turn.
    #[inline(always)]
    pub(super) fn take(call: Call, comm: &Communicator) -> Self {
        comm.count_collective(&call);
        let needs_turn = lifecycle::level() == Some(ThreadLevel::Multiple);
        Self { comm: (needs_turn && wait_for_turn(comm.as_raw())).then(|| comm.as_raw()), call }
    }

    pub(crate) fn guard(&self) -> &Call {
        &self.call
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
    /// Do not hold it while a user's code runs, since that may wait for another thread. `name` is the user's call,
    /// which may block.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn take_turn(&self, name: &'static str) -> Result<Turn> {
        let turn = self.take_turn_if(true, name, diagnostics::caller())?;
        inbox::before_blocking(turn.guard());
        Ok(turn)
    }

    /// Takes the turn for a collective that is an operation. For any other operation the result is a mere [`Call`].
    #[inline(always)]
    pub(crate) fn take_turn_if(&self, is_collective: bool, name: &'static str, site: Site) -> Result<Turn, Refusal> {
        let call = Call::under(CallGuard::to_begin()?, name, site);
        Ok(if is_collective { Turn::take(call, self) } else { Turn { comm: None, call } })
    }
}
