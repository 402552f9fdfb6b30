//! The profile's table, from all the ranks' totals. All times are in nanoseconds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use nanoserde::{DeBin, SerBin};

use crate::diagnostics::wording::{bytes, ranks, time};

const SHARES_ON_A_LINE: usize = 16;
const HEADINGS: [&str; 11] =
    ["Operation", "Ranks", "Calls", "Bytes", "Least", "Mean", "Most", "Waiting", "Rest", "Usually last", "Site"];

#[derive(SerBin, DeBin)]
pub struct RankProfile {
    pub(super) rank: i32,
    /// From the end of initialising to the start of finalising.
    pub(super) elapsed: u64,
    /// The time in calls of the thread that has most.
    pub(super) in_mpi: u64,
    pub(super) rows: Vec<Row>,
}

/// One rank's totals at one call site.
#[derive(SerBin, DeBin)]
pub struct Row {
    pub(super) name: String,
    pub(super) site: String,
    pub(super) calls: u64,
    pub(super) bytes: u64,
    pub(super) time: u64,
    pub(super) samples: Vec<Sample>,
}

/// One rank's part in one collective.
#[derive(Clone, Copy, SerBin, DeBin)]
pub struct Sample {
    pub(super) comm: u64,
    pub(super) number: u64,
    /// How many ranks the collective has.
    pub(super) ranks: u32,
    /// When the rank began the collective.
    pub(super) arrived: u64,
    /// When it began the call that completed it. That is later than `arrived` if the collective is nonblocking.
    pub(super) began: u64,
    pub(super) ended: u64,
}

/// All ranks' totals at one call site.
#[derive(Default)]
struct Site {
    calls: u64,
    bytes: u64,
    /// Each rank's time.
    times: BTreeMap<i32, u64>,
    /// The time of the collectives that all their ranks have in their samples.
    sampled: u64,
    /// How much of that went on waiting, by the rank that was waited for.
    waited_for: BTreeMap<i32, u64>,
}

pub(super) fn of(profiles: &[RankProfile]) -> String {
    let elapsed = profiles.iter().map(|profile| profile.elapsed).max().unwrap_or(0);
    let mut lines =
        vec![format!("profile of {}, over {}", ranks(profiles.iter().map(|each| each.rank)), time(elapsed))];
    lines.push("Share of time in MPI:".into());
    let shares = profiles.chunks(SHARES_ON_A_LINE).map(|some| {
        let share = |each: &RankProfile| percent(each.in_mpi, each.elapsed);
        let shares = String::from_iter(some.iter().map(|each| format!("{:>5}", share(each))));
        [format!("  {}", ranks(some.iter().map(|each| each.rank))), shares]
    });
    lines.extend(in_columns(&Vec::from_iter(shares)));

    let mut sites = Vec::from_iter(add_up(profiles));
    sites.sort_by_key(|(_, site)| Reverse(site.times.values().sum::<u64>()));
    let rows = sites.iter().map(|((name, place), site)| site.cells(name, place));
    lines.extend(in_columns(&Vec::from_iter([HEADINGS.map(String::from)].into_iter().chain(rows))));
    lines.join("\n")
}

/// The sites, by their operation and their place.
fn add_up(profiles: &[RankProfile]) -> BTreeMap<(&str, &str), Site> {
    let rows = profiles.iter().flat_map(|profile| profile.rows.iter().map(|row| (profile.rank, row)));
    // For each collective, when each rank came to it.
    let mut arrivals = HashMap::<(u64, u64), Vec<(u64, i32)>>::new();
    for (rank, row) in rows.clone() {
        for sample in &row.samples {
            arrivals.entry((sample.comm, sample.number)).or_default().push((sample.arrived, rank));
        }
    }
    arrivals.values_mut().for_each(|arrivals| arrivals.sort_unstable());
    let mut sites = BTreeMap::<_, Site>::new();
    for (rank, row) in rows {
        let site = sites.entry((row.name.as_str(), row.site.as_str())).or_default();
        site.calls += row.calls;
        site.bytes += row.bytes;
        *site.times.entry(rank).or_default() += row.time;
        for sample in &row.samples {
            let arrivals = &arrivals[&(sample.comm, sample.number)];
            // A rank that comes after this one has left, as one may in a broadcast, was not waited for.
            let in_time = &arrivals[..arrivals.partition_point(|(arrived, _)| *arrived <= sample.ended)];
            if let Some((arrived, last)) = in_time.last().filter(|_| arrivals.len() == sample.ranks as usize) {
                site.sampled += sample.ended.saturating_sub(sample.began);
                *site.waited_for.entry(*last).or_default() += arrived.saturating_sub(sample.began);
            }
        }
    }
    sites
}

impl Site {
    fn cells(&self, name: &str, place: &str) -> [String; HEADINGS.len()] {
        let times = || self.times.values().copied();
        let mean = times().sum::<u64>() / self.times.len() as u64;
        let waited: u64 = self.waited_for.values().sum();
        let [waiting, rest, last] = match self.waited_for.iter().max_by_key(|(_, time)| **time) {
            Some((rank, for_it)) => {
                let waiting = (mean as f64 * waited as f64 / self.sampled.max(1) as f64) as u64;
                let last =
                    if waited == 0 { "none".into() } else { format!("rank {rank} ({})", percent(*for_it, waited)) };
                [time(waiting), time(mean.saturating_sub(waiting)), last]
            }
            None => Default::default(),
        };
        [
            name.into(),
            self.times.len().to_string(),
            self.calls.to_string(),
            bytes(self.bytes),
            time(times().min().unwrap_or(0)),
            time(mean),
            time(times().max().unwrap_or(0)),
            waiting,
            rest,
            last,
            place.into(),
        ]
    }
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// The first and the last column are text, and the others numbers.
fn in_columns<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let widths = Vec::from_iter((0..N).map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0)));
    let line_of = |row: &[String; N]| {
        let mut line = format!("{:<1$}", row[0], widths[0]);
        for column in 1..N - 1 {
            line += &format!("  {:>1$}", row[column], widths[column]);
        }
        format!("{line}  {}", row[N - 1])
    };
    rows.iter().map(line_of).collect()
}

#[test]
fn waiting_is_the_time_until_the_last_rank_comes() {
    // Rank 1 comes 900 ns after rank 0, and both leave 100 ns later. Rank 1 has no record of the second collective.
    let sample = |number, arrived| Sample { comm: 0, number, ranks: 2, arrived, began: arrived, ended: 1_000 };
    let profile = |rank, time, samples| {
        let row = Row { name: "barrier".into(), site: "a.rs:1".into(), calls: 2, bytes: 0, time, samples };
        RankProfile { rank, elapsed: 4_000, in_mpi: time, rows: vec![row] }
    };
    let table = of(&[profile(0, 2_000, vec![sample(0, 0), sample(1, 500)]), profile(1, 200, vec![sample(0, 900)])]);
    let words = Vec::from_iter(table.split_whitespace()).join(" ");
    assert!(words.contains("ranks 0-1 50% 5% Operation"), "{table}");
    assert!(words.ends_with("barrier 2 4 0 B 200 ns 1.10 us 2.00 us 900 ns 200 ns rank 1 (100%) a.rs:1"), "{table}");
}

#[test]
fn a_rank_that_nobody_waits_for_is_not_blamed() {
    // Rank 1 waits for the root of a broadcast, rank 0. Both have left when rank 2 comes.
    let profile = |rank, arrived, ended| {
        let samples = vec![Sample { comm: 0, number: 0, ranks: 3, arrived, began: arrived, ended }];
        let row = Row { name: "broadcast".into(), site: "a.rs:1".into(), calls: 1, bytes: 0, time: 1, samples };
        RankProfile { rank, elapsed: 1_000, in_mpi: 1, rows: vec![row] }
    };
    let table = of(&[profile(0, 100, 110), profile(1, 0, 120), profile(2, 200, 210)]);
    assert!(table.contains("rank 0 (100%)"), "{table}");
}
