//! Times one way of doing a thing against the plain MPI call, in turns within one job.
//!
//! A round times three equal batches of calls, in an order that changes: the plain call, its rival, and the plain call
//! again as a control. A batch takes as long as its slowest rank. Absolute times swing too much to mean anything, so
//! what criterion measures, and compares with its last run, is the rival's time as a share of the plain call's. The
//! table at the end gives the inverse.
//!
//! Criterion runs on rank 0, which tells the others how many rounds to play. MPI is used only through `api`, so any
//! crate may have initialised it.

use std::fmt::Write as _;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs};

use cobre_mpi::api::{self, MPI_COMM_WORLD as WORLD};
use criterion::measurement::{Measurement, ValueFormatter};
use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};

const SHORTEST_BATCH: Duration = Duration::from_micros(500);
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [2, 1, 0], [1, 2, 0], [0, 2, 1], [2, 0, 1], [1, 0, 2]];
const HEADER: &str = "case,bytes,plain_us,ratio,ratio_low,ratio_high,control,control_low,control_high\n";

/// The seconds for one call: plain, rival and control.
type Round = [f64; 3];

pub struct Duels {
    /// `None` except on rank 0.
    criterion: Option<Criterion<Ratio>>,
    table: String,
    path: PathBuf,
    pub rank: usize,
    pub size: usize,
}

impl Duels {
    /// The results go to `NAME` and `NAME.csv`, in the folder that `BENCH_RESULTS` names.
    pub fn new(name: &str) -> Self {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: here and below, MPI is running on this thread, and each buffer is as described.
        unsafe { api::MPI_Comm_rank(WORLD, &mut rank).and(api::MPI_Comm_size(WORLD, &mut size)) }.unwrap();
        assert!(size > 1, "this needs two ranks or more: run it with scripts/bench");
        let folder = PathBuf::from(env::var_os("BENCH_RESULTS").expect("scripts/bench sets BENCH_RESULTS")).join(name);
        let criterion = (rank == 0).then(|| {
            let quick =
                Criterion::default().with_measurement(Ratio).output_directory(&folder).sample_size(10).nresamples(2000);
            quick
                .warm_up_time(Duration::from_millis(100))
                .measurement_time(Duration::from_secs(1))
                .configure_from_args()
        });
        let path = folder.with_extension("csv");
        Self { criterion, table: HEADER.into(), path, rank: rank as usize, size: size as usize }
    }

    /// `prepare` makes the buffers, if the case is selected. Both ways use the same ones where they can.
    pub fn run<S>(
        &mut self,
        (case, bytes): (&str, usize),
        prepare: impl Fn() -> S,
        mut plain: impl FnMut(&mut S),
        mut rival: impl FnMut(&mut S),
    ) {
        let (mut ready, mut rounds) = (None, Vec::<Round>::new());
        let mut play = |turns: u64| {
            let (state, calls) = ready.get_or_insert_with(|| {
                let mut state = prepare();
                time(&mut state, 2, &mut rival);
                time(&mut state, 2, &mut plain);
                let is_long_enough = |calls: &u32| time(&mut state, *calls, &mut plain) >= SHORTEST_BATCH.as_secs_f64();
                let calls = (0..).map(|power| 1 << power).find(is_long_enough).unwrap();
                (state, calls)
            });
            let first = rounds.len();
            for order in ORDERS.iter().cycle().take(ORDERS.len() * turns as usize) {
                let mut round = [0.0; 3];
                for &way in order {
                    let batch =
                        if way == 1 { time(state, *calls, &mut rival) } else { time(state, *calls, &mut plain) };
                    round[way] = batch / f64::from(*calls);
                }
                rounds.push(round);
            }
            turns as f64 * median(&rounds[first..], |round| round[1] / round[0])[0]
        };
        let Some(criterion) = &mut self.criterion else {
            return std::iter::repeat_with(|| announce(0))
                .take_while(|turns| *turns > 0)
                .for_each(|turns| _ = play(turns));
        };
        let mut group = criterion.benchmark_group(case);
        group.sampling_mode(SamplingMode::Flat);
        group
            .bench_function(BenchmarkId::from_parameter(bytes), |each| each.iter_custom(|turns| play(announce(turns))));
        announce(0);
        if !rounds.is_empty() {
            write!(self.table, "{case},{bytes},{:.3}", median(&rounds, |round| round[0] * 1e6)[0]).unwrap();
            let ratios = [1, 2].map(|way| median(&rounds, |round| round[0] / round[way]));
            ratios.as_flattened().iter().for_each(|ratio| write!(self.table, ",{ratio:.3}").unwrap());
            self.table.push('\n');
        }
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
                println!("{case:<24}{}", String::from_iter(numbers.split(',').map(|number| format!("{number:>13}"))));
            }
            fs::write(&self.path, &self.table).unwrap();
        }
    }
}

/// Rank 0's number, on every rank.
fn announce(mut turns: u64) -> u64 {
    // SAFETY: see `Duels::new`.
    unsafe { api::MPI_Bcast((&raw mut turns).cast(), 1, api::MPI_UINT64_T, 0, WORLD) }.unwrap();
    turns
}

#[inline(never)]
fn time<S>(state: &mut S, calls: u32, call: &mut impl FnMut(&mut S)) -> f64 {
    // SAFETY: see `Duels::new`.
    unsafe { api::MPI_Barrier(WORLD) }.unwrap();
    let start = Instant::now();
    (0..calls).for_each(|_| call(state));
    let mut seconds = start.elapsed().as_secs_f64();
    // SAFETY: the same.
    unsafe {
        api::MPI_Allreduce(api::MPI_IN_PLACE, (&raw mut seconds).cast(), 1, api::MPI_DOUBLE, api::MPI_MAX, WORLD)
    }
    .unwrap();
    seconds
}

/// The median, and the ends of its 95% confidence interval.
fn median(rounds: &[Round], value: impl Fn(&Round) -> f64) -> [f64; 3] {
    let mut values = Vec::from_iter(rounds.iter().map(value));
    values.sort_by(f64::total_cmp);
    let (middle, reach) = (values.len() / 2, (0.98 * (values.len() as f64).sqrt()).ceil() as usize);
    [middle, middle.saturating_sub(reach), (middle + reach).min(values.len() - 1)].map(|index| values[index])
}

/// A measurement that only `iter_custom` can give.
struct Ratio;

impl Measurement for Ratio {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        unreachable!("a ratio comes from `iter_custom`")
    }

    fn add(&self, one: &f64, other: &f64) -> f64 {
        one + other
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for Ratio {
    fn scale_values(&self, _: f64, _: &mut [f64]) -> &'static str {
        "× plain"
    }

    fn scale_throughputs(&self, _: f64, _: &Throughput, _: &mut [f64]) -> &'static str {
        unreachable!("no case has a throughput")
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        "ratio"
    }
}
