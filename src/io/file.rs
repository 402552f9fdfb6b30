//! An open file: its position, its closing, and its record of failed writes.

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::call::{Call, no_bytes, recorded};
use super::handle::{Handle, end_of};
use super::opening::Access;
use super::replacement::Replacement;
use crate::comm::PrivateComm;
use crate::error::{Error, Result};
use crate::lifecycle::CallGuard;

/// A file that the ranks of a communicator have opened together. The [module](crate::io) has an example.
///
/// The file has one [position](Self::position), which is the same on all ranks. The methods that take no offset start
/// there, and move it past what they have read or written.
///
/// **End a file that you write with [`close`](Self::close)**, which tells whether every rank's every write has
/// succeeded. Dropping a file closes it on this rank, waits for no other, and reports nothing.
#[doc(alias = "MPI_File")]
#[derive(Debug)]
#[must_use]
pub struct File {
    pub(super) comm: PrivateComm,
    pub(super) path: PathBuf,
    access: Access,
    /// Libraries do not let two threads use one file at once.
    own: Mutex<Own>,
    /// Only the first rank has it.
    replacement: Option<Replacement>,
    pub(super) position: u64,
}

#[derive(Debug)]
struct Own {
    handle: Handle,
    /// The error of the first write that has failed.
    failure: Option<Error>,
}

impl File {
    pub(super) fn new(
        comm: PrivateComm,
        path: PathBuf,
        access: Access,
        handle: Handle,
        replacement: Option<Replacement>,
        position: u64,
    ) -> Self {
        Self { comm, path, access, own: Mutex::new(Own { handle, failure: None }), replacement, position }
    }

    /// The offset in bytes at which the next method that takes none will start. It makes no MPI call.
    #[doc(alias("MPI_File_get_position", "MPI_File_get_position_shared"))]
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
    pub fn seek(&mut self, offset: u64) -> Result<()> {
        recorded("seek", no_bytes, || {
            self.begin(Call::new("seek", format_args!("to {offset}")), end_of(offset, 0))?;
            self.position = offset;
            Ok(())
        })
    }

    /// The file's size in bytes, as this rank sees it.
    ///
    /// Calls `MPI_File_get_size`. Not collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files).
    #[doc(alias = "MPI_File_get_size")]
    #[track_caller]
    pub fn size(&self) -> Result<u64> {
        recorded("size", no_bytes, || self.alone("size", Handle::size))
    }

    /// Returns once all that the ranks have written is on the disk. On a file system that caches on each node, such as
    /// NFS, a rank is sure to read what another has written only after this.
    ///
    /// Calls `MPI_File_sync`. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files).
    #[doc(alias = "MPI_File_sync")]
    #[track_caller]
    pub fn sync(&mut self) -> Result<()> {
        recorded("sync", no_bytes, || {
            self.begin(Call::named("sync"), Ok(()))?;
            // MPI asks for a sync by the writers, a barrier, and then a sync by the readers.
            for _ in 0..2 {
                self.note_failure(self.comm.fail_together(self.alone("sync", Handle::sync)))?;
            }
            Ok(())
        })
    }

    /// Closes the file. `Ok` means that every write of every rank has succeeded, and then a file from
    /// [`replace`](Self::replace) is on the disk and has taken its path.
    ///
    /// Calls `MPI_File_close`, and for a replacement `MPI_File_sync` first. Collective.
    ///
    /// # Errors
    /// The error of the first write that failed on some rank, even if the program has already seen it. Also the other
    /// [errors of files](crate::io#errors-of-files).
    #[doc(alias = "MPI_File_close")]
    #[track_caller]
    pub fn close(self) -> Result<()> {
        const NAME: &str = "close";
        recorded(NAME, no_bytes, || {
            self.begin(Call::named(NAME), Ok(()))?;
            let guard = CallGuard::to_begin()?;
            let failed = |cause| Error::io(NAME, &self.path, cause);
            let Own { mut handle, failure } = self.own.into_inner().unwrap_or_else(PoisonError::into_inner);
            let mut written = failure.map_or(Ok(()), Err);
            let is_replacement = self.access == Access::Replace;
            if is_replacement && written.is_ok() {
                written = handle.sync(&guard).map_err(failed);
            }
            let closed = handle.close(&guard).map_err(failed);
            self.comm.fail_together(written.and(closed))?;
            if is_replacement {
                let committed = self.replacement.map_or(Ok(()), Replacement::commit);
                self.comm.fail_together(committed.map_err(failed))?;
            }
            Ok(())
        })
    }

    /// Does this rank's own part of an operation.
    #[inline]
    pub(super) fn alone<R>(
        &self,
        operation: &str,
        work: impl FnOnce(&mut Handle, &CallGuard) -> io::Result<R>,
    ) -> Result<R> {
        let guard = CallGuard::to_begin()?;
        let mut own = self.own.lock().unwrap_or_else(PoisonError::into_inner);
        work(&mut own.handle, &guard).map_err(|cause| self.error(operation, cause))
    }

    pub(super) fn error(&self, operation: &str, cause: io::Error) -> Error {
        Error::io(operation, &self.path, cause)
    }

    /// Passes on the result of a write, and keeps an error for [`Self::close`].
    #[inline]
    pub(super) fn note_failure(&self, written: Result<()>) -> Result<()> {
        if let Err(error) = &written {
            self.own.lock().unwrap_or_else(PoisonError::into_inner).failure.get_or_insert_with(|| error.clone());
        }
        written
    }
}
