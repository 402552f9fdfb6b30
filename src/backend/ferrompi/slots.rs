//! How ranks combine small values through shared memory. It uses nothing else, so that loom can check this very file.
//!
//! In each round a rank writes its values into a slot of its own, and then stamps the slot with the round's number.
//! It reads each rank's slot once that has the same stamp. Rounds use a rank's slots in turn. Whoever begins a round
//! has seen everybody's stamp for the one before, so nobody is still reading any earlier one.

use std::sync::atomic::Ordering::{self, Acquire, Release};

/// Two slots a rank would be enough to be right. With more, a rank can take the next one's cache line back from its
/// readers while it waits, instead of while they do.
pub(super) const TURNS: usize = 4;

/// A stamp and some words, all zero at first.
pub(super) trait Slot {
    fn stamp(&self, order: Ordering) -> u64;
    fn set_stamp(&self, stamp: u64, order: Ordering);
    fn word(&self, index: usize) -> u64;
    fn set_word(&self, index: usize, word: u64);
}

/// What a rank does in a round.
pub(super) struct Turn {
    pub(super) rank: usize,
    /// From 1.
    pub(super) round: u64,
    /// Stands for the call, which must be the same on all ranks.
    pub(super) label: u16,
}

impl Turn {
    /// Replaces `words` with all ranks' words, combined in rank order. It calls `pause` while it waits.
    /// If labels differ, every rank gets an error: another rank and its label.
    #[inline(always)]
    pub(super) fn take(
        self,
        slots: &[[impl Slot; TURNS]],
        words: &mut [u64],
        combine: impl Fn(u64, u64) -> u64,
        mut pause: impl FnMut(),
    ) -> Result<(), (usize, u16)> {
        let side = self.round as usize % TURNS;
        let stamp = self.round << u16::BITS | u64::from(self.label);
        let own = &slots[self.rank][side];
        words.iter().enumerate().for_each(|(index, word)| own.set_word(index, *word));
        own.set_stamp(stamp, Release);
        (0..words.len().max(1)).for_each(|index| slots[self.rank][(side + 1) % TURNS].set_word(index, 0));

        let mut agreement = Ok(());
        for (rank, slot) in slots.iter().map(|turns| &turns[side]).enumerate() {
            let mut seen = slot.stamp(Acquire);
            while (seen ^ stamp) >> u16::BITS != 0 {
                pause();
                seen = slot.stamp(Acquire);
            }
            if seen != stamp {
                // The round goes on, since the next one relies on every stamp having been seen.
                agreement = agreement.and(Err((rank, seen as u16)));
            }
            for (index, word) in words.iter_mut().enumerate() {
                *word = if rank == 0 { slot.word(index) } else { combine(*word, slot.word(index)) };
            }
        }
        agreement
    }
}
