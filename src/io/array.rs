//! Reading and writing an array of several dimensions.
//!
//! In each round of the [schedule](super::schedule), an alltoall carries the elements between the ranks' blocks and the
//! chunks. A rank whose read or write has failed still takes part in the later rounds.

use std::iter;
use std::ops::Range;

use super::block::Block;
use super::call::{Begun, FileCall, recorded};
use super::file::File;
use super::handle::end_of;
use super::parcels::{Parcels, Side, copy_runs, grow};
use super::schedule::{Round, Schedule};
use super::subarray::Subarray;
use crate::base::pieces::pieces;
use crate::base::plain::Plain;
use crate::error::Result;

const WRITE: &str = "write_array";
const READ: &str = "read_array";

impl File {
    /// Writes a global array at the [position](Self::position), and moves the position past it. Each rank gives its
    /// [`Block`], and the array `local` that holds the block's elements. The blocks must cover the global array, and
    /// must not overlap.
    ///
    /// It does the job of a subarray view and `MPI_File_write_all`. If the blocks are of like size, a rank needs a few
    /// MiB beside its array. Calls `MPI_Alltoallv`. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), on all ranks: `InvalidInput` if a block does not fit its
    /// arrays, or if the blocks overlap or leave a gap. After any, [`Self::close`] fails.
    #[doc(alias("MPI_File_write_all", "MPI_File_set_view"))]
    #[track_caller]
    pub fn write_array<T: Plain>(&mut self, block: &Block, local: &[T]) -> Result<()> {
        let bytes_of = |_: &()| block.own_len() * size_of::<T>();
        recorded(WRITE, bytes_of, || {
            let begun =
                self.begin_array::<T>(FileCall::new(WRITE, format_args!("of {:?}", block.global)), block, local.len());
            let written = begun.and_then(|Begun { checked: (in_local, end), .. }| {
                let schedule = Schedule::new::<T>(&self.comm, block)?;
                self.comm.fail_together(schedule.check_cover().map_err(|cause| self.error(WRITE, cause)))?;
                self.comm.fail_together(match schedule.own_slab() {
                    Some(slab) => self.write_slab(slab, schedule.chunk, &in_local, local),
                    None => self.write_in_rounds(&schedule, &in_local, local),
                })?;
                self.position = end;
                Ok(())
            });
            self.note_failure(written)
        })
    }

    /// Reads a global array at the [position](Self::position), and moves the position past it. Each rank gets the
    /// elements of its [`Block`] into `local`. The blocks need not be those that were written, and may overlap or leave
    /// gaps.
    ///
    /// It does the job of a subarray view and `MPI_File_read_all`. If the blocks are of like size, a rank needs a few
    /// MiB beside its array, and two more for each further rank that reads the same elements. Calls `MPI_Alltoallv`.
    /// Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), on all ranks: `InvalidInput` if a block does not fit its
    /// arrays, and `UnexpectedEof` if the file is too short for the global array. Nothing is read then.
    #[doc(alias("MPI_File_read_all", "MPI_File_set_view"))]
    #[track_caller]
    pub fn read_array<T: Plain>(&mut self, block: &Block, local: &mut [T]) -> Result<()> {
        let bytes_of = |_: &()| block.own_len() * size_of::<T>();
        recorded(READ, bytes_of, || {
            let call = FileCall::new(READ, format_args!("of {:?}", block.global)).reading();
            let Begun { checked: (in_local, end), left, .. } = self.begin_array::<T>(call, block, local.len())?;
            self.check_long_enough(READ, &left, end)?;
            let schedule = Schedule::new::<T>(&self.comm, block)?;
            self.comm.fail_together(match schedule.own_slab() {
                Some(slab) => self.read_slab(slab, schedule.chunk, &in_local, local),
                None => self.read_in_rounds(&schedule, &in_local, local),
            })?;
            self.position = end;
            Ok(())
        })
    }

    /// Gives the block's place in the rank's own array, and the offset at which the global array ends. Collective.
    fn begin_array<T>(&self, call: FileCall, block: &Block, local_len: usize) -> Result<Begun<(Subarray, u64)>> {
        let in_local = block.place_in(local_len, size_of::<T>());
        let checked =
            in_local.and_then(|in_local| Ok((in_local, end_of(self.position, block.global_len() * size_of::<T>())?)));
        self.begin(call.with_elements::<T>(), checked)
    }

    fn write_slab<T: Plain>(&self, slab: Range<usize>, step: usize, in_local: &Subarray, local: &[T]) -> Result<()> {
        let mut chunk = Vec::with_capacity(step.min(slab.len()));
        pieces(slab.len(), step).try_for_each(|numbers| {
            chunk.clear();
            for run in in_local.runs(numbers.clone()) {
                chunk.extend_from_slice(&local[run]);
            }
            self.write_elements(slab.start + numbers.start, &chunk)
        })
    }

    fn read_slab<T: Plain>(&self, slab: Range<usize>, step: usize, in_local: &Subarray, local: &mut [T]) -> Result<()> {
        let mut chunk = bytemuck::zeroed_vec(step.min(slab.len()));
        pieces(slab.len(), step).try_for_each(|numbers| {
            self.read_elements(slab.start + numbers.start, &mut chunk[..numbers.len()])?;
            copy_runs(&chunk, iter::once(0..numbers.len()), local, in_local.runs(numbers));
            Ok(())
        })
    }

    /// Collective.
    fn write_in_rounds<T: Plain>(&self, schedule: &Schedule, in_local: &Subarray, local: &[T]) -> Result<()> {
        let mut parcels = Parcels::new();
        let mut chunk = Vec::new();
        let mut written = Ok(());
        for round in 0..schedule.rounds() {
            let Round { own_chunk, of_blocks, of_chunk } = schedule.round(round);
            grow(&mut chunk, own_chunk.len());
            let from = Side { numbers: &of_blocks, first: 0, place: &|_| in_local };
            let to = Side { numbers: &of_chunk, first: own_chunk.start, place: &|rank| &schedule.blocks[rank] };
            parcels.exchange(&self.comm, from, local, to, &mut chunk)?;
            written = written.and_then(|()| self.write_elements(own_chunk.start, &chunk[..own_chunk.len()]));
        }
        written
    }

    /// Collective.
    fn read_in_rounds<T: Plain>(&self, schedule: &Schedule, in_local: &Subarray, local: &mut [T]) -> Result<()> {
        let mut parcels = Parcels::new();
        let mut chunk = Vec::new();
        let mut read = Ok(());
        for round in 0..schedule.rounds() {
            let Round { own_chunk, of_blocks, of_chunk } = schedule.round(round);
            grow(&mut chunk, own_chunk.len());
            if of_chunk.iter().any(|numbers| !numbers.is_empty()) {
                read = read.and_then(|()| self.read_elements(own_chunk.start, &mut chunk[..own_chunk.len()]));
            }
            let from = Side { numbers: &of_chunk, first: own_chunk.start, place: &|rank| &schedule.blocks[rank] };
            let to = Side { numbers: &of_blocks, first: 0, place: &|_| in_local };
            parcels.exchange(&self.comm, from, &chunk, to, local)?;
        }
        read
    }

    /// `start` is an index in the global array.
    fn write_elements<T: Plain>(&self, start: usize, data: &[T]) -> Result<()> {
        self.write_own(WRITE, self.position + (start * size_of::<T>()) as u64, data)
    }

    /// `start` is an index in the global array.
    fn read_elements<T: Plain>(&self, start: usize, room: &mut [T]) -> Result<()> {
        let offset = self.position + (start * size_of::<T>()) as u64;
        self.alone(READ, |handle| handle.read(offset, room))
    }
}
