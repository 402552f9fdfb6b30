//! How often a call that needs nothing from MPI lets MPI make progress all the same.

use std::cell::Cell;

use rustix::time::{ClockId, Timespec, clock_gettime};

const CALLS_WITHOUT_MPI: u32 = 64;

/// Where the system has one, this is a clock that ticks every few milliseconds and costs next to nothing to read.
#[cfg(target_os = "linux")]
const CLOCK: ClockId = ClockId::MonotonicCoarse;
#[cfg(not(target_os = "linux"))]
const CLOCK: ClockId = ClockId::Monotonic;

pub(crate) struct Pace {
    calls_without_mpi: Cell<u32>,
    last_tick: Cell<Timespec>,
}

impl Pace {
    pub(crate) const fn new() -> Self {
        Self { calls_without_mpi: Cell::new(0), last_tick: Cell::new(Timespec { tv_sec: 0, tv_nsec: 0 }) }
    }

    /// Counts a call, and says whether it should make progress. It should if the program has worked or slept for long
    /// since the call before, and otherwise only now and then.
    #[inline]
    pub(crate) fn is_due(&self) -> bool {
        let now = clock_gettime(CLOCK);
        let has_ticked = self.last_tick.replace(now) != now;
        let calls = self.calls_without_mpi.get();
        let is_due = has_ticked || calls == CALLS_WITHOUT_MPI;
        self.calls_without_mpi.set(if is_due { 0 } else { calls + 1 });
        is_due
    }
}
