//! The ordering of the ring's atomics, under loom's schedules and reorderings. Those include all that AArch64 allows
//! for acquire and release.

use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{self, Relaxed};

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::AtomicU64;
use loom::thread;

use super::{LABEL, mix, mixing, to_bytes, to_numbers};
use crate::base::copy::Byte;
use crate::shared_memory::ring::{Host, Label, Slot};
use crate::shared_memory::{Buffers, Channel, Member, Place, Queue, Receivers};

/// Few and short slots keep the search small.
const SLOTS: usize = 4;
const CHUNK: usize = 1;
/// The leader's time of a call needs more room than a piece does.
const ROOM: usize = 8;

/// The label and the data are no atomics here, so loom reports any read and write that the stamps leave unordered.
struct Cells {
    stamp: AtomicU64,
    label: UnsafeCell<Label>,
    data: UnsafeCell<[Byte; ROOM]>,
}

/// A fault to put in, to show that loom would find it.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    RelaxedLoads,
    RelaxedStores,
    /// Slots are used again before all ranks are known to have read them.
    HalfTheSlots,
}

#[derive(Clone)]
struct Checked {
    slots: Arc<Vec<Cells>>,
    /// A bit for each collective of a queue. It is not loom's, so it adds no schedules.
    sent_as_message: std::sync::Arc<AtomicU8>,
    fault: Fault,
}

impl Checked {
    fn cells(&self, slot: Slot) -> &Cells {
        let index = if self.fault == Fault::HalfTheSlots { slot.index % (SLOTS / 2) } else { slot.index };
        &self.slots[slot.rank * SLOTS + index]
    }
}

impl Host for Checked {
    const SLOTS: usize = SLOTS;
    const SHORT_DATA: usize = 0;
    /// With this, three ranks already pass stamps on and share out a reduction.
    const RADIX: usize = 2;

    fn chunk(&self) -> usize {
        CHUNK
    }

    fn stamp(&self, slot: Slot, order: Ordering) -> u64 {
        self.cells(slot).stamp.load(if self.fault == Fault::RelaxedLoads { Relaxed } else { order })
    }

    fn set_stamp(&self, slot: Slot, stamp: u64, order: Ordering) {
        self.cells(slot).stamp.store(stamp, if self.fault == Fault::RelaxedStores { Relaxed } else { order });
    }

    fn label(&self, slot: Slot) -> Label {
        // SAFETY: loom panics before an access that could race with another. The same holds below.
        self.cells(slot).label.with(|label| unsafe { *label })
    }

    fn set_label(&self, slot: Slot, new: Label) {
        // SAFETY: as above.
        self.cells(slot).label.with_mut(|label| unsafe { *label = new });
    }

    unsafe fn data(&self, slot: Slot, _: usize, part: Range<usize>) -> &[Byte] {
        // SAFETY: as above.
        &self.cells(slot).data.with(|data| unsafe { &*data })[part]
    }

    unsafe fn room(&self, slot: Slot, len: usize) -> &mut [Byte] {
        assert!(len <= ROOM);
        // SAFETY: as above.
        self.cells(slot).data.with_mut(|data| unsafe { slice::from_raw_parts_mut(data.cast(), len) })
    }

    fn read_directly(&self, _: usize, _: usize, _: &mut [Byte]) -> bool {
        false
    }

    fn pause(&self, polls: u32) {
        // Otherwise loom would try for ever to let two waiting ranks take turns, and never the third.
        if polls > 2 {
            loom::skip_branch();
        }
        thread::yield_now();
    }
}

fn explore(size: usize, fault: Fault, body: fn(usize, &mut Member<Checked>)) {
    // SAFETY: the slots are new, and each rank has one thread.
    explore_hosts(size, fault, move |rank, host| body(rank, &mut unsafe { Member::new(host, rank, size) }));
}

fn explore_hosts(size: usize, fault: Fault, run_rank: impl Fn(usize, Checked) + Copy + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    // Ranks also switch whenever one waits. `LOOM_MAX_PREEMPTIONS` searches deeper, at four times the cost a step.
    model.preemption_bound.get_or_insert(if size == 2 { 2 } else { 1 });
    if size > 2 {
        // With two ranks waiting at once the schedules have no end in sight. loom looks at the limit at each
        // checkpoint.
        model.checkpoint_interval = 1000;
        model.max_permutations.get_or_insert(3000);
    }
    model.check(move || {
        let empty = || Cells {
            stamp: AtomicU64::new(0),
            label: UnsafeCell::new([0; 3]),
            data: UnsafeCell::new([Byte::new(0); ROOM]),
        };
        let slots = Arc::new(Vec::from_iter((0..size * SLOTS).map(|_| empty())));
        let host = Checked { slots, sent_as_message: Default::default(), fault };
        let peers = Vec::from_iter((1..size).map(|rank| {
            let host = host.clone();
            thread::spawn(move || run_rank(rank, host))
        }));
        run_rank(0, host);
        for peer in peers {
            peer.join().unwrap();
        }
    });
}

/// Goes on until a slot has been used again.
fn allreduce_in_pieces(rank: usize, member: &mut Member<Checked>) {
    let value = |rank: usize, index: usize| (10 * rank + index) as u8;
    let mut data = to_bytes(&Vec::from_iter((0..=SLOTS).map(|index| value(rank, index))));
    member.reduce(LABEL, Buffers::InPlace(&mut data), Receivers::All, &mixing(1)).unwrap();
    assert_eq!(to_numbers(&data), Vec::from_iter((0..=SLOTS).map(|index| mix(value(0, index), value(1, index)))));
}

/// The root runs as far ahead as it may.
fn short_broadcasts(rank: usize, member: &mut Member<Checked>) {
    for number in 1..=2 * SLOTS as u8 - 1 {
        let mut data = to_bytes(&[if rank == 0 { number } else { 0 }]);
        member.broadcast(LABEL, 0, &mut data).unwrap();
        assert_eq!(to_numbers(&data), [number]);
    }
}

#[test]
fn no_round_races_with_another() {
    explore(2, Fault::None, allreduce_in_pieces);
}

#[test]
fn a_root_that_does_not_wait_overwrites_nothing_unread() {
    explore(2, Fault::None, short_broadcasts);
}

#[test]
fn stamps_that_are_passed_on_order_the_data_too() {
    explore(3, Fault::None, |rank, member| {
        let mut data = to_bytes(&[rank as u8 + 1]);
        member.reduce(LABEL, Buffers::InPlace(&mut data), Receivers::All, &mixing(1)).unwrap();
        assert_eq!(to_numbers(&data), [mix(mix(1, 2), 3)]);
    });
}

/// The first rank runs as far ahead as it may, and the other waits for each rank without passing stamps on.
#[test]
fn a_rank_that_waits_for_each_finds_all_their_data() {
    explore(2, Fault::None, |rank, member| {
        for number in 1..=SLOTS as u8 + 1 {
            let mut data = to_bytes(&[number + rank as u8]);
            member.scan(LABEL, Buffers::InPlace(&mut data), false, &mixing(1)).unwrap();
            assert_eq!(to_numbers(&data), [if rank == 0 { number } else { mix(number, number + 1) }]);
        }
    });
}

/// This is how senders learn that their own buffers have been read.
#[test]
fn a_signal_reaches_all_also_through_a_third_rank() {
    explore(3, Fault::None, |rank, member| assert!(member.ring.any(LABEL, rank == 1).unwrap()));
}

/// Goes on until each slot has been used again. Only one rank reads, so only its stamps hold the other back.
fn rounds_of_a_channel(rank: usize, host: Checked) {
    // SAFETY: the slots are new, and the two ranks are each other's partners.
    let mut channel = unsafe { Channel::new(host, rank, vec![1 - rank]) };
    for number in 1..=4 {
        channel.fill(1, 0, &to_bytes(&[number]));
        channel.start([number.into(); 3]);
        channel.wait();
        if rank == 1 {
            assert_eq!(
                (to_numbers(channel.arrived(0, 1, 0..1)), channel.label_of(0)),
                (vec![number], [number.into(); 3])
            );
        }
    }
}

#[test]
fn no_round_of_a_channel_races_with_another() {
    explore_hosts(2, Fault::None, rounds_of_a_channel);
}

/// Rank 0 finishes each collective at once, and goes on until a slot could have been used again. Rank 1 reads.
fn collectives_in_a_queue(rank: usize, host: Checked) {
    // SAFETY: the slots are new.
    let queue = unsafe { Queue::new(host.clone(), rank, 2) };
    for number in 1..=4 {
        // SAFETY: only this thread has the queue.
        let (started, place) = unsafe { queue.start([number.into(); 3], &to_bytes(&[number])) };
        if place == Place::Message && rank == 0 {
            host.sent_as_message.fetch_or(1 << number, Relaxed);
        }
        let mut polls = 0;
        while rank == 1 && queue.place_of(0, &started).is_none() {
            polls += 1;
            host.pause(polls);
        }
        if rank == 1 && queue.place_of(0, &started) == Some(Place::Slot) {
            let (label, data) = queue.arrived(0, &started, 1).unwrap();
            assert_eq!((to_numbers(data), label), (vec![number], [number.into(); 3]));
        } else if rank == 1 {
            assert!(host.sent_as_message.load(Relaxed) & 1 << number != 0, "it would wait for a message in vain");
        }
        queue.finish(started);
    }
}

#[test]
fn a_queue_overwrites_nothing_unread_and_tells_each_place_rightly() {
    explore_hosts(2, Fault::None, collectives_in_a_queue);
}

#[test]
#[should_panic = "Causality violation"]
fn relaxed_stores_would_race_in_a_channel() {
    explore_hosts(2, Fault::RelaxedStores, rounds_of_a_channel);
}

#[test]
#[should_panic = "Causality violation"]
fn relaxed_loads_would_race() {
    explore(2, Fault::RelaxedLoads, allreduce_in_pieces);
}

#[test]
#[should_panic = "Causality violation"]
fn relaxed_stores_would_race() {
    explore(2, Fault::RelaxedStores, allreduce_in_pieces);
}

#[test]
#[should_panic = "Causality violation"]
fn fewer_slots_would_be_overwritten() {
    explore(2, Fault::HalfTheSlots, short_broadcasts);
}
