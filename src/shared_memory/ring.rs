//! How the ranks of a node pass data to each other: in rounds, through a ring of slots.
//!
//! All ranks count the rounds alike. In round `n` a rank fills its own slot `n % SLOTS`, stamps it with `n`, waits for
//! the stamps that it needs, and reads those ranks' slots. A collective is one round or several.
//!
//! No rank asks whether its slot is free. Instead, in every `SLOTS - 1`th round each rank waits for all the others.
//! Having stamped that round, they have finished reading every earlier one. So the slot that a rank fills next was
//! last used in a round that all have left behind.
//!
//! A stamp also carries a small number, its signal. A rank that waits for all learns the greatest of the round.

use std::ops::Range;
use std::sync::atomic::Ordering::{self, Acquire, Release};

use crate::base::copy::Byte;

/// What all ranks must have in common in a round. Only the caller knows what it means.
pub(crate) type Label = [u64; 3];

/// A rank whose label differs from this rank's. The rank that finds it reads no data in that round.
#[derive(Debug)]
pub(crate) struct Disagreement {
    pub(crate) rank: usize,
    pub(crate) label: Label,
}

/// One of a rank's slots.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(super) rank: usize,
    pub(super) index: usize,
}

/// The slots of all ranks, which are zero at first. Tests have hosts of their own, to check and to count this very
/// code.
pub(crate) trait Host {
    /// How many slots each rank has.
    const SLOTS: usize = 8;

    /// Up to this many ranks wait for all the others directly. More ranks do so in stages, each of which multiplies the
    /// number that a rank has heard from by this.
    const RADIX: usize = 8;

    /// Up to this many bytes lie beside the stamp, and so arrive with it. Longer data lies elsewhere, so a slot can
    /// hold both in one round.
    const SHORT_DATA: usize = 32;

    /// How many bytes a slot holds.
    fn chunk(&self) -> usize;

    fn stamp(&self, slot: Slot, order: Ordering) -> u64;
    fn set_stamp(&self, slot: Slot, stamp: u64, order: Ordering);
    fn label(&self, slot: Slot) -> Label;
    fn set_label(&self, slot: Slot, label: Label);

    /// A part of the data in a slot that was filled with `len` bytes.
    ///
    /// # Safety
    /// The slot is not filled again while the result is used.
    unsafe fn data(&self, slot: Slot, len: usize, part: Range<usize>) -> &[Byte];

    /// Room to fill a slot with `len` bytes.
    ///
    /// # Safety
    /// Nothing else uses the slot's data while the result is used.
    #[expect(clippy::mut_from_ref, reason = "the memory is shared, and the caller vouches for its turn")]
    unsafe fn room(&self, slot: Slot, len: usize) -> &mut [Byte];

    /// Fills `to` from an address in another rank's own memory. It gives false if the system does not allow that.
    fn read_directly(&self, rank: usize, address: usize, to: &mut [Byte]) -> bool;

    /// For work that is best done while the others are on their way. This rank will stamp the `next` slot.
    fn after_stamping(&self, _next: Slot) {}

    /// Passes time after a stamp has been looked for in vain, which has now happened `polls` times.
    fn pause(&self, polls: u32);
}

/// Whose stamps a rank waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Awaited {
    Nobody,
    One(usize),
    /// All the ranks, one after another. They need not wait for any themselves.
    Each,
    /// Among more than [`Host::RADIX`] ranks, all with the same label must wait for all, since they pass stamps on.
    All,
}

/// How far a rank has come. A later round or stage has a greater stamp.
#[derive(Clone, Copy)]
struct Stamp(u64);

impl Stamp {
    const STAGE_BITS: u32 = 5;
    const LAST_STAGE: u64 = (1 << Self::STAGE_BITS) - 1;
    const SIGNAL_BITS: u32 = 7;

    #[inline(always)]
    fn new(round: u64, stage: u64, signal: Signal) -> Self {
        Self((round << Self::STAGE_BITS | stage) << Self::SIGNAL_BITS | u64::from(signal))
    }

    #[inline(always)]
    fn signal(self) -> Signal {
        self.0 as Signal & DISAGREEMENT
    }
}

/// The caller's are at most 64.
pub(super) type Signal = u8;

/// The greatest signal, which a rank passes on once it has seen labels differ.
const DISAGREEMENT: Signal = (1 << Stamp::SIGNAL_BITS) - 1;

/// One rank's view of the slots.
pub(super) struct Ring<H> {
    host: H,
    pub(super) rank: usize,
    pub(super) size: usize,
    /// The round that this rank has stamped last. The first is 1.
    round: u64,
    label: Label,
    /// This rank's in that round. Once it has waited for [all](Awaited::All), the greatest of any rank.
    pub(super) signal: Signal,
    /// Whose slots of that round may be read. `None` until this rank has waited.
    arrived: Option<Awaited>,
}

impl<H: Host> Ring<H> {
    /// # Safety
    /// Each of the `size` ranks has one ring on the host's slots, and nothing else uses them.
    pub(super) unsafe fn new(host: H, rank: usize, size: usize) -> Self {
        Self { host, rank, size, round: 0, label: Label::default(), signal: 0, arrived: Some(Awaited::Nobody) }
    }

    pub(super) fn host(&self) -> &H {
        &self.host
    }

    #[inline(always)]
    fn slot(rank: usize, round: u64) -> Slot {
        Slot { rank, index: round as usize % H::SLOTS }
    }

    /// The slot whose room holds a rank's data in a round. Two ranks swap their rooms each time the ring comes round,
    /// so that each fills cache lines that it has just read. That doubles their speed if they share no cache.
    #[inline(always)]
    fn room_of(&self, rank: usize, round: u64, len: usize) -> Slot {
        let is_swapped = self.size == 2 && len > H::SHORT_DATA && !(round / H::SLOTS as u64).is_multiple_of(2);
        Self::slot(if is_swapped { 1 - rank } else { rank }, round)
    }

    /// What has arrived in the last round, and room for `len` bytes to go out in the next.
    #[inline(always)]
    pub(super) fn arrived_and_room(&mut self, len: usize) -> (&Self, &mut [Byte]) {
        assert!(self.arrived.is_some(), "the last round is over");
        // SAFETY: all ranks have left this slot's last round behind, and none reads it again before it is stamped.
        (self, unsafe { self.host.room(self.room_of(self.rank, self.round + 1, len), len) })
    }

    /// Room for `len` bytes to go out in the next round.
    #[inline(always)]
    pub(super) fn room(&mut self, len: usize) -> &mut [Byte] {
        self.arrived_and_room(len).1
    }

    /// A part of the `len` bytes that `rank` has put out in the last round.
    #[inline(always)]
    pub(super) fn arrived(&self, rank: usize, len: usize, part: Range<usize>) -> &[Byte] {
        assert!(self.arrived == Some(Awaited::All) || self.arrived == Some(Awaited::One(rank)));
        // SAFETY: the slot is stamped, and is not filled again before this rank has stamped a later round.
        unsafe { self.host.data(self.room_of(rank, self.round, len), len, part) }
    }

    /// Runs a round.
    #[inline(always)]
    pub(super) fn exchange(&mut self, label: Label, awaited: Awaited) -> Result<(), Disagreement> {
        self.begin(label, 0);
        self.finish(awaited)
    }

    /// Runs a round in which all wait for all, and tells whether `holds` is true on any rank.
    pub(super) fn any(&mut self, label: Label, holds: bool) -> Result<bool, Disagreement> {
        self.begin(label, holds.into());
        self.finish(Awaited::All)?;
        Ok(self.signal != 0)
    }

    /// The first half of a round: lets the others read what is in this rank's room.
    #[inline(always)]
    pub(super) fn begin(&mut self, label: Label, signal: Signal) {
        assert!(self.arrived.take().is_some(), "the last round is over");
        self.round += 1;
        self.label = label;
        self.signal = signal;
        let own = Self::slot(self.rank, self.round);
        self.host.set_label(own, label);
        self.host.set_stamp(own, Stamp::new(self.round, 0, signal).0, Release);
        self.host.after_stamping(Self::slot(self.rank, self.round + 1));
    }

    /// The second half. If the labels differ, each rank that waits for all gets an error.
    #[inline(always)]
    pub(super) fn finish(&mut self, awaited: Awaited) -> Result<(), Disagreement> {
        let awaited = if self.round.is_multiple_of(H::SLOTS as u64 - 1) { Awaited::All } else { awaited };
        if awaited != Awaited::All && self.size > H::RADIX {
            // A rank that disagrees may be waiting for all, and so for later stages of this one.
            let stamp = Stamp::new(self.round, Stamp::LAST_STAGE, self.signal);
            self.host.set_stamp(Self::slot(self.rank, self.round), stamp.0, Release);
        }
        let agreement = match awaited {
            Awaited::Nobody => Ok(()),
            Awaited::One(rank) => {
                self.wait_for(rank, 0);
                self.compare_with(rank)
            }
            Awaited::Each => return self.hear_from_each(),
            Awaited::All => self.wait_for_all(),
        };
        self.arrived = Some(if agreement.is_ok() { awaited } else { Awaited::Nobody });
        agreement
    }

    /// Waits for each rank, in a round that this one has already finished with fewer.
    pub(super) fn hear_from_each(&mut self) -> Result<(), Disagreement> {
        let agreement = self.compare_with_each();
        self.arrived = Some(if agreement.is_ok() { Awaited::All } else { Awaited::Nobody });
        agreement
    }

    /// A dissemination barrier. A rank that has stamped stage `s` has heard from the `RADIX^s` ranks up to itself.
    fn wait_for_all(&mut self) -> Result<(), Disagreement> {
        let mut stage = 0;
        let mut heard_from = 1;
        while heard_from < self.size {
            if stage > 0 {
                let stamp = Stamp::new(self.round, stage, self.signal);
                self.host.set_stamp(Self::slot(self.rank, self.round), stamp.0, Release);
            }
            let mut distance = heard_from;
            while distance < self.size.min(heard_from * H::RADIX) {
                let rank = if distance <= self.rank { self.rank - distance } else { self.rank + self.size - distance };
                self.signal = self.signal.max(self.wait_for(rank, stage).signal());
                if self.compare_with(rank).is_err() {
                    self.signal = DISAGREEMENT;
                }
                distance += heard_from;
            }
            stage += 1;
            heard_from *= H::RADIX;
        }
        if self.signal == DISAGREEMENT { self.compare_with_each() } else { Ok(()) }
    }

    fn compare_with_each(&self) -> Result<(), Disagreement> {
        for rank in (0..self.size).filter(|rank| *rank != self.rank) {
            self.wait_for(rank, 0);
            self.compare_with(rank)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn wait_for(&self, rank: usize, stage: u64) -> Stamp {
        let slot = Self::slot(rank, self.round);
        let least = Stamp::new(self.round, stage, 0);
        let mut polls = 0_u32;
        loop {
            let stamp = Stamp(self.host.stamp(slot, Acquire));
            if stamp.0 >= least.0 {
                return stamp;
            }
            polls = polls.saturating_add(1);
            self.host.pause(polls);
        }
    }

    #[inline(always)]
    fn compare_with(&self, rank: usize) -> Result<(), Disagreement> {
        let label = self.host.label(Self::slot(rank, self.round));
        if label == self.label { Ok(()) } else { Err(Disagreement { rank, label }) }
    }
}
