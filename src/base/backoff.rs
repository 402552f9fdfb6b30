//! How long to sleep between two polls.

use std::time::{Duration, Instant};

/// The pause is this part of the time waited so far, so sleeping adds about 3% to a wait.
const FRACTION: u32 = 32;
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub(crate) struct Backoff {
    since: Instant,
}

impl Backoff {
    /// For a wait that begins now.
    pub(crate) fn new() -> Self {
        Self { since: Instant::now() }
    }

    pub(crate) fn pause(&self) -> Duration {
        (self.since.elapsed() / FRACTION).min(LONGEST_PAUSE)
    }

    /// Halves the pause, for a sign of progress that may be false.
    pub(crate) fn shorten(&mut self) {
        self.since = Instant::now() - self.pause() * FRACTION / 2;
    }
}
