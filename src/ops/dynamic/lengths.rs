//! How the ranks of a collective learn its lengths. They compare their calls on the way, and so fail alike.

use super::fill::Room;
use crate::base::scratch::Scratch;
use crate::comm::Communicator;
use crate::data::Sendable;
use crate::error::{Error, MpiErrorClass, Result};
use crate::library;
use crate::ops::reduction::agreement::Report;
use crate::ops::support::checks;

/// A rank that cannot have this many bytes will soon fail anyway, so the ranks spend no call on asking each other.
const SHORT: usize = 256 << 10;

/// A length for each rank.
pub(super) type Lengths = Scratch<usize>;

/// The calls that begin with the same MPI call as another does, and their roots.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Broadcast(i32),
    Scatter(i32),
    Gather(i32),
    Allgather,
    Alltoall,
    Neighbors,
}

/// What the ranks must agree on.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    operation: &'static str,
    kind: u64,
    root: i32,
    element_size: u64,
}

impl Terms {
    /// The bits for an element's size, when the terms travel as one word. The root has 32, and the kind has the rest.
    const SIZE_BITS: u32 = 29;
    const LARGEST_SIZE: u64 = (1 << Self::SIZE_BITS) - 1;

    pub(super) fn new<T>(operation: &'static str, kind: Kind) -> Self {
        let (kind, root) = match kind {
            Kind::Broadcast(root) => (1, root),
            Kind::Scatter(root) => (2, root),
            Kind::Gather(root) => (3, root),
            Kind::Allgather => (4, 0),
            Kind::Alltoall => (5, 0),
            Kind::Neighbors => (6, 0),
        };
        Self { operation, kind, root, element_size: (size_of::<T>() as u64).min(Self::LARGEST_SIZE) }
    }

    #[inline]
    fn word(self) -> u64 {
        (self.kind << u32::BITS | u64::from(self.root as u32)) << Self::SIZE_BITS | self.element_size
    }

    /// Takes other ranks' words. The root is checked only once it is known to be the same on all.
    fn check(self, comm: &Communicator, words: impl IntoIterator<Item = u64>) -> Result<()> {
        let Some(other) = words.into_iter().find(|word| *word != self.word()) else {
            return checks::root(self.operation, comm, self.root);
        };
        let root = (other >> Self::SIZE_BITS) as i32;
        if other >> (Self::SIZE_BITS + u32::BITS) != self.kind {
            return Err(Error::invalid(MpiErrorClass::Arg, self.operation, "another rank has made another call"));
        }
        if root != self.root {
            let problem = format_args!("root is {} on this rank, but {root} on another", self.root);
            return Err(Error::invalid(MpiErrorClass::Root, self.operation, problem));
        }
        Err(sizes_differ(self.operation, self.element_size as usize, (other & Self::LARGEST_SIZE) as usize))
    }
}

#[inline]
pub(super) fn sizes_differ(operation: &str, own: usize, other: usize) -> Error {
    let problem = format_args!("an element has {own} bytes on this rank, but {other} on another");
    Error::invalid(MpiErrorClass::Type, operation, problem)
}

/// It saturates, so that lengths which no memory could hold give that error.
#[inline]
pub(super) fn total(lengths: &[usize]) -> usize {
    lengths.iter().fold(0, |total, len| total.saturating_add(*len))
}

impl Communicator {
    /// Every rank's `len`. Collective.
    #[inline]
    pub(super) fn lengths(&self, terms: Terms, len: usize) -> Result<Lengths> {
        let mut all = Scratch::collect((0..self.size()).map(|_| [0; 2]));
        self.allgather(&[[len as u64, terms.word()]], &mut all)?;
        terms.check(self, all.iter().map(|[_, word]| *word))?;
        Ok(Scratch::collect(all.iter().map(|[len, _]| *len as usize)))
    }

    /// How much each rank has for this one, given `counts` of what this one has for each. A rank that has failed gives
    /// `None`. It also tells whether the ranks must still [agree](Self::longest), which all answer alike. Collective.
    #[inline]
    pub(super) fn exchange_lengths(&self, terms: Terms, counts: Option<&[usize]>) -> Result<(Lengths, bool)> {
        // The sum of these over the ranks bounds the length of any rank's buffers.
        let own_bound = counts.map_or(usize::MAX, total) as u64;
        let word_for = |rank| [counts.map_or(0, |counts| counts[rank] as u64), own_bound, terms.word()];
        let sent = Scratch::collect((0..self.size_usize()).map(word_for));
        let mut arrived = Scratch::collect(sent.iter().copied());
        self.alltoall(&sent, &mut arrived)?;
        terms.check(self, arrived.iter().map(|[_, _, word]| *word))?;
        let bound = arrived.iter().fold(0_u64, |sum, [_, bound, _]| sum.saturating_add(*bound));
        let is_short = bound.saturating_mul(terms.element_size.max(1)) <= SHORT.min(library::int_limit()) as u64;
        Ok((Scratch::collect(arrived.iter().map(|[len, _, _]| *len as usize)), !is_short))
    }

    /// The greatest `len` of any rank, and what this one has `prepared`. If that is an error on any rank, all fail.
    /// Collective.
    pub(super) fn longest<P>(&self, terms: Terms, len: usize, prepared: Result<P>) -> Result<(usize, P)> {
        let own = Report { has_failed: prepared.is_err(), must_match: terms.word(), amount: len as u64 };
        let agreement = self.agree(own)?;
        terms.check(self, agreement.mismatch.into_iter().flat_map(|words| [words.greatest, words.least]))?;
        Ok((agreement.greatest_amount as usize, agreement.share_error(self, prepared)?))
    }

    /// Room for `len` elements, which all ranks get or none. No rank needs more than `longest`. Collective.
    pub(super) fn room<'a, T: Sendable>(
        &self,
        terms: Terms,
        vector: &'a mut Vec<T>,
        len: usize,
        longest: usize,
    ) -> Result<Room<'a, T>> {
        let room = Room::new(terms.operation, vector, len);
        if longest.saturating_mul(size_of::<T>()) <= SHORT { room } else { self.fail_together(room) }
    }
}
