//! The clock, and how far each host's is from the leader's.
//!
//! The leader asks one rank of each other host for the time a few times, and trusts the quickest answer. That is done at the
//! start and at the end of the job, and a straight line between the two corrects for a clock that runs fast or slow.

use std::collections::BTreeMap;

use nanoserde::{DeBin, SerBin};
use rustix::time::{ClockId, clock_gettime};

use crate::diagnostics::team;
use crate::diagnostics::team::LEADER;
use crate::error::Result;
use crate::lifecycle::CallGuard;

const QUESTIONS: usize = 16;

/// Nanoseconds on this host's monotonic clock.
#[inline]
pub(in crate::diagnostics) fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// How this rank's clock stood against the leader's.
#[derive(Clone, Copy, SerBin, DeBin)]
pub struct Reading {
    /// When the comparison ended, on this rank's clock.
    pub(super) at: u64,
    /// What to add to this rank's clock to get the leader's.
    offset: i64,
    /// When the comparison began, on the leader's clock.
    origin: u64,
}

/// Collective over the team.
pub(super) fn compare(guard: &CallGuard) -> Result<Reading> {
    let origin = now();
    let Some(hosts) = team().gather(guard, gethostname::gethostname().to_string_lossy().into_owned())? else {
        return follow(guard);
    };
    let mut offsets = BTreeMap::from([(&hosts[LEADER], 0_i64)]);
    for (member, host) in hosts.iter().enumerate() {
        if !offsets.contains_key(host) {
            offsets.insert(host, measure(guard, member)?);
        }
    }
    for (member, host) in hosts.iter().enumerate().skip(1) {
        team().send(guard, member, &Some((offsets[host], origin)))?;
    }
    Ok(Reading { at: now(), offset: 0, origin })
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
            Some((offset, origin)) => return Ok(Reading { at: now(), offset, origin }),
            None => team().send(guard, LEADER, &now())?,
        }
    }
}

pub(super) struct Alignment {
    pub(super) first: Reading,
    pub(super) last: Reading,
}

impl Alignment {
    /// Turns a time on this rank's clock into nanoseconds since the job began, on the leader's.
    pub(super) fn align(&self, time: u64) -> u64 {
        let Self { first, last } = self;
        let part = time.saturating_sub(first.at) as f64 / (last.at - first.at).max(1) as f64;
        let offset = first.offset + ((last.offset - first.offset) as f64 * part) as i64;
        time.saturating_add_signed(offset).saturating_sub(first.origin)
    }
}

#[test]
fn a_clock_that_is_ahead_and_runs_fast_is_corrected() {
    // The leader's clock goes from 1,000 to 2,000 while this one goes from 5,000 to 6,100.
    let first = Reading { at: 5_000, offset: -4_000, origin: 900 };
    let last = Reading { at: 6_100, offset: -4_100, origin: 1_990 };
    assert_eq!([5_000, 5_550, 6_100].map(|time| Alignment { first, last }.align(time)), [100, 600, 1_100]);
}
