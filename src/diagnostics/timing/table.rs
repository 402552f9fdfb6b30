//! The profile's table, from all the ranks' totals. All times are in nanoseconds.

use std::cmp::Reverse;
use std::fmt::Write;

use crate::base::map::Map;
use crate::base::{sort, wire};
use crate::diagnostics::wording::{bytes, ranks, time};

const SHARES_ON_A_LINE: usize = 16;
const HEADINGS: [&str; 11] =
    ["Operation", "Ranks", "Calls", "Bytes", "Least", "Mean", "Most", "Waiting", "Rest", "Usually last", "Site"];

pub(super) struct RankProfile {
    pub(super) rank: i32,
    /// From the end of initialising to the start of finalising.
    pub(super) elapsed: u64,
    /// The time in calls of the thread that has most.
    pub(super) in_mpi: u64,
    pub(super) rows: Vec<Row>,
}

wire::for_struct!(RankProfile { rank, elapsed, in_mpi, rows });

/// One rank's totals at one call site.
pub(super) struct Row {
    pub(super) name: String,
    pub(super) site: String,
    pub(super) calls: u64,
    pub(super) bytes: u64,
    pub(super) time: u64,
    pub(super) samples: Vec<Sample>,
}

wire::for_struct!(Row { name, site, calls, bytes, time, samples });

/// One rank's part in one collective.
#[derive(Clone, Copy)]
pub(super) struct Sample {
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

wire::for_struct!(Sample { comm, number, ranks, arrived, began, ended });

/// All ranks' totals at one call site.
#[derive(Default)]
struct SiteTotals<'a> {
    name: &'a str,
    place: &'a str,
    calls: u64,
    bytes: u64,
    /// The sum of `times`.
    time: u64,
    /// Each rank's time.
    times: Map<i32, u64>,
    /// The time of the collectives that all their ranks have in their samples.
    sampled: u64,
    /// How much of that went on waiting, by the rank that was waited for.
    waited_for: Map<i32, u64>,
}

pub(super) fn of(profiles: &[RankProfile]) -> String {
    let ranks_of = |some: &[RankProfile]| ranks(some.iter().map(|each| each.rank));
    let elapsed = profiles.iter().map(|profile| profile.elapsed).max().unwrap_or(0);
    let mut text = format!("profile of {}, over {}\nShare of time in MPI:", ranks_of(profiles), time(elapsed));
    let mut cells = Vec::new();
    for some in profiles.chunks(SHARES_ON_A_LINE) {
        let mut shares = String::new();
        for each in some {
            let _ = write!(shares, "{:>5}", percent(each.in_mpi, each.elapsed));
        }
        cells.push(format!("  {}", ranks_of(some)));
        cells.push(shares);
    }
    add_in_columns(&mut text, &cells, 2);

    let mut sites = add_up(profiles);
    sort::by_key(&mut sites, |site| Reverse(site.time));
    let mut cells = Vec::from_iter(HEADINGS.iter().map(|heading| String::from(*heading)));
    for site in &sites {
        cells.extend(site.cells());
    }
    add_in_columns(&mut text, &cells, HEADINGS.len());
    text
}

fn add_up(profiles: &[RankProfile]) -> Vec<SiteTotals<'_>> {
    let mut rows = Vec::new();
    // For each collective, when each rank came to it.
    let mut arrivals = Vec::new();
    for profile in profiles {
        for row in &profile.rows {
            rows.push((profile.rank, row));
            for sample in &row.samples {
                arrivals.push(((sample.comm, sample.number), sample.arrived, profile.rank));
            }
        }
    }
    sort::by_key(&mut arrivals, |arrival| *arrival);
    let mut sites = Vec::new();
    for rows in sort::into_groups(&mut rows, |&(_, row)| (&row.name, &row.site)) {
        let (_, first) = rows[0];
        let mut site = SiteTotals { name: &first.name, place: &first.site, ..SiteTotals::default() };
        for &(rank, row) in rows {
            site.calls += row.calls;
            site.bytes += row.bytes;
            site.time += row.time;
            *site.times.get_or_default(rank) += row.time;
            for sample in &row.samples {
                site.add_sample(sample, &arrivals);
            }
        }
        sites.push(site);
    }
    sites
}

impl SiteTotals<'_> {
    /// `arrivals` are ascending, and each is a collective, when a rank came to it, and that rank.
    fn add_sample(&mut self, sample: &Sample, arrivals: &[((u64, u64), u64, i32)]) {
        let own = (sample.comm, sample.number);
        let start = arrivals.partition_point(|(collective, ..)| *collective < own);
        let end = arrivals.partition_point(|(collective, ..)| *collective <= own);
        let arrivals = &arrivals[start..end];
        // A rank that comes after this one has left, as one may in a broadcast, was not waited for.
        let in_time = &arrivals[..arrivals.partition_point(|(_, arrived, _)| *arrived <= sample.ended)];
        if let Some((_, arrived, last)) = in_time.last().filter(|_| arrivals.len() == sample.ranks as usize) {
            self.sampled += sample.ended.saturating_sub(sample.began);
            *self.waited_for.get_or_default(*last) += arrived.saturating_sub(sample.began);
        }
    }

    fn cells(&self) -> [String; HEADINGS.len()] {
        let times = || self.times.values().copied();
        let mean = self.time / self.times.len() as u64;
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
            self.name.into(),
            self.times.len().to_string(),
            self.calls.to_string(),
            bytes(self.bytes),
            time(times().min().unwrap_or(0)),
            time(mean),
            time(times().max().unwrap_or(0)),
            waiting,
            rest,
            last,
            self.place.into(),
        ]
    }
}

#[inline(never)]
fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Adds a line for each row of `cells`. The first and the last column are text, and the others numbers.
fn add_in_columns(text: &mut String, cells: &[String], columns: usize) {
    let mut widths = vec![0; columns];
    for (position, cell) in cells.iter().enumerate() {
        widths[position % columns] = widths[position % columns].max(cell.len());
    }
    for (position, cell) in cells.iter().enumerate() {
        let width = widths[position % columns];
        let _ = match position % columns {
            0 => write!(text, "\n{cell:<width$}"),
            last if last == columns - 1 => write!(text, "  {cell}"),
            _ => write!(text, "  {cell:>width$}"),
        };
    }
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
