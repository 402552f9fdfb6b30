//! The shared route's memory ordering, under loom's schedules and reorderings.

use std::sync::atomic::Ordering::{self, Relaxed};

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::AtomicU64;
use loom::thread;

#[path = "../../src/backend/ferrompi/slots.rs"]
mod slots;

/// The word is no atomic here, so loom also reports any read and write that the stamps leave unordered.
#[derive(Default)]
struct Slot<const RELAXES_LOADS: bool, const RELAXES_STORES: bool> {
    stamp: AtomicU64,
    word: UnsafeCell<u64>,
}

impl<const RELAXES_LOADS: bool, const RELAXES_STORES: bool> slots::Slot for Slot<RELAXES_LOADS, RELAXES_STORES> {
    fn stamp(&self, order: Ordering) -> u64 {
        self.stamp.load(if RELAXES_LOADS { Relaxed } else { order })
    }

    fn set_stamp(&self, stamp: u64, order: Ordering) {
        self.stamp.store(stamp, if RELAXES_STORES { Relaxed } else { order });
    }

    fn word(&self, _: usize) -> u64 {
        // SAFETY: loom panics before the read if it could race with a write.
        self.word.with(|word| unsafe { *word })
    }

    fn set_word(&self, _: usize, new: u64) {
        // SAFETY: loom panics before the write if it could race with another access.
        self.word.with_mut(|word| unsafe { *word = new });
    }
}

/// Two ranks run rounds until they have reused a slot.
fn explore<S: slots::Slot + Default + 'static>(first_round: u64) {
    let mut model = loom::model::Builder::new();
    // Ranks also switch whenever one waits. `LOOM_MAX_PREEMPTIONS` searches deeper, at four times the cost a step.
    model.preemption_bound.get_or_insert(2);
    model.check(move || {
        let slots = Arc::new(<[[S; slots::SLOTS_PER_RANK]; 2]>::default());
        for slot in slots.as_flattened() {
            slot.set_stamp((first_round - 1) << u16::BITS, Relaxed);
        }
        let run_rank = move |rank: usize, slots: &[[S; slots::SLOTS_PER_RANK]]| {
            for round in first_round..=first_round + slots::SLOTS_PER_RANK as u64 {
                let mut words = [round + rank as u64];
                slots::Round { rank, number: round, label: 5 }
                    .run(slots, &mut words, |a, b| 10 * a + b, thread::yield_now)
                    .unwrap_or_else(|other| panic!("rank {} has label {}", other.rank, other.label));
                assert_eq!(words, [11 * round + 1]);
            }
        };
        let theirs = Arc::clone(&slots);
        let peer = thread::spawn(move || run_rank(1, &*theirs));
        run_rank(0, &*slots);
        peer.join().unwrap();
    });
}

#[test]
fn no_round_races_with_another() {
    explore::<Slot<false, false>>(1);
}

#[test]
fn no_round_races_where_the_stamp_wraps() {
    explore::<Slot<false, false>>((1 << 48) - 2);
}

#[test]
#[should_panic = "Causality violation"]
fn relaxed_loads_would_race() {
    explore::<Slot<true, false>>(1);
}

#[test]
#[should_panic = "Causality violation"]
fn relaxed_stores_would_race() {
    explore::<Slot<false, true>>(1);
}
