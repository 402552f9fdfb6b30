//! Times one way of doing a thing against the plain MPI call, alternating within one job.
//!
//! A round times three equal batches of calls, in an order that changes: the plain call, its rival, and the plain call
//! again as a control. A batch takes as long as its slowest rank. Absolute times swing too much to mean anything, so
//! the table gives ratios within a round. An argument picks the cases whose names contain it.

use std::fmt::Write as _;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs};

use cobre_mpi::api::{self, MPI_COMM_WORLD as WORLD};

const SHORTEST_BATCH: Duration = Duration::from_micros(500);
const TIME_FOR_A_CASE: Duration = Duration::from_secs(1);
const FEWEST_ROUNDS: usize = 30;
const HEADER: &str = "case,bytes,plain_us,ratio,ratio_low,ratio_high,control,control_low,control_high\n";

#[derive(Clone, Copy)]
enum Batch {
    Plain,
    Rival,
    Control,
}

/// A cycle is one round in each of these orders.
const ORDERS: [[Batch; 3]; 6] = [
    [Batch::Plain, Batch::Rival, Batch::Control],
    [Batch::Control, Batch::Rival, Batch::Plain],
    [Batch::Rival, Batch::Control, Batch::Plain],
    [Batch::Plain, Batch::Control, Batch::Rival],
    [Batch::Control, Batch::Plain, Batch::Rival],
    [Batch::Rival, Batch::Plain, Batch::Control],
];

/// The seconds for one call in each batch of a round.
#[derive(Default)]
struct Round {
    plain: f64,
    rival: f64,
    control: f64,
}

/// A case's buffers, and how many calls make a batch.
struct Prepared<S> {
    state: S,
    calls: u32,
    write: Write<S>,
}

/// Writes the input before each call, which is not timed.
type Write<S> = Option<fn(&mut S)>;

impl<S> Prepared<S> {
    /// Warms up both ways, and doubles the number of calls until a batch is long enough to time.
    fn new(mut state: S, write: Write<S>, plain: &mut impl FnMut(&mut S), rival: &mut impl FnMut(&mut S)) -> Self {
        time(&mut state, write, 2, rival);
        time(&mut state, write, 2, plain);
        let mut calls = 1;
        while time(&mut state, write, calls, plain) < SHORTEST_BATCH.as_secs_f64() {
            calls *= 2;
        }
        Self { state, calls, write }
    }

    fn round(&mut self, order: [Batch; 3], plain: &mut impl FnMut(&mut S), rival: &mut impl FnMut(&mut S)) -> Round {
        let mut round = Round::default();
        for batch in order {
            match batch {
                Batch::Plain => round.plain = self.seconds_per_call(plain),
                Batch::Rival => round.rival = self.seconds_per_call(rival),
                Batch::Control => round.control = self.seconds_per_call(plain),
            }
        }
        round
    }

    fn seconds_per_call(&mut self, call: &mut impl FnMut(&mut S)) -> f64 {
        time(&mut self.state, self.write, self.calls, call) / f64::from(self.calls)
    }
}

pub struct Duels {
    table: String,
    path: PathBuf,
    pub rank: usize,
    pub size: usize,
}

impl Duels {
    /// The results go to `NAME.csv`, in the folder that `BENCH_RESULTS` names.
    pub fn new(name: &str) -> Self {
        let mut rank = 0;
        let mut size = 0;
        // SAFETY: MPI is running on this thread, and each call writes one `int`.
        unsafe {
            api::MPI_Comm_rank(WORLD, &mut rank).unwrap();
            api::MPI_Comm_size(WORLD, &mut size).unwrap();
        }
        assert!(size > 1, "this needs two ranks or more: run it with scripts/bench");
        let folder = PathBuf::from(env::var_os("BENCH_RESULTS").expect("scripts/bench sets BENCH_RESULTS")).join(name);
        let path = folder.with_extension("csv");
        Self { table: HEADER.into(), path, rank: rank as usize, size: size as usize }
    }

    /// `prepare` makes the buffers, if the case is selected. Both ways use the same ones where they can.
    pub fn run<S>(
        &mut self,
        case: &str,
        bytes: usize,
        prepare: impl Fn() -> S,
        plain: impl FnMut(&mut S),
        rival: impl FnMut(&mut S),
    ) {
        self.run_after(case, bytes, prepare, None, plain, rival);
    }

    /// [`Self::run`], with the input written before each call.
    pub fn run_after<S>(
        &mut self,
        case: &str,
        bytes: usize,
        prepare: impl Fn() -> S,
        write: Write<S>,
        mut plain: impl FnMut(&mut S),
        mut rival: impl FnMut(&mut S),
    ) {
        if env::args().skip(1).any(|word| !word.starts_with('-') && !format!("{case}/{bytes}").contains(&word)) {
            return;
        }
        let mut prepared = Prepared::new(prepare(), write, &mut plain, &mut rival);
        let mut rounds = Vec::new();
        let start = Instant::now();
        while rounds.len() < FEWEST_ROUNDS || broadcast((start.elapsed() < TIME_FOR_A_CASE).into()) != 0 {
            rounds.extend(ORDERS.map(|order| prepared.round(order, &mut plain, &mut rival)));
        }
        let plain_us = estimate(&rounds, |round| round.plain * 1e6).median;
        let ratio = estimate(&rounds, |round| round.plain / round.rival);
        let control = estimate(&rounds, |round| round.plain / round.control);
        write!(self.table, "{case},{bytes},{plain_us:.3}").unwrap();
        for Estimate { median, low, high } in [ratio, control] {
            write!(self.table, ",{median:.3},{low:.3},{high:.3}").unwrap();
        }
        self.table.push('\n');
    }

    /// Prints and saves the table.
    pub fn finish(self) {
        if self.rank == 0 {
            println!(
                "{} ranks of {}. A ratio above 1 beats the plain call. See {}",
                self.size,
                cobre_mpi::library::loaded(),
                self.path.display()
            );
            for line in self.table.lines() {
                let (case, numbers) = line.split_once(',').unwrap();
                println!("{case:<26}{}", String::from_iter(numbers.split(',').map(|number| format!("{number:>13}"))));
            }
            fs::write(&self.path, &self.table).unwrap();
        }
    }
}

/// Returns rank 0's number on every rank.
fn broadcast(mut number: u64) -> u64 {
    // SAFETY: MPI is running on this thread, and the buffer is one `u64`.
    unsafe { api::MPI_Bcast((&raw mut number).cast(), 1, api::MPI_UINT64_T, 0, WORLD) }.unwrap();
    number
}

/// The seconds that the slowest rank takes for a batch of calls.
#[inline(never)]
fn time<S>(state: &mut S, write: Write<S>, calls: u32, call: &mut impl FnMut(&mut S)) -> f64 {
    // SAFETY: MPI is running on this thread.
    unsafe { api::MPI_Barrier(WORLD) }.unwrap();
    let start = Instant::now();
    let mut writing = Duration::ZERO;
    for _ in 0..calls {
        if let Some(write) = write {
            let start = Instant::now();
            write(state);
            writing += start.elapsed();
        }
        call(state);
    }
    let mut seconds = (start.elapsed() - writing).as_secs_f64();
    // SAFETY: MPI is running on this thread, and the buffer is one double.
    unsafe {
        api::MPI_Allreduce(api::MPI_IN_PLACE, (&raw mut seconds).cast(), 1, api::MPI_DOUBLE, api::MPI_MAX, WORLD)
    }
    .unwrap();
    seconds
}

/// A median, and the ends of its 95% confidence interval.
struct Estimate {
    median: f64,
    low: f64,
    high: f64,
}

fn estimate(rounds: &[Round], value: impl Fn(&Round) -> f64) -> Estimate {
    let mut values = Vec::from_iter(rounds.iter().map(value));
    values.sort_by(f64::total_cmp);
    let middle = values.len() / 2;
    let reach = (0.98 * (values.len() as f64).sqrt()).ceil() as usize;
    Estimate {
        median: values[middle],
        low: values[middle.saturating_sub(reach)],
        high: values[(middle + reach).min(values.len() - 1)],
    }
}
