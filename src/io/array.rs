//! Reading and writing an array of several dimensions, in two phases.
//!
//! A rank's block lies in the file as many short runs. So each rank takes charge of one long part of the file, its
//! *domain*, and reads or writes that a chunk at a time. In each round an alltoall carries the elements between the
//! ranks' blocks and the chunks. A rank whose read or write has failed still takes part in the later rounds.

use std::io;
use std::ops::Range;

use bytemuck::{Pod, cast_slice_mut};

use super::block::{Block, refused};
use super::file::File;
use super::handle::end_of;
use super::parcels::{Parcels, Side, grow};
use super::slices::describe;
use super::subarray::Subarray;
use crate::error::Result;
use crate::library;

/// A chunk stays in a core's cache, and is a whole stripe of most parallel file systems.
const CHUNK_BYTES: usize = 1 << 20;

impl File {
    /// Writes a global array at the [position](Self::position), and moves the position past it. Each rank gives its
    /// [`Block`], and the array `local` that holds the block's elements. The blocks must cover the global array, and
    /// must not overlap.
    ///
    /// It does the job of a subarray view and `MPI_File_write_all`, in a few MiB on each rank. Calls `MPI_Alltoallv` and
    /// `MPI_File_write_at`. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), on all ranks: `InvalidInput` if a block does not fit its arrays,
    /// or if the blocks overlap or leave a gap. After any, [`Self::close`] fails.
    #[doc(alias("MPI_File_write_all", "MPI_File_set_view"))]
    pub fn write_array<T: Pod>(&mut self, block: &Block, local: &[T]) -> Result<()> {
        let written = self.write_in_rounds(block, local);
        self.note_failure(written)
    }

    /// Reads a global array at the [position](Self::position), and moves the position past it. Each rank gets the
    /// elements of its [`Block`] into `local`. The blocks need not be those that were written, and may overlap or leave
    /// gaps.
    ///
    /// It does the job of a subarray view and `MPI_File_read_all`, in a few MiB on each rank. Calls `MPI_File_read_at`
    /// and `MPI_Alltoallv`. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), on all ranks: `InvalidInput` if a block does not fit its arrays,
    /// and `UnexpectedEof` if the file is too short for the global array. Nothing is read then.
    #[doc(alias("MPI_File_read_all", "MPI_File_set_view"))]
    pub fn read_array<T: Pod>(&mut self, block: &Block, local: &mut [T]) -> Result<()> {
        const NAME: &str = "read_array";
        let mut transfer = self.begin_array::<T>(NAME, block, local.len())?;
        self.check_long_enough(NAME, transfer.end - self.position)?;
        let mut chunk = Vec::new();
        let mut read = Ok(());
        for round in 0..transfer.rounds() {
            let Round { own_chunk, of_blocks, of_chunk } = transfer.round(round);
            grow(&mut chunk, own_chunk.len());
            if read.is_ok() && of_chunk.iter().any(|numbers| !numbers.is_empty()) {
                let offset = self.offset_of::<T>(own_chunk.start);
                let room = cast_slice_mut(&mut chunk[..own_chunk.len()]);
                read = self.alone(NAME, |handle, guard| handle.read(guard, offset, room));
            }
            let Transfer { blocks, in_local, parcels, .. } = &mut transfer;
            parcels.exchange(
                &self.comm,
                Side { numbers: &of_chunk, first: own_chunk.start, place: &|rank| &blocks[rank] },
                &chunk,
                Side { numbers: &of_blocks, first: 0, place: &|_| &*in_local },
                local,
            )?;
        }
        self.comm.fail_together(read)?;
        self.position = transfer.end;
        Ok(())
    }

    fn write_in_rounds<T: Pod>(&mut self, block: &Block, local: &[T]) -> Result<()> {
        const NAME: &str = "write_array";
        let mut transfer = self.begin_array::<T>(NAME, block, local.len())?;
        self.comm.fail_together(transfer.check_cover(block).map_err(|cause| self.error(NAME, cause)))?;
        let mut chunk = Vec::new();
        let mut written = Ok(());
        for round in 0..transfer.rounds() {
            let Round { own_chunk, of_blocks, of_chunk } = transfer.round(round);
            grow(&mut chunk, own_chunk.len());
            let Transfer { blocks, in_local, parcels, .. } = &mut transfer;
            parcels.exchange(
                &self.comm,
                Side { numbers: &of_blocks, first: 0, place: &|_| &*in_local },
                local,
                Side { numbers: &of_chunk, first: own_chunk.start, place: &|rank| &blocks[rank] },
                &mut chunk,
            )?;
            if written.is_ok() {
                written = self.write_own(NAME, self.offset_of::<T>(own_chunk.start), &chunk[..own_chunk.len()]);
            }
        }
        self.comm.fail_together(written)?;
        self.position = transfer.end;
        Ok(())
    }

    /// Where the element with that index in the global array lies.
    fn offset_of<T>(&self, index: usize) -> u64 {
        self.position + (index * size_of::<T>()) as u64
    }

    /// Collective.
    fn begin_array<T: Pod>(&self, operation: &'static str, block: &Block, local_len: usize) -> Result<Transfer<T>> {
        let checked = block
            .place_in(local_len, size_of::<T>())
            .and_then(|in_local| Ok((in_local, end_of(self.position, block.global_len() * size_of::<T>())?)));
        let (in_local, end) = self.begin(operation, &format!("of {:?} {}", block.global, describe::<T>()), checked)?;

        let ranks = self.comm.size() as usize;
        let axes = block.ranges.len();
        let mut bounds = vec![[0; 2]; ranks * axes];
        self.comm.allgather(&Vec::from_iter(block.ranges.iter().map(|range| [range.start, range.end])), &mut bounds)?;
        let ranges_of = |rank: usize| bounds[rank * axes..][..axes].iter().map(|[start, end]| *start..*end).collect();
        let ranges: Vec<Vec<_>> = (0..ranks).map(ranges_of).collect();

        // All that a rank sends in a round must fit an `int`.
        let chunk = (CHUNK_BYTES / size_of::<T>()).min(library::int_limit() / ranks).max(1);
        let len = block.global_len();
        Ok(Transfer {
            rank: self.comm.rank() as usize,
            blocks: ranges.iter().map(|ranges| Subarray::new(&block.global, ranges)).collect(),
            ranges,
            in_local,
            len,
            chunk,
            domain: len.div_ceil(ranks).next_multiple_of(chunk),
            end,
            parcels: Parcels::new(),
        })
    }
}

/// One read or write of an array, as this rank sees it. Lengths are in elements.
struct Transfer<T> {
    rank: usize,
    /// Each rank's ranges of indices.
    ranges: Vec<Vec<Range<usize>>>,
    /// Each rank's block in the global array.
    blocks: Vec<Subarray>,
    /// This rank's block in its own array.
    in_local: Subarray,
    /// The length of the global array.
    len: usize,
    chunk: usize,
    domain: usize,
    /// The offset of the global array's end.
    end: u64,
    parcels: Parcels<T>,
}

/// What a rank moves in one round. A block's elements are named by their [numbers](Subarray).
struct Round {
    /// The part of the global array that this rank reads or writes.
    own_chunk: Range<usize>,
    /// The elements of this rank's block that lie in each rank's chunk.
    of_blocks: Vec<Range<usize>>,
    /// The elements of each rank's block that lie in this rank's chunk.
    of_chunk: Vec<Range<usize>>,
}

impl<T> Transfer<T> {
    fn rounds(&self) -> usize {
        self.domain / self.chunk
    }

    fn round(&self, round: usize) -> Round {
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
    fn check_cover(&self, block: &Block) -> io::Result<()> {
        let own = &block.ranges;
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
