//! One rank's totals for each call site.
//!
//! How long a collective waited for its last rank is worked out at the end, from when each rank came to it. That needs
//! no extra call, but a record of each collective. So a site keeps only a sample of its collectives, which thins out as
//! the job goes on. The choice depends only on a collective's position at its site, so all ranks keep the same ones.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, ptr};

use super::alignment::Alignment;
use super::table::{self, RankProfile, Row, Sample};
use crate::base::crowd;
use crate::base::map::Map;
use crate::base::stderr::say;
use crate::diagnostics::call_record::{CallRecord, Instance, Outermost};
use crate::diagnostics::clock::ticks;
use crate::diagnostics::identity::Identity;
use crate::diagnostics::site::place;
use crate::diagnostics::team::team;
use crate::error::Result;
use crate::lifecycle::{self, CallGuard};

/// How many collectives of one site all ranks together keep, within the limits for each rank.
const SAMPLES_IN_ALL: usize = 1 << 16;
const FEWEST_SAMPLES: usize = 16;
const MOST_SAMPLES: usize = 4096;
const RECENT: usize = 61;

static IS_ON: AtomicBool = AtomicBool::new(false);

pub(super) fn switch_on() {
    IS_ON.store(true, Relaxed);
}

/// Counts a collective on `comm`. `None` if the ranks' times in it are not to be compared.
#[inline]
pub(in crate::diagnostics) fn next_collective_on(comm: &Identity, arrived: u64) -> Option<Instance> {
    if !IS_ON.load(Relaxed) || !comm.is_shared || comm.members.len() < 2 {
        return None;
    }
    // Only one thread at a time is in a communicator's collectives.
    let number = comm.timed.load(Relaxed);
    comm.timed.store(number + 1, Relaxed);
    Some(Instance { comm: comm.id, number, ranks: comm.members.len() as u32, arrived })
}

/// What another thread can read of a site while its calls go on. One thread at a time adds to it.
struct Sums {
    first: Outermost,
    calls: AtomicU64,
    bytes: AtomicU64,
    time: AtomicU64,
}

fn all_sums() -> MutexGuard<'static, Vec<Arc<Sums>>> {
    static ALL: Mutex<Vec<Arc<Sums>>> = Mutex::new(Vec::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Sums {
    fn to_row(&self, alignment: &Alignment, samples: Vec<Sample>) -> Row {
        Row {
            name: self.first.full_name(),
            site: place(self.first.site),
            calls: self.calls.load(Relaxed),
            bytes: self.bytes.load(Relaxed),
            time: alignment.length(self.time.load(Relaxed)),
            samples,
        }
    }
}

#[inline]
fn add_to(sum: &AtomicU64, more: u64) {
    sum.store(sum.load(Relaxed) + more, Relaxed);
}

struct Totals {
    sums: Arc<Sums>,
    collectives: u64,
    /// One collective in two to the power of this is kept.
    thinning: u32,
    /// Each with its position among the site's collectives.
    samples: Vec<(u64, Sample)>,
}

/// The addresses of a site's place and of its names.
type Addresses = (usize, usize, usize);

struct Sites {
    totals: Vec<(Addresses, Totals)>,
    indices: Map<Addresses, usize>,
    /// A cache of `indices`, by a hash of the key.
    recent: [usize; RECENT],
    /// The most that any of their threads has of [`TIME_OF_THREAD`].
    most_time: u64,
}

const NO_SITES: Sites = Sites { totals: Vec::new(), indices: Map::new(), recent: [0; RECENT], most_time: 0 };

/// The main thread's sites have no lock, since taking one waits until the thread's messages have left its core.
struct OfMainThread(RefCell<Sites>);

// SAFETY: only `with_own_sites` uses it, on the main thread. Another thread becomes that only once it has ended.
unsafe impl Sync for OfMainThread {}

thread_local! {
    /// How long this thread has been in calls.
    static TIME_OF_THREAD: Cell<u64> = const { Cell::new(0) };
}

#[inline]
fn with_own_sites<R>(work: impl FnOnce(&mut Sites) -> R) -> R {
    static OF_MAIN_THREAD: OfMainThread = OfMainThread(RefCell::new(NO_SITES));
    if lifecycle::is_main_thread() { work(&mut OF_MAIN_THREAD.0.borrow_mut()) } else { work(&mut of_other_threads()) }
}

fn of_other_threads() -> MutexGuard<'static, Sites> {
    static SITES: Mutex<Sites> = Mutex::new(NO_SITES);
    SITES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Multiples of the golden ratio spread evenly, so the sample does not fall into step with a program's own period.
fn is_kept(position: u64, thinning: u32) -> bool {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    position.wrapping_mul(GOLDEN_RATIO).leading_zeros() >= thinning
}

#[inline]
pub(super) fn record(record: &CallRecord, ended: u64) {
    if IS_ON.load(Relaxed) {
        with_own_sites(|sites| sites.add(record, ended));
    }
}

impl Sites {
    #[inline]
    fn totals_of(&mut self, call: &Outermost) -> &mut Totals {
        let key = (ptr::from_ref(call.site).addr(), call.name.as_ptr().addr(), call.about.as_ptr().addr());
        let slot = (key.0 ^ key.1) % RECENT;
        if self.totals.get(self.recent[slot]).is_none_or(|(known, _)| *known != key) {
            self.recent[slot] = self.index_of(key, call);
        }
        &mut self.totals[self.recent[slot]].1
    }

    #[cold]
    fn index_of(&mut self, key: Addresses, call: &Outermost) -> usize {
        if let Some(index) = self.indices.get(key) {
            return *index;
        }
        let sums = Arc::new(Sums { first: *call, calls: 0.into(), bytes: 0.into(), time: 0.into() });
        all_sums().push(sums.clone());
        let totals = Totals { sums, collectives: 0, thinning: 0, samples: Vec::new() };
        self.indices.insert(key, self.totals.len());
        self.totals.push((key, totals));
        self.totals.len() - 1
    }

    #[inline]
    fn add(&mut self, CallRecord { call, bytes, collective }: &CallRecord, ended: u64) {
        let began = call.began;
        let lasted = ended.saturating_sub(began);
        TIME_OF_THREAD.set(TIME_OF_THREAD.get() + lasted);
        self.most_time = self.most_time.max(TIME_OF_THREAD.get());
        let totals = self.totals_of(call);
        add_to(&totals.sums.calls, 1);
        add_to(&totals.sums.bytes, *bytes);
        add_to(&totals.sums.time, lasted);
        if let Some(Instance { comm, number, ranks, arrived }) = *collective {
            let position = totals.collectives;
            totals.collectives += 1;
            if is_kept(position, totals.thinning) {
                totals.keep(position, Sample { comm, number, ranks, arrived, began, ended });
            }
        }
    }
}

impl Totals {
    #[inline(never)]
    fn keep(&mut self, position: u64, sample: Sample) {
        self.samples.push((position, sample));
        if self.samples.len() > (SAMPLES_IN_ALL / team().members.len()).clamp(FEWEST_SAMPLES, MOST_SAMPLES) {
            self.thinning += 1;
            self.samples.retain(|(position, _)| is_kept(*position, self.thinning));
        }
    }

    fn to_row(&self, alignment: &Alignment) -> Row {
        let aligned = |&(_, sample): &(u64, Sample)| Sample {
            arrived: alignment.align(sample.arrived),
            began: alignment.align(sample.began),
            ended: alignment.align(sample.ended),
            ..sample
        };
        self.sums.to_row(alignment, self.samples.iter().map(aligned).collect())
    }
}

/// Has the leader print the table. Collective over the team.
pub(super) fn finish(guard: &CallGuard, alignment: &Alignment, ended: u64) -> Result<()> {
    if !IS_ON.load(Relaxed) {
        return Ok(());
    }
    let mut sites = with_own_sites(|sites| mem::replace(sites, NO_SITES));
    let mut others = mem::replace(&mut *of_other_threads(), NO_SITES);
    sites.totals.append(&mut others.totals);
    let in_mpi = alignment.length(sites.most_time.max(others.most_time));
    let rows = sites.totals.iter().map(|(_, totals)| totals.to_row(alignment)).collect();
    let elapsed = alignment.length(ended.saturating_sub(alignment.first.ticks));
    let own = RankProfile { rank: team().rank(), elapsed, in_mpi, rows };
    if let Some(all) = team().gather(guard, own)? {
        say(table::of(&all));
    }
    Ok(())
}

/// Prints a table of this rank's calls that have ended. It cannot tell which ranks they waited for.
pub(super) fn print_alone(alignment: &Alignment) {
    let rank = team().rank();
    if IS_ON.load(Relaxed) && crowd::may_speak(rank, "the profile") {
        let rows = Vec::from_iter(all_sums().iter().map(|sums| sums.to_row(alignment, Vec::new())));
        let elapsed = alignment.length(ticks().saturating_sub(alignment.first.ticks));
        let in_mpi = rows.iter().map(|row| row.time).sum::<u64>().min(elapsed);
        say(table::of(&[RankProfile { rank, elapsed, in_mpi, rows }]));
    }
}
