//! The rows that go between the ranks of one node, through shared memory.

use std::fmt;
use std::ops::Range;

use super::pattern::Pattern;
use crate::base::copy::{self, Byte};
use crate::data::{Element, Span};
use crate::engine::{NodeChannel, row_mismatch, row_of};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard};
use crate::request::OwnWork;

/// A channel has room for rows of this many bytes, and for wider ones as far as they make this many bytes in all.
const NARROW_ROW: usize = 16;
const ROOM_FOR_WIDER_ROWS: usize = 4 << 20;
/// This keeps the channel of a small halo small.
const WIDEST_ROW: usize = 4 << 10;

/// Which way rows go. It indexes a pair.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Direction {
    /// From the owners to the ranks that want their rows.
    Forward,
    Reverse,
}

/// A block from a rank of this node, in rows.
struct Source {
    rank: usize,
    /// The rank's number in the channel.
    number: usize,
    /// Where the block starts among all that the rank sends, and how many those are.
    start: usize,
    total: usize,
    place: Range<usize>,
}

pub(super) struct Near {
    node: NodeChannel,
    /// The numbers in the channel of the ranks that this one sends to or receives from.
    partners: Vec<usize>,
    sources: [Vec<Source>; 2],
    /// Wider rows are the library's. All ranks have the same limit.
    widest_row: usize,
    /// Whether the communicator has ranks on other nodes.
    pub(super) has_far_ranks: bool,
    /// Those of the round that was started last.
    direction: Direction,
    columns: usize,
    element: &'static Element,
}

impl Near {
    /// `None` on all ranks if there is no shared memory to go through. Collective.
    #[track_caller]
    #[inline]
    pub(super) fn new(patterns: [&Pattern; 2]) -> Result<Option<Self>> {
        let blocks = &patterns[0].blocks;
        let comm = blocks.communicator();
        let widest_row = (ROOM_FOR_WIDER_ROWS / blocks.longest.max(1)).clamp(NARROW_ROW, WIDEST_ROW);
        let mut partners = Vec::from_iter(patterns.iter().flat_map(|pattern| pattern.sent()).map(|(rank, _)| rank));
        partners.sort_unstable();
        partners.dedup();
        // SAFETY: `longest` is the same on all ranks, and each block has two ends, which are each other's partners.
        let node = unsafe { NodeChannel::open(comm, blocks.longest.saturating_mul(widest_row), &partners) }?;
        let Some(node) = node else { return Ok(None) };

        let mut sources = [Vec::new(), Vec::new()];
        for (pattern, sources) in patterns.into_iter().zip(&mut sources) {
            let mut sent = vec![[0; 2]; comm.size_usize()];
            for (rank, block) in pattern.sent() {
                sent[rank] = [block.start, pattern.blocks.send.total()];
            }
            let mut received = sent.clone();
            comm.alltoall(&sent, &mut received)?;
            for (rank, place) in pattern.received() {
                let [start, total] = received[rank];
                sources.extend(node.number_of(rank).map(|number| Source { rank, number, start, total, place }));
            }
        }
        Ok(Some(Self {
            partners: partners.into_iter().filter_map(|rank| node.number_of(rank)).collect(),
            has_far_ranks: node.size() < comm.size_usize(),
            node,
            sources,
            widest_row,
            direction: Direction::Forward,
            columns: 0,
            element: Element::of::<u8>(),
        }))
    }

    #[inline]
    pub(super) fn has(&self, rank: usize) -> bool {
        self.node.number_of(rank).is_some()
    }

    #[inline]
    pub(super) fn takes(&self, columns: usize, element_size: usize) -> bool {
        columns.saturating_mul(element_size) <= self.widest_row
    }

    /// Puts `data` at `offset` among the `len` bytes that this rank sends in the next round.
    #[inline]
    pub(super) fn fill(&mut self, len: usize, offset: usize, data: &[Byte]) {
        self.node.channel.fill(len, offset, data);
    }

    /// Rows that it does not [take](Self::takes) need a round too, in which the ranks find that all have such rows.
    #[inline]
    pub(super) fn start(&mut self, direction: Direction, columns: usize, element: &'static Element) {
        self.direction = direction;
        self.columns = columns;
        self.element = element;
        let [columns, size, code] = row_of(element, columns);
        self.node.channel.start([columns, size << 1 | direction as u64, code]);
    }

    /// The direction and the rows that a partner has started the round with.
    #[inline]
    fn round_of(&self, number: usize) -> (Direction, [u64; 3]) {
        let [columns, size, code] = self.node.channel.label_of(number);
        let direction = if size & 1 == 0 { Direction::Forward } else { Direction::Reverse };
        (direction, [columns, size >> 1, code])
    }

    /// Gives the round's result if it is over, which it is after a call that `waits`.
    ///
    /// # Safety
    /// `recv` is as long as the round's rows, and nothing else uses the places of this node's blocks in it.
    #[inline]
    pub(super) unsafe fn advance(&mut self, guard: &CallGuard, waits: bool, recv: Span<u8>) -> Option<Result<()>> {
        if !self.node.advance(guard, waits) {
            return None;
        }
        let channel = &self.node.channel;
        let own = row_of(self.element, self.columns);
        let takes = self.takes(self.columns, self.element.size);
        for (direction, other @ [columns, size, _]) in self.partners.iter().map(|number| self.round_of(*number)) {
            if direction != self.direction {
                let problem = "one rank gathers, while another scatters";
                return Some(Err(Error::invalid(MpiErrorClass::Arg, "halo exchange", problem)));
            }
            if other != own && self.takes(columns as usize, size as usize) != takes {
                // One of the two waits in the library, for a call that the other does not make.
                lifecycle::abort(1, Some(&row_mismatch("another rank", other, own, self.element)));
            }
        }
        let row = self.columns * self.element.size;
        for Source { rank, number, start, total, place } in
            self.sources[self.direction as usize].iter().filter(|_| takes)
        {
            let (_, other) = self.round_of(*number);
            if other != own {
                return Some(Err(row_mismatch(&format!("rank {rank}"), other, own, self.element)));
            }
            let arrived = channel.arrived(*number, total * row, start * row..(start + place.len()) * row);
            // SAFETY: the caller vouches for the place.
            copy::cached(arrived, unsafe { recv.part(place.start * row..place.end * row).bytes_mut() });
        }
        Some(Ok(()))
    }
}

impl fmt::Debug for Near {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Near").finish_non_exhaustive()
    }
}

/// The rest of a round that has been started, for a scope to finish.
pub(super) struct Arriving<'a> {
    pub(super) near: &'a mut Near,
    /// What [`Near::advance`] asks for holds until the round is over.
    pub(super) recv: Span<u8>,
}

impl OwnWork for Arriving<'_> {
    #[inline]
    fn start(&mut self, _: &CallGuard) {}

    #[inline]
    fn advance(&mut self, guard: &CallGuard, waits: bool) -> Option<Result<()>> {
        // SAFETY: the maker of this has vouched for the buffer.
        unsafe { self.near.advance(guard, waits, self.recv) }
    }
}
