//! The ways to end a file: closing it, by a call or after a closure, and giving it up.

use std::mem;
use std::path::Path;
use std::time::Duration;

use super::call::{FileCall, no_bytes, recorded};
use super::file::File;
use super::opening::Access;
use super::replacement::Replacement;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::lifecycle::{self, watchdog};

/// How long a rank whose closure has failed waits for the others before it says so.
const TIME_BEFORE_WARNING: Duration = Duration::from_secs(10);

/// Ends the job if a panic is caught outside a closure, since the other ranks wait for this one at its end.
struct PanicGuard;

impl Drop for PanicGuard {
    #[inline]
    fn drop(&mut self) {
        lifecycle::abort_if_unwinding();
    }
}

impl File {
    /// Writes a checkpoint: `write` fills a new file, which then takes the place of `path`. The [module](crate::io) has
    /// an example.
    ///
    /// It is [`Self::replace`] and [`Self::close_after`] in one, so closing cannot be forgotten. If `write` gives an
    /// error on any rank, `path` stays as it is. Collective.
    ///
    /// # Errors
    /// Those of [`Self::replace`] and [`Self::close_after`], on all ranks.
    #[track_caller]
    pub fn replace_with<R>(
        comm: &Communicator,
        path: impl AsRef<Path>,
        write: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        Self::replace(comm, path)?.close_after(write)
    }

    /// Runs `body`, and [closes](Self::close) the file if that has succeeded on every rank. Otherwise every rank
    /// [abandons](Self::abandon) the file.
    ///
    /// When `body` fails on one rank, the other ranks get its error from their next collective method of the file. That
    /// rank waits until their closures have ended, and says so after ten seconds. A panic that leaves `body` ends a job
    /// of several ranks. Collective.
    ///
    /// # Errors
    /// That of `body` on this rank, or else on another. Also those of [`Self::close`].
    #[track_caller]
    pub fn close_after<R>(mut self, body: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let panic_guard = PanicGuard;
        let result = body(&mut self);
        mem::forget(panic_guard);

        let own = result.as_ref().map(drop).map_err(Error::clone);
        let watch = result.as_ref().err().filter(|_| lifecycle::has_peers()).map(|error| {
            let what = format!("failed in a file's closure, which ends only on all ranks together: {error}");
            watchdog::watch_for(TIME_BEFORE_WARNING, what)
        });
        let on_all_ranks = recorded("close", no_bytes, || self.meet_after_closure(own));
        drop(watch);

        match result.and_then(|value| on_all_ranks.and(Ok(value))) {
            Ok(value) => self.close().and(Ok(value)),
            Err(error) => {
                self.abandon();
                Err(error)
            }
        }
    }

    /// Closes the file. `Ok` means that every write of every rank has succeeded, and then a file from
    /// [`replace`](Self::replace) is on the disk and has taken its path. Collective.
    ///
    /// # Errors
    /// The error of the first write that failed on some rank, even if the program has already seen it. Also the other
    /// [errors of files](crate::io#errors-of-files).
    #[doc(alias = "MPI_File_close")]
    #[track_caller]
    #[inline]
    pub fn close(mut self) -> Result<()> {
        const NAME: &str = "close";
        recorded(NAME, no_bytes, || {
            let mut written = self.dismiss_losses();
            self.begin(FileCall::named(NAME), Ok(()))?;
            let path = self.handle.path.clone();
            let failed = |cause| Error::io(NAME, &path, cause);
            let is_replacement = self.access == Access::Replace;
            if is_replacement && written.is_ok() {
                written = self.handle.sync().map_err(failed);
            }
            let closed = self.handle.close().map_err(failed);
            self.comm.fail_together(written.and(closed))?;
            if is_replacement {
                let committed = self.replacement.map_or(Ok(()), Replacement::commit);
                self.comm.fail_together(committed.map_err(failed))?;
            }
            Ok(())
        })
    }

    /// Gives the file up on purpose. A file from [`replace`](Self::replace) is removed and replaces nothing. Any other
    /// keeps what has been written, and a write that has failed is forgotten.
    ///
    /// Every rank calls this in place of [`Self::close`]. It makes no MPI call, and waits for no other rank.
    #[inline]
    pub fn abandon(mut self) {
        let _ = self.dismiss_losses();
        let _ = self.handle.close();
    }

    /// Keeps the file from failing the job, and gives the error of its first failed write.
    #[inline]
    fn dismiss_losses(&mut self) -> Result<()> {
        if let Some(unclosed) = self.unclosed.take() {
            unclosed.dismiss();
        }
        let Some((error, loss)) = self.failure.take() else { return Ok(()) };
        loss.dismiss();
        Err(error)
    }
}
