//! Collectives among the ranks of one node, through memory that they share. Only [`waiting`] calls MPI.
//!
//! [`ring`] is how ranks pass data to each other, and [`moving`], [`exchange`], [`reducing`] and [`partial`] make
//! collectives of that. [`host`] lays the ring out in a [`segment`]. A long call has several [`ways`]. A plan or
//! a halo has a [`channel`] of its own, and nonblocking collectives share a [`queue`].

mod channel;
mod exchange;
mod host;
mod moving;
mod partial;
mod pieces;
mod process;
mod queue;
mod reducing;
mod ring;
mod segment;
mod stores;
#[cfg(test)]
mod tests;
mod waiting;
mod ways;
mod words;

pub(crate) use channel::Channel;
pub(crate) use exchange::{Exchange, Flow, MOST_BLOCKS, Overflow};
pub(crate) use host::{CHUNK, CHUNK_ALIGNMENT, Capacity, Invitation, QUEUE_CHUNK, SharedHost};
pub(crate) use queue::{Place, Queue, Started};
pub(crate) use reducing::{Fold, Receivers, Scratch};
pub(crate) use ring::{Disagreement, Label};
pub(crate) use waiting::Waiting;
pub(crate) use ways::Way;

use self::ring::{Host, Ring};
use self::stores::Stores;
use self::ways::Trials;
use crate::base::copy::Byte;

/// The rank in a node that speaks for it to the other nodes.
pub(crate) const LEADER: usize = 0;

/// One of a node's ranks. Its methods are the collectives.
///
/// All ranks give a call the same label. If they do not, a rank that waits for one of the others gets a
/// [`Disagreement`], and the call ends after one round.
pub(crate) struct Member<H> {
    ring: Ring<H>,
    scratch: Scratch,
    /// For when this rank only writes. It then finds the slots' cache lines elsewhere than when it also reads.
    sending: Stores,
    exchanging: Stores,
    trials: Trials,
    /// The blocks of the exchange that is next or under way.
    pub(crate) exchange: Exchange,
}

impl<H: Host> Member<H> {
    /// # Safety
    /// Each of the `size` ranks has one member on the host's slots, and nothing else uses them.
    pub(crate) unsafe fn new(host: H, rank: usize, size: usize) -> Self {
        // SAFETY: the caller makes the same promise.
        let ring = unsafe { Ring::new(host, rank, size) };
        Self {
            ring,
            scratch: Scratch::default(),
            sending: Stores::default(),
            exchanging: Stores::default(),
            trials: Trials::default(),
            exchange: Exchange::default(),
        }
    }

    /// More bytes than this are long: they go in pieces, and in the [way](Way) that has been fastest.
    #[inline]
    pub(crate) fn longest_short(&self) -> usize {
        self.ring.host().chunk() / 4
    }
}

/// What a rank brings to a collective, and where its result goes, which is just as long.
pub(crate) enum Buffers<'a> {
    Separate(&'a [Byte], &'a mut [Byte]),
    InPlace(&'a mut [Byte]),
    InputOnly(&'a [Byte]),
}

impl<'a> Buffers<'a> {
    /// `send` is `None` in place.
    pub(crate) fn new(send: Option<&'a [Byte]>, recv: &'a mut [Byte]) -> Self {
        match send {
            Some(send) => Self::Separate(send, recv),
            None => Self::InPlace(recv),
        }
    }

    #[inline]
    pub(crate) fn input(&self) -> &[Byte] {
        match self {
            Self::Separate(input, _) | Self::InputOnly(input) => input,
            Self::InPlace(data) => data,
        }
    }

    #[inline]
    pub(crate) fn result(&mut self) -> Option<&mut [Byte]> {
        match self {
            Self::Separate(_, result) | Self::InPlace(result) => Some(result),
            Self::InputOnly(_) => None,
        }
    }
}
