//! An open file: its position, and its record of failed writes.

use std::io;
use std::sync::OnceLock;

use super::caches::forget_contents;
use super::call::{FileCall, no_bytes, recorded};
use super::handle::{Handle, end_of, unreported};
use super::opening::Access;
use super::replacement::Replacement;
use crate::comm::PrivateComm;
use crate::error::{Error, Result};
use crate::lifecycle::{CallGuard, PendingLoss};

/// A file that the ranks of a communicator have opened together. The [module](crate::io) has an example.
///
/// The file has one [position](Self::position), which is the same on all ranks. The methods that take no offset start
/// there, and move it past what they have read or written.
///
/// **End a file that you write with [`close`](Self::close)**, which tells whether every rank's every write has
/// succeeded, or let [`replace_with`](Self::replace_with) or [`close_after`](Self::close_after) do that. To give a file
/// up, call [`abandon`](Self::abandon).
///
/// Dropping a file closes it on this rank, and waits for no other. If that loses data, because the file is from
/// [`replace`](Self::replace) or a write to it has failed, the rank says so. The program goes on, but when it ends,
/// **the job fails** with status 1. The same holds for a file that is still open then.
#[doc(alias = "MPI_File")]
#[derive(Debug)]
#[must_use]
pub struct File {
    pub(super) comm: PrivateComm,
    pub(super) access: Access,
    pub(super) handle: Handle,
    /// The error of the first write that has failed.
    pub(super) failure: OnceLock<(Error, PendingLoss)>,
    /// Only the first rank has it.
    pub(super) replacement: Option<Replacement>,
    /// It comes with `replacement`.
    pub(super) unclosed: Option<PendingLoss>,
    pub(super) position: u64,
}

impl File {
    #[inline]
    pub(super) fn new(
        comm: PrivateComm,
        access: Access,
        handle: Handle,
        replacement: Option<Replacement>,
        position: u64,
    ) -> Self {
        let unclosed = replacement.as_ref().map(|_| {
            PendingLoss::new(format!(
                "the replacement of \"{}\" was never closed, so what was written to it is lost. Use \
                 `File::replace_with`, or call `close`, or `abandon` to give it up.",
                handle.path.display()
            ))
        });
        Self { comm, access, handle, failure: OnceLock::new(), replacement, unclosed, position }
    }

    /// The offset in bytes at which the next method that takes none will start. It makes no MPI call.
    #[doc(alias("MPI_File_get_position", "MPI_File_get_position_shared"))]
    #[inline]
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Moves the [position](Self::position) to `offset`, in bytes from the start. All ranks give the same offset.
    ///
    /// It makes no call on the file. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files): `InvalidInput` if the ranks' offsets differ.
    #[doc(alias("MPI_File_seek", "MPI_File_seek_shared"))]
    #[track_caller]
    #[inline]
    pub fn seek(&mut self, offset: u64) -> Result<()> {
        recorded("seek", no_bytes, || {
            self.begin(FileCall::new("seek", format_args!("to {offset}")), end_of(offset, 0))?;
            self.position = offset;
            Ok(())
        })
    }

    /// The file's size in bytes. Not collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files).
    #[doc(alias = "MPI_File_get_size")]
    #[track_caller]
    #[inline]
    pub fn size(&self) -> Result<u64> {
        recorded("size", no_bytes, || self.alone("size", Handle::size))
    }

    /// Returns once all that the ranks have written is on the disk. On a file system that caches on each node, such as
    /// NFS, a rank is sure to read what another has written only after this. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files).
    #[doc(alias = "MPI_File_sync")]
    #[track_caller]
    #[inline]
    pub fn sync(&mut self) -> Result<()> {
        recorded("sync", no_bytes, || {
            self.begin(FileCall::named("sync"), Ok(()))?;
            self.note_failure(self.comm.fail_together(self.alone("sync", Handle::sync)))?;
            forget_contents(&self.handle.system);
            Ok(())
        })
    }

    /// Does this rank's own part of an operation.
    #[inline]
    pub(super) fn alone<R>(&self, operation: &str, work: impl FnOnce(&Handle) -> io::Result<R>) -> Result<R> {
        // The work makes no MPI call, so other threads need not wait for it.
        drop(CallGuard::to_begin()?);
        work(&self.handle).map_err(|cause| self.error(operation, cause))
    }

    #[inline]
    pub(super) fn error(&self, operation: &str, cause: io::Error) -> Error {
        Error::io(operation, &self.handle.path, cause)
    }

    /// Passes on the result of a write, and keeps an error for [`Self::close`].
    #[inline]
    pub(super) fn note_failure(&self, written: Result<()>) -> Result<()> {
        if let Err(error) = &written {
            self.failure.get_or_init(|| (error.clone(), unreported(error)));
        }
        written
    }
}
