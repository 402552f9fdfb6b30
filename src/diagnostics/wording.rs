//! How reports write ranks, times and sizes.

use crate::base::map::Set;

/// A list is cut short after this many entries, so that a line does not grow with the job.
const LONGEST_LIST: usize = 6;

/// The runs of consecutive ranks, each as its first and its last. The ranks are ascending.
pub(super) fn runs(ranks: &[i32]) -> Vec<(i32, i32)> {
    let mut runs: Vec<(i32, i32)> = Vec::new();
    for &rank in ranks {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == rank => *last = rank,
            _ => runs.push((rank, rank)),
        }
    }
    runs
}

/// Such as "rank 2" or "ranks 0-3, 8".
pub(crate) fn ranks(ranks: impl IntoIterator<Item = i32>) -> String {
    set_of_ranks(&Set::from_iter(ranks))
}

#[inline(never)]
fn set_of_ranks(ranks: &Set<i32>) -> String {
    let ranks = Vec::from_iter(ranks.iter());
    if let [rank] = ranks[..] {
        return format!("rank {rank}");
    }
    let runs = runs(&ranks);
    let text = list(runs.len(), &|position| match runs[position] {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    });
    if runs.len() > LONGEST_LIST { format!("{} ranks ({text})", ranks.len()) } else { format!("ranks {text}") }
}

/// Such as "3, 5, 8". `entry` takes a position below `len`.
#[inline(never)]
pub(super) fn list(len: usize, entry: &dyn Fn(usize) -> String) -> String {
    let mut shown = Vec::from_iter((0..len.min(LONGEST_LIST)).map(entry));
    if len > LONGEST_LIST {
        shown.push("...".into());
    }
    shown.join(", ")
}

/// Such as "1 message" or "3 messages".
#[inline(never)]
pub(super) fn count_of(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn time(nanoseconds: u64) -> String {
    scaled(nanoseconds, &["ns", "us", "ms", "s"])
}

pub(super) fn bytes(bytes: u64) -> String {
    scaled(bytes, &["B", "kB", "MB", "GB", "TB"])
}

/// Three digits, in the largest of the units that fits. Each unit is a thousand times the one before.
#[inline(never)]
fn scaled(number: u64, units: &[&str]) -> String {
    let mut value = number as f64;
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = if unit == 0 || value >= 99.95 {
        0
    } else if value >= 9.995 {
        1
    } else {
        2
    };
    format!("{value:.decimals$} {}", units[unit])
}

#[test]
fn lists_of_ranks_are_short() {
    assert_eq!(ranks([4]), "rank 4");
    assert_eq!(ranks([8, 0, 1, 2, 3, 8]), "ranks 0-3, 8");
    assert_eq!(ranks((0..32).step_by(2)), "16 ranks (0, 2, 4, 6, 8, 10, ...)");
}

#[test]
fn numbers_have_three_digits() {
    let times = [0, 999, 1_000, 9_996, 999_600, 12_340_000, 7_200_000_000_000].map(time);
    assert_eq!(times, ["0 ns", "999 ns", "1.00 us", "10.0 us", "1.00 ms", "12.3 ms", "7200 s"]);
}
