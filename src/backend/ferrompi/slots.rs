//! How ranks combine small values through shared memory. It uses nothing else, so that loom can check this very file.
//!
//! In each round a rank writes its values into a slot of its own, and then stamps the slot with the round's number.
//! It reads each rank's slot once that slot has the same number. Successive rounds cycle through a rank's slots. A rank
//! that begins a round has seen every rank's stamp for the round before, so nobody is still reading an earlier one.

use std::sync::atomic::Ordering::{self, Acquire, Release};

/// Two slots for each rank would be enough to be correct. With more, a rank can take the next slot's cache line back
/// from its readers while it waits for them, instead of while they wait for it.
pub(super) const SLOTS_PER_RANK: usize = 4;

/// A stamp and some words, all zero at first. A stamp has a round's number in its high 48 bits, and a label in the
/// rest.
pub(super) trait Slot {
    fn stamp(&self, order: Ordering) -> u64;
    fn set_stamp(&self, stamp: u64, order: Ordering);
    fn word(&self, index: usize) -> u64;
    fn set_word(&self, index: usize, word: u64);
}

/// One rank's part in a round.
pub(super) struct Round {
    pub(super) rank: usize,
    /// Rounds are numbered from 1.
    pub(super) number: u64,
    /// Identifies the call, which must be the same on all ranks.
    pub(super) label: u16,
}

/// The lowest rank whose label differs from this rank's, and that label.
pub(super) struct Mismatch {
    pub(super) rank: usize,
    pub(super) label: u16,
}

impl Round {
    /// Replaces `words` with all ranks' words, combined in rank order, and calls `pause` while it waits.
    /// If the ranks' labels differ, every rank gets an error.
    #[inline(always)]
    pub(super) fn run(
        self,
        slots: &[[impl Slot; SLOTS_PER_RANK]],
        words: &mut [u64],
        combine: impl Fn(u64, u64) -> u64,
        mut pause: impl FnMut(),
    ) -> Result<(), Mismatch> {
        let current = self.number as usize % SLOTS_PER_RANK;
        let stamp = self.number << u16::BITS | u64::from(self.label);
        let own = &slots[self.rank][current];
        for (index, word) in words.iter().enumerate() {
            own.set_word(index, *word);
        }
        own.set_stamp(stamp, Release);

        // These writes serve only to take the next slot's cache lines back early.
        let next = &slots[self.rank][(current + 1) % SLOTS_PER_RANK];
        for index in 0..words.len().max(1) {
            next.set_word(index, 0);
        }

        let mut agreement = Ok(());
        for (rank, slot) in slots.iter().map(|of_rank| &of_rank[current]).enumerate() {
            let mut seen = slot.stamp(Acquire);
            while (seen ^ stamp) >> u16::BITS != 0 {
                pause();
                seen = slot.stamp(Acquire);
            }
            if seen != stamp && agreement.is_ok() {
                // The round goes on, since the next one relies on every stamp having been seen.
                agreement = Err(Mismatch { rank, label: seen as u16 });
            }
            for (index, word) in words.iter_mut().enumerate() {
                *word = if rank == 0 { slot.word(index) } else { combine(*word, slot.word(index)) };
            }
        }
        agreement
    }
}
