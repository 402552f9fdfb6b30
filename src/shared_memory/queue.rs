//! Nonblocking collectives, of which a rank may start any number without waiting.
//!
//! All ranks number them alike. A rank puts its data for number `n` into a slot, and stamps that with `n`. If some rank
//! has not yet finished the collective that may have used the slot before, the rank says so instead, and must get the
//! data to the others [as a message](Place::Message). Either way, starting leaves all that the others need.
//!
//! The stamps of a rank's last two slots are counters: up to which number it has finished all, and the last number that
//! it has sent as a message.

use std::collections::VecDeque;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, PoisonError};

use super::host::SharedHost;
use super::ring::{Host, Label, Slot};
use crate::base::copy::{self, Byte};

/// How many of a rank's slots are counters.
pub(super) const COUNTERS: usize = 2;

/// A collective that this rank has started and not finished.
pub(crate) struct Started(u64);

impl Started {
    #[inline]
    pub(crate) fn number(&self) -> u64 {
        self.0
    }
}

/// Where a rank has left its data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    Slot,
    Message,
}

/// Only [`Self::finish`] takes a lock. One after a stamp would wait for the stamp to reach the other cores.
pub(crate) struct Queue<H> {
    host: H,
    rank: usize,
    size: usize,
    /// The number that this rank has started last. The first is 1.
    started: AtomicU64,
    /// Every rank is known to have finished all up to this number.
    finished_by_all: AtomicU64,
    finished: Mutex<Finished>,
}

// SAFETY: only the host's direct reads are for one thread, and a queue makes none.
unsafe impl Sync for Queue<SharedHost> {}

/// What this rank has finished: all up to a number, and some later runs.
#[derive(Default)]
struct Finished {
    up_to: u64,
    /// They are in order, and no two touch. A program may leave one request unfinished for hours.
    later: VecDeque<RangeInclusive<u64>>,
}

impl Finished {
    #[inline]
    fn add(&mut self, number: u64) {
        let place = self.later.partition_point(|run| *run.start() < number);
        let mut last = number;
        if let Some(next) = self.later.get(place).filter(|next| *next.start() == number + 1) {
            last = *next.end();
            self.later.remove(place);
        }
        if number == self.up_to + 1 {
            self.up_to = last;
            return;
        }
        match self.later.range_mut(..place).next_back() {
            Some(previous) if *previous.end() + 1 == number => *previous = *previous.start()..=last,
            _ => self.later.insert(place, number..=last),
        }
    }
}

impl<H: Host> Queue<H> {
    const DATA_SLOTS: usize = H::SLOTS - COUNTERS;

    /// # Safety
    /// Each of the `size` ranks has one queue on the host's slots, and nothing else uses them.
    pub(crate) unsafe fn new(host: H, rank: usize, size: usize) -> Self {
        Self { host, rank, size, started: 0.into(), finished_by_all: 0.into(), finished: Mutex::default() }
    }

    #[inline]
    fn slot(rank: usize, number: u64) -> Slot {
        Slot { rank, index: number as usize % Self::DATA_SLOTS }
    }

    #[inline]
    fn count_of_finished(rank: usize) -> Slot {
        Slot { rank, index: Self::DATA_SLOTS }
    }

    #[inline]
    fn last_message(rank: usize) -> Slot {
        Slot { rank, index: Self::DATA_SLOTS + 1 }
    }

    /// # Safety
    /// It comes after every other call of this method, whichever thread has made that.
    #[inline]
    pub(crate) unsafe fn start(&self, label: Label, data: &[Byte]) -> (Started, Place) {
        let number = self.started.load(Relaxed) + 1;
        self.started.store(number, Relaxed);
        if !self.slot_is_free(number) {
            self.host.set_stamp(Self::last_message(self.rank), number, Release);
            return (Started(number), Place::Message);
        }
        let own = Self::slot(self.rank, number);
        // SAFETY: all ranks have finished with what the slot held, and none reads it again before it is stamped.
        copy::cached(data, unsafe { self.host.room(own, data.len()) });
        self.host.set_label(own, label);
        self.host.set_stamp(own, number, Release);
        self.host.after_stamping(Self::slot(self.rank, number + 1));
        (Started(number), Place::Slot)
    }

    /// If not, the next collective may go as a message. It is for the thread that will start that.
    #[inline]
    pub(crate) fn has_a_free_slot(&self) -> bool {
        self.slot_is_free(self.started.load(Relaxed) + 1)
    }

    #[inline]
    fn slot_is_free(&self, number: u64) -> bool {
        let before = number.saturating_sub(Self::DATA_SLOTS as u64);
        if self.finished_by_all.load(Relaxed) < before {
            let counts = (0..self.size).map(|rank| self.host.stamp(Self::count_of_finished(rank), Acquire));
            self.finished_by_all.store(counts.min().expect("there are ranks"), Relaxed);
        }
        self.finished_by_all.load(Relaxed) >= before
    }

    /// Whether a rank should wait for all to start this one, even if it needs nothing from them. Ranks that finish each
    /// collective before they start the next then always find a free slot.
    #[inline]
    pub(crate) fn is_for_all(&self, Started(number): &Started) -> bool {
        number.is_multiple_of(Self::DATA_SLOTS as u64 - 1)
    }

    /// `None` until that rank has started the collective too.
    #[inline]
    pub(crate) fn place_of(&self, rank: usize, Started(number): &Started) -> Option<Place> {
        // This is read first, so that a stamp which came before that message is seen.
        let last_message = self.host.stamp(Self::last_message(rank), Acquire);
        if self.host.stamp(Self::slot(rank, *number), Acquire) == *number {
            return Some(Place::Slot);
        }
        (last_message >= *number).then_some(Place::Message)
    }

    /// The label and the `len` bytes that a rank has left, if they are in a [slot](Place::Slot).
    #[inline]
    pub(crate) fn arrived<'a>(
        &'a self,
        rank: usize,
        Started(number): &'a Started,
        len: usize,
    ) -> Option<(Label, &'a [Byte])> {
        let slot = Self::slot(rank, *number);
        if self.host.stamp(slot, Acquire) != *number {
            return None;
        }
        // SAFETY: the slot is stamped, and is not filled again before this rank has finished the collective.
        Some((self.host.label(slot), unsafe { self.host.data(slot, len, 0..len) }))
    }

    #[inline]
    pub(crate) fn finish(&self, Started(number): Started) {
        let mut finished = self.finished.lock().unwrap_or_else(PoisonError::into_inner);
        finished.add(number);
        self.host.set_stamp(Self::count_of_finished(self.rank), finished.up_to, Release);
    }
}

impl<H> fmt::Debug for Queue<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("started", &self.started).finish_non_exhaustive()
    }
}

#[test]
fn numbers_finished_in_any_order_are_kept_as_runs() {
    let mut numbers = Vec::from_iter(1..=200);
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    let mut finished = Finished::default();
    for count in 1..=numbers.len() {
        finished.add(numbers[count - 1]);
        let has = |number: &u64| numbers[..count].contains(number);
        assert_eq!(finished.up_to, (1..).take_while(has).count() as u64);
        assert_eq!(finished.later.len(), (2..=200).filter(|number| has(number) && !has(&(number - 1))).count());
    }
}
