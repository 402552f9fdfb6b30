//! How a rank waits for the others, and keeps MPI moving although it makes no MPI call of its own.

use std::{hint, thread};

use crate::api::MPI_Comm;
use crate::lifecycle::{self, CallGuard};

/// A waiting rank polls this many times, which takes some microseconds, before it yields its core.
const SPINS: u32 = 200;
/// A waiting rank yields this many times before it also calls MPI, which some libraries are slow to return from.
const YIELDS_WITHOUT_MPI: u32 = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Waiting {
    spins: u32,
    node: MPI_Comm,
}

impl Waiting {
    /// A node is crowded if it has more ranks than they have cores.
    ///
    /// # Safety
    /// The node's communicator is live for as long as a rank waits.
    pub(crate) unsafe fn new(is_crowded: bool, node: MPI_Comm) -> Self {
        Self { spins: if is_crowded { 0 } else { SPINS }, node }
    }

    #[inline]
    pub(crate) fn pause(&self, polls: u32) {
        if polls <= self.spins { hint::spin_loop() } else { self.yield_core(polls - self.spins) }
    }

    #[cold]
    fn yield_core(&self, yields: u32) {
        if yields > YIELDS_WITHOUT_MPI {
            self.make_progress();
            lifecycle::pause();
        } else {
            thread::yield_now();
        }
    }

    /// For every round, since the rank that always comes last never waits. If the program has worked for long since the
    /// round before, this makes progress at once, as the library's own collective would.
    #[inline]
    pub(super) fn keep_mpi_moving(&self) {
        if lifecycle::progress_is_due() {
            self.make_progress();
        }
    }

    fn make_progress(&self) {
        if let Ok(guard) = CallGuard::to_finish() {
            // SAFETY: the maker of this has vouched for the communicator.
            unsafe { lifecycle::make_progress(&guard, self.node) };
        }
    }
}
