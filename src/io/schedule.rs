//! Which rank reads or writes which part of an array, and when.
//!
//! A rank's block lies in the file as many short runs. So each rank takes charge of one long part of the file, its
//! *domain*, and reads or writes a chunk of that in each round.

use std::io;
use std::ops::Range;

use super::block::Block;
use super::handle::refused;
use super::subarray::Subarray;
use crate::comm::Communicator;
use crate::error::Result;
use crate::library;

/// A chunk stays in a core's cache, and is a whole stripe of most parallel file systems.
const CHUNK_BYTES: usize = 1 << 20;

/// All the ranks' blocks of a global array, and its domains. Lengths are in elements.
pub(super) struct Schedule {
    rank: usize,
    /// Each rank's ranges of indices.
    ranges: Vec<Vec<Range<usize>>>,
    /// Each rank's block in the global array.
    pub(super) blocks: Vec<Subarray>,
    /// The length of the global array.
    len: usize,
    pub(super) chunk: usize,
    domain: usize,
}

/// What a rank moves in one round. A block's elements are named by their [numbers](Subarray).
pub(super) struct Round {
    /// The part of the global array that this rank reads or writes.
    pub(super) own_chunk: Range<usize>,
    /// The elements of this rank's block that lie in each rank's chunk.
    pub(super) of_blocks: Vec<Range<usize>>,
    /// The elements of each rank's block that lie in this rank's chunk.
    pub(super) of_chunk: Vec<Range<usize>>,
}

impl Schedule {
    /// Takes this rank's checked block, whose global array is that of all ranks. Collective.
    pub(super) fn new<T>(comm: &Communicator, block: &Block) -> Result<Self> {
        let ranks = comm.size() as usize;
        let axes = block.ranges.len();
        let mut bounds = vec![[0; 2]; ranks * axes];
        comm.allgather(&Vec::from_iter(block.ranges.iter().map(|range| [range.start, range.end])), &mut bounds)?;
        let ranges_of = |rank: usize| bounds[rank * axes..][..axes].iter().map(|[start, end]| *start..*end).collect();
        let ranges: Vec<Vec<_>> = (0..ranks).map(ranges_of).collect();

        // All that a rank sends in a round must fit an `int`.
        let chunk = (CHUNK_BYTES / size_of::<T>()).min(library::int_limit() / ranks).max(1);
        let len = block.global_len();
        Ok(Self {
            rank: comm.rank() as usize,
            blocks: ranges.iter().map(|ranges| Subarray::new(&block.global, ranges)).collect(),
            ranges,
            len,
            chunk,
            domain: len.div_ceil(ranks).next_multiple_of(chunk),
        })
    }

    /// Where this rank's block lies in the global array, if every rank's is one run. Then there is nothing to exchange.
    #[inline]
    pub(super) fn own_slab(&self) -> Option<Range<usize>> {
        let are_slabs = self.blocks.iter().all(|block| block.as_one_run().is_some());
        self.blocks[self.rank].as_one_run().filter(|_| are_slabs)
    }

    #[inline]
    pub(super) fn rounds(&self) -> usize {
        self.domain / self.chunk
    }

    #[inline]
    pub(super) fn round(&self, round: usize) -> Round {
        let chunk_of = |rank: usize| {
            let start = rank * self.domain + round * self.chunk;
            start.min(self.len)..(start + self.chunk).min(self.len)
        };
        let own_chunk = chunk_of(self.rank);
        Round {
            of_blocks: (0..self.blocks.len()).map(|rank| self.blocks[self.rank].numbers_in(chunk_of(rank))).collect(),
            of_chunk: self.blocks.iter().map(|block| block.numbers_in(own_chunk.clone())).collect(),
            own_chunk,
        }
    }

    /// This rank's part of the check that the blocks have every element once.
    #[inline]
    pub(super) fn check_cover(&self) -> io::Result<()> {
        let own = &self.ranges[self.rank];
        for (rank, other) in self.ranges.iter().enumerate().filter(|(rank, _)| *rank != self.rank) {
            if own.iter().zip(other).all(|(own, other)| own.start.max(other.start) < own.end.min(other.end)) {
                return Err(refused(format!("the block {own:?} overlaps rank {rank}'s, which is {other:?}")));
            }
        }
        let covered = self.blocks.iter().map(Subarray::len).fold(0, usize::saturating_add);
        if covered < self.len {
            return Err(refused(format!("the ranks' blocks have only {covered} of the array's {} elements", self.len)));
        }
        Ok(())
    }
}
