//! Rounds that a rank starts without waiting, and finishes by polling: those of a plan or a halo.
//!
//! A rank has two slots, which it fills in turn. Its round is over once each of its partners has started that round.
//! They have then finished the round before, so the slot that the rank fills next has no reader left. Starting leaves
//! all that the partners need from a rank, so they can finish while it is blocked in any other call.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::ring::{Host, Label, Slot};
use super::stores::Stores;
use crate::base::copy::Byte;

pub(super) const CHANNEL_SLOTS: usize = 2;

pub(crate) struct Channel<H> {
    host: H,
    rank: usize,
    partners: Vec<usize>,
    /// The round that this rank has started last. The first is 1.
    round: u64,
    /// How many of the partners are known to have started it too.
    heard_from: usize,
    stores: Stores,
}

impl<H: Host> Channel<H> {
    /// # Safety
    /// Each rank has one channel on the host's slots, and nothing else uses them. A rank is a partner of its partners,
    /// and reads no other rank's slots.
    pub(crate) unsafe fn new(host: H, rank: usize, partners: Vec<usize>) -> Self {
        Self { host, rank, heard_from: partners.len(), partners, round: 0, stores: Stores::default() }
    }

    #[inline]
    fn slot(rank: usize, round: u64) -> Slot {
        Slot { rank, index: round as usize % CHANNEL_SLOTS }
    }

    #[inline]
    fn is_over(&self) -> bool {
        self.heard_from == self.partners.len()
    }

    /// Room for the `len` bytes that are to go out in the next round.
    #[inline]
    pub(crate) fn room(&mut self, len: usize) -> &mut [Byte] {
        self.stores_and_room(len).1
    }

    #[inline]
    fn stores_and_room(&mut self, len: usize) -> (&mut Stores, &mut [Byte]) {
        assert!(self.is_over(), "the last round is over");
        // SAFETY: the partners have left this slot's last round behind, and none reads it again before it is stamped.
        (&mut self.stores, unsafe { self.host.room(Self::slot(self.rank, self.round + 1), len) })
    }

    /// Puts `data` at `offset` among the `len` bytes that are to go out in the next round.
    #[inline]
    pub(crate) fn fill(&mut self, len: usize, offset: usize, data: &[Byte]) {
        let (stores, room) = self.stores_and_room(len);
        stores.fill(data, &mut room[offset..][..data.len()]);
    }

    #[inline]
    pub(crate) fn start(&mut self, label: Label) {
        assert!(self.is_over(), "the last round is over");
        self.round += 1;
        self.heard_from = 0;
        let own = Self::slot(self.rank, self.round);
        self.host.set_label(own, label);
        self.host.set_stamp(own, self.round, Release);
    }

    /// Whether the round is over.
    #[inline]
    pub(crate) fn poll(&mut self) -> bool {
        while let Some(partner) = self.partners.get(self.heard_from)
            && self.host.stamp(Self::slot(*partner, self.round), Acquire) >= self.round
        {
            self.heard_from += 1;
        }
        self.is_over()
    }

    #[inline]
    pub(crate) fn wait(&mut self) {
        let mut polls = 0_u32;
        while !self.poll() {
            polls = polls.saturating_add(1);
            self.host.pause(polls);
        }
        self.host.after_stamping(Self::slot(self.rank, self.round + 1));
    }

    /// What a partner has started the round with.
    #[inline]
    pub(crate) fn label_of(&self, rank: usize) -> Label {
        assert!(self.is_over(), "the round is over");
        self.host.label(Self::slot(rank, self.round))
    }

    /// A part of the `len` bytes that a partner, or this rank, has put out in the round.
    #[inline]
    pub(crate) fn arrived(&self, rank: usize, len: usize, part: Range<usize>) -> &[Byte] {
        assert!(self.is_over(), "the round is over");
        // SAFETY: the slot is stamped, and is not filled again before this rank has started a later round.
        unsafe { self.host.data(Self::slot(rank, self.round), len, part) }
    }
}
