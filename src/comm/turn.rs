//! Threads taking turns in a communicator's collectives.
//!
//! MPI matches collectives by their order, so two threads must not be in one communicator's at once. A call that is
//! made of several collectives holds its turn from the first to the last.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::communicator::Communicator;
use super::inbox;
use crate::api::MPI_Comm;
use crate::base::ids::this_thread;
use crate::diagnostics::{self, Call};
use crate::error::Result;
use crate::lifecycle::current::Site;
use crate::lifecycle::{CallGuard, Reason, Refusal, current};

struct Taken {
    comm: MPI_Comm,
    thread: usize,
    /// Whether another thread waits for it. Waking takes a system call, even if none does.
    is_wanted: bool,
}

static GIVEN_BACK: Condvar = Condvar::new();

/// They are kept by handle, since one handle may have been borrowed as several `Communicator`s.
fn taken() -> MutexGuard<'static, Vec<Taken>> {
    static TAKEN: Mutex<Vec<Taken>> = Mutex::new(Vec::new());
    TAKEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives `false` if this thread already has the turn.
fn wait_for_turn(comm: MPI_Comm) -> bool {
    let thread = this_thread();
    let mut all = taken();
    while let Some(holder) = all.iter_mut().find(|taken| taken.comm == comm) {
        if holder.thread == thread {
            return false;
        }
        holder.is_wanted = true;
        all = GIVEN_BACK.wait(all).unwrap_or_else(PoisonError::into_inner);
    }
    all.push(Taken { comm, thread, is_wanted: false });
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
    #[inline]
    pub(super) fn take(call: Call, comm: &Communicator) -> Self {
        comm.count_collective(&call);
        let needs_turn = Reason::Turns.holds();
        Self { comm: (needs_turn && wait_for_turn(comm.as_raw())).then(|| comm.as_raw()), call }
    }

    pub(crate) fn guard(&self) -> &Call {
        &self.call
    }
}

impl Drop for Turn {
    #[inline]
    fn drop(&mut self) {
        if let Some(comm) = self.comm {
            give_back(comm);
        }
    }
}

fn give_back(comm: MPI_Comm) {
    let mut all = taken();
    let index = all.iter().position(|taken| taken.comm == comm).expect("this thread has the turn");
    if all.swap_remove(index).is_wanted {
        GIVEN_BACK.notify_all();
    }
}

impl Communicator {
    /// Waits until no other thread is in a collective on this communicator, and keeps them out while the result lives.
    ///
    /// Do not hold it while a user's code runs, since that may wait for another thread. `name` is the user's call,
    /// which may block.
    #[track_caller]
    pub(crate) fn take_turn(&self, name: &'static str) -> Result<Turn> {
        let turn = self.take_turn_if(true, name, diagnostics::caller())?;
        current::note_operation(&"", self.tally.subject);
        inbox::before_blocking(turn.guard());
        Ok(turn)
    }

    /// Takes the turn for a collective that is an operation. For any other operation the result is a mere [`Call`].
    #[inline]
    pub(crate) fn take_turn_if(&self, is_collective: bool, name: &'static str, site: Site) -> Result<Turn, Refusal> {
        let call = Call::under(CallGuard::to_begin()?, name, site);
        Ok(if is_collective { Turn::take(call, self) } else { Turn { comm: None, call } })
    }
}
