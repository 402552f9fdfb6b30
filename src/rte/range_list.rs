//! Lists of numbers like `0-3,8`, which name processors or ranks.

use std::ops::RangeInclusive;

/// The ranges in `list`. `None` if the list is malformed, or has a number that is not less than `limit`.
#[inline]
pub(super) fn parse(list: &str, limit: u32) -> Option<Vec<RangeInclusive<u32>>> {
    let mut ranges = Vec::new();
    for entry in list.split(',') {
        let (first, last) = entry.split_once('-').unwrap_or((entry, entry));
        let first = first.trim().parse().ok()?;
        let last = last.trim().parse().ok()?;
        if first > last || last >= limit {
            return None;
        }
        ranges.push(first..=last);
    }
    Some(ranges)
}
