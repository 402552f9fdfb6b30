//! One stable sort for all that is not in a hurry.
//!
//! The standard sorts are compiled anew for each type and each comparison, which takes 4 to 8 kB of machine code each
//! time. This one sorts positions, and so is compiled once.

use std::cmp::Ordering;

pub(crate) fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    let mut targets = targets(items.len(), &|one, other| key(&items[one]).cmp(&key(&items[other])));
    for position in 0..items.len() {
        while targets[position] != position {
            let target = targets[position];
            items.swap(position, target);
            targets.swap(position, target);
        }
    }
}

/// Sorts the items, and gives each run of them that has one key.
pub(crate) fn into_groups<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) -> impl Iterator<Item = &[T]> {
    by_key(items, &key);
    items.chunk_by(move |one, other| key(one).cmp(&key(other)).is_eq())
}

/// For each position, the one that its item has once all are sorted.
#[inline(never)]
fn targets(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sorted = Vec::from_iter(0..len);
    sorted.sort_unstable_by(|one, other| compare(*one, *other).then(one.cmp(other)));
    let mut targets = vec![0; len];
    for (target, position) in sorted.into_iter().enumerate() {
        targets[position] = target;
    }
    targets
}

#[test]
fn the_order_is_that_of_the_standard_stable_sort() {
    let mut random = fastrand::Rng::with_seed(1);
    for len in 0..200 {
        let mut items = Vec::from_iter((0..len).map(|position| (random.u8(..10), position)));
        let mut expected = items.clone();
        expected.sort_by_key(|(key, _)| *key);
        assert!(into_groups(&mut items, |(key, _)| *key).eq(expected.chunk_by(|one, other| one.0 == other.0)));
    }
}
