//! Reading and writing slices: at offsets, and in rank order.

use std::io::{self, ErrorKind};

use super::call::{Begun, FileCall, recorded};
use super::file::File;
use super::handle::end_of;
use crate::base::plain::{self, Plain};
use crate::error::Result;

impl File {
    /// Writes `data` at `offset`, in bytes from the start. The [position](Self::position) stays where it is. Not
    /// collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files). After any, [`Self::close`] fails on every rank.
    #[doc(alias("MPI_File_write_at", "MPI_File_write"))]
    #[track_caller]
    pub fn write_at<T: Plain>(&self, offset: u64, data: &[T]) -> Result<()> {
        recorded("write_at", |()| size_of_val(data), || self.note_failure(self.write_own("write_at", offset, data)))
    }

    /// Reads from `offset`, in bytes from the start, and gives the number of whole elements that it has read. That is
    /// less than `room` has only at the end of the file, and the rest of `room` then stays as it is. Not collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files).
    #[doc(alias("MPI_File_read_at", "MPI_File_read"))]
    #[track_caller]
    pub fn read_at<T: Plain>(&self, offset: u64, room: &mut [T]) -> Result<usize> {
        recorded("read_at", |count| count * size_of::<T>(), || self.read_own("read_at", offset, room))
    }

    /// Does a [`Self::write_at`] on every rank, each with its own offset and data, which may be empty. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), on all ranks. After any, [`Self::close`] fails.
    #[doc(alias = "MPI_File_write_at_all")]
    #[track_caller]
    pub fn write_at_all<T: Plain>(&mut self, offset: u64, data: &[T]) -> Result<()> {
        const NAME: &str = "write_at_all";
        let bytes_of = |_: &()| size_of_val(data);
        recorded(NAME, bytes_of, || {
            let begun = self.begin(FileCall::named(NAME), end_of(offset, size_of_val(data)));
            self.note_failure(begun.and_then(|_| self.comm.fail_together(self.write_own(NAME, offset, data))))
        })
    }

    /// Does a [`Self::read_at`] on every rank, each with its own offset and room, and gives the number of elements that
    /// this rank has read. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), on all ranks.
    #[doc(alias = "MPI_File_read_at_all")]
    #[track_caller]
    pub fn read_at_all<T: Plain>(&mut self, offset: u64, room: &mut [T]) -> Result<usize> {
        const NAME: &str = "read_at_all";
        let bytes_of = |count: &usize| count * size_of::<T>();
        recorded(NAME, bytes_of, || {
            self.begin(FileCall::named(NAME), Ok(()))?;
            self.comm.fail_together(self.read_own(NAME, offset, room))
        })
    }

    /// Writes all ranks' slices at the [position](Self::position), one after another in rank order, and moves the
    /// position past them. The slices may differ in length, and may be empty.
    ///
    /// Calls `MPI_Allgather` for the lengths. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), on all ranks. After any, [`Self::close`] fails.
    #[doc(alias = "MPI_File_write_ordered")]
    #[track_caller]
    pub fn write_ordered<T: Plain>(&mut self, data: &[T]) -> Result<()> {
        const NAME: &str = "write_ordered";
        let bytes_of = |_: &()| size_of_val(data);
        recorded(NAME, bytes_of, || {
            let begun = self.begin(FileCall::named(NAME).with_slice(data), Ok(()));
            let written = begun.and_then(|Begun { own_offset, end, .. }| {
                self.comm.fail_together(self.write_own(NAME, own_offset, data))?;
                self.position = end;
                Ok(())
            });
            self.note_failure(written)
        })
    }

    /// Fills every rank's `room` from the [position](Self::position) on, in rank order, and moves the position past
    /// them all. The rooms may differ in length, and may be empty.
    ///
    /// Calls `MPI_Allgather` for the lengths. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), on all ranks: `UnexpectedEof` if the file is too short to fill
    /// every room. Nothing is read then.
    #[doc(alias = "MPI_File_read_ordered")]
    #[track_caller]
    pub fn read_ordered<T: Plain>(&mut self, room: &mut [T]) -> Result<()> {
        const NAME: &str = "read_ordered";
        let bytes = size_of_val(room);
        let bytes_of = |_: &()| bytes;
        recorded(NAME, bytes_of, || {
            let Begun { own_offset, end, left, .. } =
                self.begin(FileCall::named(NAME).with_slice(room).reading(), Ok(()))?;
            self.check_long_enough(NAME, &left, end)?;
            let read = self.alone(NAME, |handle| handle.read(own_offset, room));
            self.comm.fail_together(read)?;
            self.position = end;
            Ok(())
        })
    }

    /// Shares out the rest of the file in rank order, and moves the [position](Self::position) to its end. If the
    /// elements do not divide evenly, the first ranks get one more. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), on all ranks: `InvalidData` if the rest of the file is no
    /// whole number of elements, `UnexpectedEof` if the position is past its end, and `OutOfMemory` if a rank has no
    /// room for its share.
    #[track_caller]
    pub fn read_share<T: Plain>(&mut self) -> Result<Vec<T>> {
        const NAME: &str = "read_share";
        let bytes_of = |share: &Vec<T>| size_of_val(&share[..]);
        recorded(NAME, bytes_of, || {
            let Begun { left, .. } = self.begin(FileCall::named(NAME).with_elements::<T>().reading(), Ok(()))?;
            self.check_long_enough(NAME, &left, self.position)?;
            let left = left.end - left.start;
            let element = size_of::<T>();
            if !left.is_multiple_of(element as u64) {
                let position = self.position;
                let problem = format!(
                    "its {left} bytes from offset {position} on are no whole number of {element}-byte elements"
                );
                return Err(self.error(NAME, io::Error::new(ErrorKind::InvalidData, problem)));
            }
            let own = self.comm.share_of(left as usize / element);
            let own_offset = self.position + (own.start * element) as u64;
            let share = self.comm.fail_together(self.alone(NAME, |handle| {
                let mut share = bytemuck::try_zeroed_vec(own.len()).map_err(|()| ErrorKind::OutOfMemory)?;
                handle.read(own_offset, &mut share)?;
                Ok(share)
            }))?;
            self.position += left;
            Ok(share)
        })
    }

    #[inline]
    pub(super) fn write_own<T: Plain>(&self, operation: &str, offset: u64, data: &[T]) -> Result<()> {
        self.alone(operation, |handle| handle.write(offset, plain::bytes_of(data)))
    }

    /// The count comes from the file's size, so that no part of an element is read.
    #[inline]
    fn read_own<T: Plain>(&self, operation: &str, offset: u64, room: &mut [T]) -> Result<usize> {
        const { assert!(size_of::<T>() > 0, "a file cannot hold a zero-sized type") };
        self.alone(operation, |handle| {
            let count = handle.bytes_at(offset, size_of_val(room))? / size_of::<T>();
            handle.read(offset, &mut room[..count])?;
            Ok(count)
        })
    }
}
