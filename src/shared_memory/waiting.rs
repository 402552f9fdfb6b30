//! How a rank waits for the others, and keeps MPI moving although it makes no MPI call of its own.

use std::cell::Cell;
use std::{hint, thread};

use rustix::time::{ClockId, Timespec, clock_gettime};

/// A waiting rank polls this many times, which takes some microseconds, before it yields its core.
const SPINS: u32 = 200;
/// A waiting rank yields this many times before it also calls MPI, which some libraries are slow to return from.
const YIELDS_WITHOUT_MPI: u32 = 8;
const ROUNDS_WITHOUT_MPI: u32 = 64;

/// Where the system has one, this is a clock that ticks every few milliseconds and costs next to nothing to read.
#[cfg(target_os = "linux")]
const CLOCK: ClockId = ClockId::MonotonicCoarse;
#[cfg(not(target_os = "linux"))]
const CLOCK: ClockId = ClockId::Monotonic;

pub(crate) struct Waiting {
    spins: u32,
    make_progress: Box<dyn Fn() + Send>,
    rounds_without_mpi: Cell<u32>,
    last_tick: Cell<Timespec>,
}

impl Waiting {
    /// A node is crowded if it has more ranks than they have cores. `make_progress` has MPI make progress: another rank
    /// may be waiting for a nonblocking operation of this one.
    pub(crate) fn new(is_crowded: bool, make_progress: impl Fn() + Send + 'static) -> Self {
        Self {
            spins: if is_crowded { 0 } else { SPINS },
            make_progress: Box::new(make_progress),
            rounds_without_mpi: Cell::new(0),
            last_tick: Cell::new(clock_gettime(CLOCK)),
        }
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
        let now = clock_gettime(CLOCK);
        let has_ticked = self.last_tick.replace(now) != now;
        let rounds = self.rounds_without_mpi.get();
        if has_ticked || rounds == ROUNDS_WITHOUT_MPI {
            self.rounds_without_mpi.set(0);
            (self.make_progress)();
        } else {
            self.rounds_without_mpi.set(rounds + 1);
        }
    }
}
