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

    /// For a wait that needs `steps` more polls once the other ranks are ready. Their pauses together add the 3%.
    pub(crate) fn pause(&self, steps: usize) -> Duration {
        let steps = u32::try_from(steps.max(1)).unwrap_or(u32::MAX);
        (self.since.elapsed() / FRACTION / steps).min(LONGEST_PAUSE)
    }
}

#[test]
fn the_pauses_of_many_steps_add_no_more_than_one_would() {
    let backoff = Backoff { since: Instant::now() - Duration::from_secs(1) };
    for steps in [0, 1, 256, 100_000] {
        let all = backoff.pause(steps as usize) * steps;
        assert!(all <= backoff.since.elapsed() / 32, "{all:?} for {steps}");
    }
}
