//! How a rank waits for the others, and keeps MPI moving although it makes no MPI call of its own.

use std::{hint, thread};

use crate::base::pace::Pace;

/// A waiting rank polls this many times, which takes some microseconds, before it yields its core.
const SPINS: u32 = 200;
/// A waiting rank yields this many times before it also calls MPI, which some libraries are slow to return from.
const YIELDS_WITHOUT_MPI: u32 = 8;

pub(crate) struct Waiting {
    spins: u32,
    make_progress: Box<dyn Fn() + Send>,
    pace: Pace,
}

impl Waiting {
    /// A node is crowded if it has more ranks than they have cores. `make_progress` has MPI make progress: another rank
    /// may be waiting for a nonblocking operation of this one.
    pub(crate) fn new(is_crowded: bool, make_progress: impl Fn() + Send + 'static) -> Self {
        Self { spins: if is_crowded { 0 } else { SPINS }, make_progress: Box::new(make_progress), pace: Pace::new() }
    }

    #[inline(always)]
    pub(super) fn pause(&self, polls: u32) {
        if polls <= self.spins { hint::spin_loop() } else { self.yield_core(polls - self.spins) }
    }

    #[cold]
    fn yield_core(&self, yields: u32) {
        if yields > YIELDS_WITHOUT_MPI {
            (self.make_progress)();
        }
        thread::yield_now();
    }

    /// For every round, since the rank that always comes last never waits. If the program has worked for long since the
    /// round before, this makes progress at once, as the library's own collective would.
    #[inline]
    pub(super) fn keep_mpi_moving(&self) {
        if self.pace.is_due() {
            (self.make_progress)();
        }
    }
}
