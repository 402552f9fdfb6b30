//! How far each host's clock is from the leader's.
//!
//! The leader asks one rank of each other host for the time a few times, and trusts the quickest answer. That is done at the
//! start and at the end of the job, and a straight line between the two corrects for a clock that runs fast or slow.

use crate::base::digest;
use crate::base::map::Map;
use crate::diagnostics::clock::{now, ticks};
use crate::diagnostics::team::{LEADER, team};
use crate::error::Result;
use crate::lifecycle::CallGuard;

const QUESTIONS: usize = 16;

/// How this rank's clock stood against the leader's.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    /// When the comparison ended, on this rank's clock.
    at: u64,
    /// The same moment in [`ticks`].
    pub(super) ticks: u64,
    /// What to add to this rank's clock to get the leader's.
    offset: i64,
    /// When the comparison began, on the leader's clock.
    origin: u64,
}

impl Reading {
    /// The rank may be interrupted between two readings, so the tightest of several tries counts.
    fn new(offset: i64, origin: u64) -> Self {
        let tries = (0..QUESTIONS).map(|_| (now(), ticks(), now()));
        let (before, ticks, after) = tries.min_by_key(|(before, _, after)| after - before).expect("there are tries");
        Self { at: before.midpoint(after), ticks, offset, origin }
    }

    /// A reading of now, for a rank that cannot compare its clock a second time.
    pub(super) fn again(&self) -> Self {
        Self::new(self.offset, self.origin)
    }
}

/// Collective over the team.
pub(super) fn compare(guard: &CallGuard) -> Result<Reading> {
    let origin = now();
    let Some(hosts) = team().gather_hosts(guard)? else {
        return follow(guard);
    };
    let mut offsets = Map::new();
    offsets.insert(digest::of_text(&hosts[LEADER]), 0_i64);
    for (member, host) in hosts.iter().enumerate() {
        let host = digest::of_text(host);
        if offsets.get(host).is_none() {
            offsets.insert(host, measure(guard, member)?);
        }
    }
    for (member, host) in hosts.iter().enumerate().skip(1) {
        team().send(guard, member, &Some((offsets[digest::of_text(host)], origin)))?;
    }
    Ok(Reading::new(0, origin))
}

/// The leader's side. It sends `None` to ask for the time.
fn measure(guard: &CallGuard, member: usize) -> Result<i64> {
    let mut quickest = (u64::MAX, 0);
    for _ in 0..QUESTIONS {
        let asked = now();
        team().send(guard, member, &None::<(i64, u64)>)?;
        let theirs: u64 = team().receive(guard, member)?;
        let delay = now() - asked;
        quickest = quickest.min((delay, (asked + delay / 2) as i64 - theirs as i64));
    }
    Ok(quickest.1)
}

fn follow(guard: &CallGuard) -> Result<Reading> {
    loop {
        match team().receive(guard, LEADER)? {
            Some((offset, origin)) => return Ok(Reading::new(offset, origin)),
            None => team().send(guard, LEADER, &now())?,
        }
    }
}

pub(super) struct Alignment {
    pub(super) first: Reading,
    pub(super) last: Reading,
}

impl Alignment {
    /// Turns a number of this rank's ticks into nanoseconds on the leader's clock.
    #[inline(never)]
    pub(super) fn length(&self, ticks: u64) -> u64 {
        let Self { first, last } = self;
        let lasted = (last.at - first.at).saturating_add_signed(last.offset - first.offset);
        (u128::from(ticks) * u128::from(lasted) / u128::from(last.ticks.saturating_sub(first.ticks).max(1))) as u64
    }

    /// Turns a moment in this rank's ticks into nanoseconds since the job began, on the leader's clock.
    pub(super) fn align(&self, ticks: u64) -> u64 {
        let Reading { at, offset, origin, .. } = self.first;
        let since_first = self.length(ticks.saturating_sub(self.first.ticks));
        (at + since_first).saturating_add_signed(offset).saturating_sub(origin)
    }
}

#[test]
fn a_clock_that_is_ahead_and_runs_fast_is_corrected() {
    // The leader's clock goes from 1,000 to 2,000 while this one goes from 5,000 to 6,100.
    let first = Reading { at: 5_000, ticks: 70_000, offset: -4_000, origin: 900 };
    let last = Reading { at: 6_100, ticks: 73_000, offset: -4_100, origin: 1_990 };
    assert_eq!([70_000, 71_500, 73_000].map(|ticks| Alignment { first, last }.align(ticks)), [100, 600, 1_100]);
}
