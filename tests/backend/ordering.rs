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
        self.word.with(|word| unsafe { *word })
    }

    fn set_word(&self, _: usize, new: u64) {
        self.word.with_mut(|word| unsafe { *word = new });
    }
}

/// Two ranks play until they have reused a slot.
fn explore<S: slots::Slot + Default + 'static>(first_round: u64) {
    let mut model = loom::model::Builder::new();
    // Ranks also switch whenever one waits. `LOOM_MAX_PREEMPTIONS` searches deeper, at four times the cost a step.
    model.preemption_bound.get_or_insert(2);
    model.check(move || {
        let slots = Arc::new(<[[S; slots::TURNS]; 2]>::default());
        slots.as_flattened().iter().for_each(|slot| slot.set_stamp((first_round - 1) << u16::BITS, Relaxed));
        let play = move |rank: usize, slots: &[[S; slots::TURNS]]| {
            for round in first_round..=first_round + slots::TURNS as u64 {
                let mut words = [round + rank as u64];
                slots::Turn { rank, round, label: 5 }
                    .take(slots, &mut words, |a, b| 10 * a + b, thread::yield_now)
                    .unwrap();
                assert_eq!(words, [11 * round + 1]);
            }
        };
        let theirs = Arc::clone(&slots);
        let peer = thread::spawn(move || play(1, &*theirs));
        play(0, &*slots);
        peer.join().unwrap();
    });
}

#[test]
fn no_round_races_with_another() {
    explore::<Slot<false, false>>(1);
}

#[test]
fn nor_where_the_stamp_wraps() {
    explore::<Slot<false, false>>((1 << 48) - 2);
}

#[test]
#[should_panic = "Causality violation"]
fn relaxed_loads_would() {
    explore::<Slot<true, false>>(1);
}

#[test]
#[should_panic = "Causality violation"]
fn relaxed_stores_would() {
    explore::<Slot<false, true>>(1);
}
