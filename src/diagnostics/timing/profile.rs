//! One rank's totals for each call site.
//!
//! How long a collective waited for its last rank is worked out at the end, from when each rank came to it. That needs
//! no extra call, but a record of each collective. So a site keeps only a sample of its collectives, which thins out as
//! the job goes on. The choice depends only on a collective's position at its site, so all ranks keep the same ones.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, ptr};

use super::clock::Alignment;
use super::table::{self, RankProfile, Row, Sample};
use crate::base::stderr::say;
use crate::diagnostics::call::Outermost;
use crate::diagnostics::identity::Identity;
use crate::diagnostics::team;
use crate::diagnostics::wording::place;
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// How many collectives of one site all ranks together keep, within the limits for each rank.
const SAMPLES_IN_ALL: usize = 1 << 16;
const FEWEST_SAMPLES: usize = 16;
const MOST_SAMPLES: usize = 4096;

static IS_ON: AtomicBool = AtomicBool::new(false);

/// The most that any thread has of [`TIME_OF_THREAD`].
static MOST_TIME: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// How long this thread has been in calls.
    static TIME_OF_THREAD: Cell<u64> = const { Cell::new(0) };
}

pub(super) fn switch_on() {
    IS_ON.store(true, Relaxed);
}

/// One collective, as all its ranks know it, and when this rank came to it.
#[derive(Clone, Copy)]
pub(in crate::diagnostics) struct Instance {
    comm: u64,
    number: u64,
    ranks: u32,
    arrived: u64,
}

impl Instance {
    /// Counts a collective on `comm`. `None` if the ranks' times in it are not to be compared.
    pub(in crate::diagnostics) fn next_on(comm: &Identity, arrived: u64) -> Option<Self> {
        if !IS_ON.load(Relaxed) || !comm.is_shared || comm.members.len() < 2 {
            return None;
        }
        Some(Self {
            comm: comm.id,
            number: comm.timed.fetch_add(1, Relaxed),
            ranks: comm.members.len() as u32,
            arrived,
        })
    }
}

struct Totals {
    first: Outermost,
    calls: u64,
    bytes: u64,
    time: u64,
    collectives: u64,
    /// One collective in two to the power of this is kept.
    thinning: u32,
    /// Each with its position among the site's collectives.
    samples: Vec<(u64, Sample)>,
}

/// The sites, by the addresses of their place and their names.
fn sites() -> MutexGuard<'static, BTreeMap<[usize; 3], Totals>> {
    static SITES: Mutex<BTreeMap<[usize; 3], Totals>> = Mutex::new(BTreeMap::new());
    SITES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Multiples of the golden ratio spread evenly, so the sample does not fall into step with a program's own period.
fn is_kept(position: u64, thinning: u32) -> bool {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    position.wrapping_mul(GOLDEN_RATIO).leading_zeros() >= thinning
}

#[inline]
pub(super) fn record(call: Outermost, ended: u64, bytes: u64, collective: Option<Instance>) {
    if !IS_ON.load(Relaxed) {
        return;
    }
    let Outermost { name, about, site, began } = call;
    TIME_OF_THREAD.set(TIME_OF_THREAD.get() + (ended - began));
    let mut sites = sites();
    // The lock keeps other threads out between the two.
    MOST_TIME.store(MOST_TIME.load(Relaxed).max(TIME_OF_THREAD.get()), Relaxed);
    let new = || Totals { first: call, calls: 0, bytes: 0, time: 0, collectives: 0, thinning: 0, samples: Vec::new() };
    let totals =
        sites.entry([ptr::from_ref(site).addr(), name.as_ptr().addr(), about.as_ptr().addr()]).or_insert_with(new);
    totals.calls += 1;
    totals.bytes += bytes;
    totals.time += ended - began;
    if let Some(Instance { comm, number, ranks, arrived }) = collective {
        let position = totals.collectives;
        totals.collectives += 1;
        if is_kept(position, totals.thinning) {
            totals.keep(position, Sample { comm, number, ranks, arrived, began, ended });
        }
    }
}

impl Totals {
    fn keep(&mut self, position: u64, sample: Sample) {
        self.samples.push((position, sample));
        if self.samples.len() > (SAMPLES_IN_ALL / team().members.len()).clamp(FEWEST_SAMPLES, MOST_SAMPLES) {
            self.thinning += 1;
            self.samples.retain(|(position, _)| is_kept(*position, self.thinning));
        }
    }

    fn into_row(self, alignment: &Alignment) -> Row {
        let aligned = |(_, sample): (u64, Sample)| Sample {
            arrived: alignment.align(sample.arrived),
            began: alignment.align(sample.began),
            ended: alignment.align(sample.ended),
            ..sample
        };
        let Self { first, calls, bytes, time, samples, .. } = self;
        Row {
            name: first.full_name(),
            site: place(first.site),
            calls,
            bytes,
            time,
            samples: samples.into_iter().map(aligned).collect(),
        }
    }
}

/// Has the leader print the table. Collective over the team.
pub(super) fn finish(guard: &CallGuard, alignment: &Alignment, ended: u64) -> Result<()> {
    if !IS_ON.load(Relaxed) {
        return Ok(());
    }
    let rows = mem::take(&mut *sites()).into_values().map(|totals| totals.into_row(alignment)).collect();
    let elapsed = ended.saturating_sub(alignment.first.at);
    let own = RankProfile { rank: team().rank(), elapsed, in_mpi: MOST_TIME.load(Relaxed), rows };
    if let Some(all) = team().gather(guard, own)? {
        say(table::of(&all));
    }
    Ok(())
}
