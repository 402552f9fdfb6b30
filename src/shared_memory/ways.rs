//! Choosing among the ways to make a long call, which all give the same bits.
//!
//! Which is fastest depends on the machine's caches, on where the ranks run, and on the library. So the ranks time the
//! program's own calls, a few in each way, and then keep to the fastest until the next trial. All ranks keep the same
//! records, because they count only calls that all have agreed on, and take the leader's times.

use std::time::Instant;

use super::reducing::Receivers;
use super::ring::{Awaited, Disagreement, Host, Label};
use super::words::{self, WORD};
use super::{LEADER, Member};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Way {
    /// Each receiver takes all that it needs from the ring.
    Ring,
    /// Each rank combines a share of a reduction, and passes that on through the ring.
    InShares,
    /// Each receiver reads its senders' own buffers.
    Direct,
    /// The library's call.
    Library,
}

/// A way's best time counts, since its first call finds nothing in the caches.
const CALLS_OF_A_WAY: u32 = 3;
/// A way that takes this many times as long as the fastest gets no further call in the trial.
const HOPELESS: f64 = 4.0;
/// The calls between two trials double from the first of these to the second.
const SHORTEST_REST: u32 = 32;
const LONGEST_REST: u32 = 1024;

/// Calls that are alike enough to have the same fastest way.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Class {
    ways: &'static [Way],
    /// Only the caller knows what it means.
    collective: u8,
    /// How many bits the number of bytes has.
    pub(super) magnitude: u8,
}

impl Class {
    /// That of a call that moves data.
    pub(super) fn of_exchange(collective: u8, magnitude: u8) -> Self {
        Self { ways: &[Way::Ring, Way::Direct, Way::Library], collective, magnitude }
    }

    /// The library has no part in a reduction, because which of two NaNs it keeps is its own choice.
    pub(super) fn of_reduction(receivers: Receivers, bytes: usize) -> Self {
        let collective = u8::from(receivers == Receivers::All);
        Self { ways: &[Way::Ring, Way::InShares], collective, magnitude: magnitude(bytes) }
    }
}

#[inline]
pub(super) fn magnitude(bytes: usize) -> u8 {
    (usize::BITS - bytes.leading_zeros()) as u8
}

/// One call, from when its way is chosen.
pub(crate) struct Attempt {
    pub(crate) way: Way,
    class: Class,
    bytes: usize,
    /// In a trial.
    start: Option<Instant>,
}

/// What is known about a class. The ways are named by their places in it.
#[derive(Clone, Copy)]
struct Record {
    class: Class,
    fastest: usize,
    /// How many calls are left before the next trial, and how many there will be after it.
    rest: u32,
    next_rest: u32,
    /// A trial begins with the way that has been fastest.
    first_tried: usize,
    ways_tried: usize,
    calls_of_this_way: u32,
    /// The least of this trial, in seconds for a byte.
    best_time: f64,
}

impl Record {
    fn new(class: Class) -> Self {
        Self {
            class,
            fastest: 0,
            rest: 0,
            next_rest: SHORTEST_REST,
            first_tried: 0,
            ways_tried: 0,
            calls_of_this_way: 0,
            best_time: f64::INFINITY,
        }
    }

    fn next_way(&self) -> usize {
        if self.rest > 0 { self.fastest } else { (self.first_tried + self.ways_tried) % self.class.ways.len() }
    }

    fn add_time(&mut self, time: f64) {
        if time < self.best_time {
            self.fastest = self.next_way();
            self.best_time = time;
        }
        self.calls_of_this_way += 1;
        let is_hopeless = self.calls_of_this_way > 1 && time > HOPELESS * self.best_time;
        if self.calls_of_this_way == CALLS_OF_A_WAY || is_hopeless {
            self.calls_of_this_way = 0;
            self.ways_tried += 1;
        }
        if self.ways_tried == self.class.ways.len() {
            *self = Self {
                fastest: self.fastest,
                first_tried: self.fastest,
                rest: self.next_rest,
                next_rest: LONGEST_REST.min(2 * self.next_rest),
                ..Self::new(self.class)
            };
        }
    }
}

/// A program has few classes.
#[derive(Default)]
pub(super) struct Trials(Vec<Record>);

impl Trials {
    fn find(&self, class: Class) -> Option<usize> {
        self.0.iter().position(|record| record.class == class)
    }

    fn record_mut(&mut self, class: Class) -> &mut Record {
        let index = self.find(class).unwrap_or(self.0.len());
        if index == self.0.len() {
            self.0.push(Record::new(class));
        }
        &mut self.0[index]
    }
}

impl<H: Host> Member<H> {
    /// Chooses the way for a call of the class. `bytes` is this rank's measure of the work, which only scales its time.
    pub(crate) fn attempt(&mut self, label: Label, class: Class, bytes: usize) -> Result<Attempt, Disagreement> {
        let record = self.trials.find(class).map_or(Record::new(class), |index| self.trials.0[index]);
        let mut start = None;
        if record.rest == 0 {
            self.barrier(label)?;
            start = Some(Instant::now());
        }
        Ok(Attempt { way: class.ways[record.next_way()], class, bytes, start })
    }

    /// Ends a call on which all the ranks have agreed.
    pub(crate) fn conclude(&mut self, label: Label, attempt: Attempt) -> Result<(), Disagreement> {
        let Some(start) = attempt.start else {
            self.trials.record_mut(attempt.class).rest -= 1;
            return Ok(());
        };
        self.barrier(label)?;
        let own_time = start.elapsed().as_secs_f64() / attempt.bytes.max(1) as f64;
        words::put(self.ring.room(WORD), 0, own_time.to_bits());
        self.ring.exchange(label, Awaited::One(LEADER))?;
        // SAFETY: the leader has done the same.
        let time = f64::from_bits(unsafe { words::get(self.ring.arrived(LEADER, WORD, 0..WORD), 0) });
        self.trials.record_mut(attempt.class).add_time(time);
        Ok(())
    }
}

#[test]
fn the_fastest_way_gets_nearly_all_calls_also_after_the_machine_has_changed() {
    let mut record = Record::new(Class::of_exchange(0, 20));
    for times in [[2.0, 1.0, 1.5], [1.0, 3.0, 50.0], [1.2, 1.1, 1.0]] {
        let mut total = 0.0;
        // The calls until the next trial are left out.
        for call in 0..5 * LONGEST_REST {
            let time = times[record.next_way()];
            if record.rest > 0 {
                record.rest -= 1;
            } else {
                record.add_time(time);
            }
            total += if call < LONGEST_REST { 0.0 } else { time };
        }
        let loss_in_trials = times.iter().sum::<f64>() * f64::from(CALLS_OF_A_WAY) * 5.0;
        assert!(total <= f64::from(4 * LONGEST_REST) + loss_in_trials, "{total} for {times:?}");
        assert_eq!(times[record.fastest], 1.0);
    }
}
