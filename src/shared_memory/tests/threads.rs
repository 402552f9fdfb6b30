//! Threads as ranks, on a real segment, counting what each does.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::thread;

use crate::base::copy::Byte;
use crate::shared_memory::ring::{Host, Label, Slot};
use crate::shared_memory::{Capacity, Member, SharedHost, Waiting};

pub(super) struct Counting {
    host: SharedHost,
    chunk: usize,
    /// Written into shared memory, or read from it.
    pub(super) bytes: Cell<usize>,
    /// Stamps that were waited for, however many polls each took.
    pub(super) flags: Cell<usize>,
    pub(super) may_read_directly: Cell<bool>,
}

impl Host for Counting {
    fn chunk(&self) -> usize {
        self.chunk
    }

    fn stamp(&self, slot: Slot, order: Ordering) -> u64 {
        self.flags.set(self.flags.get() + 1);
        self.host.stamp(slot, order)
    }

    fn pause(&self, _: u32) {
        self.flags.set(self.flags.get() - 1);
        thread::yield_now();
    }

    fn read_directly(&self, rank: usize, address: usize, to: &mut [Byte]) -> bool {
        self.may_read_directly.get() && self.host.read_directly(rank, address, to)
    }

    fn set_stamp(&self, slot: Slot, stamp: u64, order: Ordering) {
        self.host.set_stamp(slot, stamp, order);
    }

    fn label(&self, slot: Slot) -> Label {
        self.host.label(slot)
    }

    fn set_label(&self, slot: Slot, label: Label) {
        self.host.set_label(slot, label);
    }

    unsafe fn data(&self, slot: Slot, len: usize, part: Range<usize>) -> &[Byte] {
        self.bytes.set(self.bytes.get() + part.len());
        // SAFETY: the caller makes the same promise.
        unsafe { self.host.data(slot, len, part) }
    }

    unsafe fn room(&self, slot: Slot, len: usize) -> &mut [Byte] {
        assert!(len <= self.chunk);
        self.bytes.set(self.bytes.get() + len);
        // SAFETY: the caller makes the same promise.
        unsafe { self.host.room(slot, len) }
    }
}

/// Runs `body` on that many ranks, with slots that hold `chunk` bytes, and gives each rank's result.
pub(super) fn run<R: Send>(
    ranks: usize,
    chunk: usize,
    body: impl Fn(usize, &mut Member<Counting>) -> R + Sync,
) -> Vec<R> {
    // SAFETY: MPI is not running, so the communicator is never used.
    let waiting = || unsafe { Waiting::new(false, crate::api::MPI_COMM_NULL) };
    let first = SharedHost::create(Capacity::of_ring(ranks), waiting()).unwrap();
    let invitation = first.invitation();
    let run_rank = |rank| {
        let host = SharedHost::join(invitation, Capacity::of_ring(ranks), waiting()).unwrap();
        host.introduce(rank);
        let counting =
            Counting { host, chunk, bytes: Cell::new(0), flags: Cell::new(0), may_read_directly: Cell::new(true) };
        // SAFETY: the segment is new, and each rank has one thread.
        let mut member = unsafe { Member::new(counting, rank, ranks) };
        // A rank that fails must not leave the others waiting.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| body(rank, &mut member)));
        outcome.unwrap_or_else(|_| std::process::abort())
    };
    thread::scope(|threads| {
        let running = Vec::from_iter((0..ranks).map(|rank| threads.spawn(move || run_rank(rank))));
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
