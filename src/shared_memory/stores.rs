//! Which kind of store fills a slot.
//!
//! A slot's cache lines are still with the ranks that read them last. An ordinary store must first take each line back.
//! Between cores that share a cache that is quick, but between dies or sockets it is much slower than a
//! streaming store, which goes to memory. Ranks move between cores, and a virtual machine hides where they are, so each
//! rank times both kinds now and then. Its choice changes no result, and no other rank needs to know it.

use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::{Duration, Instant};

use crate::base::copy::{self, Byte};

/// For fewer bytes, the fence that must follow streaming stores takes longer than they can save.
const SHORTEST_STREAMED: usize = 4096;
const FILLS_BETWEEN_TRIALS: u8 = 22;
/// One trial, which an interrupt may have upset, does not overturn this many.
const MOST_VOTES: i8 = 2;

#[derive(Default)]
pub(super) struct Stores {
    /// Streaming stores are used while this is positive.
    votes: i8,
    fills_until_trial: u8,
}

impl Stores {
    #[inline]
    pub(super) fn fill(&mut self, from: &[Byte], room: &mut [Byte]) {
        if from.len() < SHORTEST_STREAMED { copy::cached(from, room) } else { self.fill_long(from, room) }
    }

    fn fill_long(&mut self, from: &[Byte], room: &mut [Byte]) {
        let Some(left) = self.fills_until_trial.checked_sub(1) else { return self.fill_in_both_ways(from, room) };
        self.fills_until_trial = left;
        if self.votes > 0 { copy::streamed(from, room) } else { copy::cached(from, room) }
    }

    #[cold]
    fn fill_in_both_ways(&mut self, from: &[Byte], room: &mut [Byte]) {
        let half = from.len() / 2;
        let cached = time(|| copy::cached(&from[..half], &mut room[..half]));
        let streamed = time(|| copy::streamed(&from[half..], &mut room[half..]));
        // Streaming must win clearly, since it also has the readers fetch from memory.
        let vote = if cached > streamed + streamed / 4 { 1 } else { -1 };
        self.votes = (self.votes + vote).clamp(1 - MOST_VOTES, MOST_VOTES);
        self.fills_until_trial = FILLS_BETWEEN_TRIALS;
    }
}

/// The fence waits for the stores that are still on their way.
fn time(copy: impl FnOnce()) -> Duration {
    let start = Instant::now();
    copy();
    fence(SeqCst);
    start.elapsed()
}
