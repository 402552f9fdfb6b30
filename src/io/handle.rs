//! One rank's open file, and the reads and writes that the rank makes alone.

use std::fs;
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use super::caches;
use crate::base::copy::Byte;
use crate::base::plain::{Plain, bytes_of_mut};
use crate::error::Error;
use crate::lifecycle::PendingLoss;

/// macOS refuses 2^31 bytes at once.
const LONGEST_WRITE: usize = 1 << 30;

/// The cause for a wrong argument.
#[inline]
pub(super) fn refused(problem: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, problem)
}

/// What is lost if a file is not closed after this error.
#[inline]
pub(super) fn unreported(failure: &Error) -> PendingLoss {
    PendingLoss::new(format!(
        "a file was never closed, and a write to it has failed: {failure}. Call `close`, or `abandon` to give it up."
    ))
}

#[derive(Debug)]
pub(super) struct Handle {
    pub(super) system: fs::File,
    /// As the user has given it.
    pub(super) path: PathBuf,
    is_writable: bool,
    /// The file is known to be at least this long.
    known_size: AtomicU64,
    /// `ulimit -f` has been seen to allow a file of this size.
    allowed_size: AtomicU64,
}

impl Handle {
    #[inline]
    pub(super) fn new(system: fs::File, path: &Path, is_writable: bool) -> io::Result<Self> {
        let kind = system.metadata()?.file_type();
        if kind.is_dir() {
            return Err(Errno::ISDIR.into());
        }
        if kind.is_fifo() {
            return Err(Errno::SPIPE.into());
        }
        if is_writable {
            caches::write_directly(&system);
        }
        Ok(Self { system, path: path.into(), is_writable, known_size: 0.into(), allowed_size: 0.into() })
    }

    /// It is never a cached size.
    #[inline]
    pub(super) fn size(&self) -> io::Result<u64> {
        caches::refresh_size(&self.system);
        let size = (&self.system).seek(SeekFrom::End(0))?;
        self.known_size.store(size, Relaxed);
        Ok(size)
    }

    /// How many of the `len` bytes at `offset` the file has.
    #[inline]
    pub(super) fn bytes_at(&self, offset: u64, len: usize) -> io::Result<usize> {
        if end_of(offset, len)? <= self.known_size.load(Relaxed) {
            return Ok(len);
        }
        Ok(self.size()?.saturating_sub(offset).min(len as u64) as usize)
    }

    /// Fills all of `room`.
    #[inline]
    pub(super) fn read<T: Plain>(&self, offset: u64, room: &mut [T]) -> io::Result<()> {
        // SAFETY: the system writes only initialised bytes.
        self.read_bytes(offset, unsafe { bytes_of_mut(room) })
    }

    #[inline]
    fn read_bytes(&self, mut offset: u64, mut room: &mut [Byte]) -> io::Result<()> {
        let shorter = || io::Error::new(ErrorKind::UnexpectedEof, "the file has become shorter");
        if self.bytes_at(offset, room.len())? < room.len() {
            return Err(shorter());
        }
        while !room.is_empty() {
            match rustix::io::pread(&self.system, &mut *room, offset).map(|(read, _)| read.len()) {
                Ok(0) => return Err(shorter()),
                Ok(read) => {
                    room = &mut room[read..];
                    offset += read as u64;
                }
                Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Writes all of `data`.
    #[inline]
    pub(super) fn write(&self, mut offset: u64, mut data: &[Byte]) -> io::Result<()> {
        if !self.is_writable {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the file was opened only for reading"));
        }
        let end = end_of(offset, data.len())?;
        if end > self.allowed_size.load(Relaxed) && !data.is_empty() {
            check_size_limit(end)?;
            self.allowed_size.store(end, Relaxed);
        }
        // std and rustix take only initialised bytes, which a struct's padding is not.
        while !data.is_empty() {
            let len = data.len().min(LONGEST_WRITE);
            // SAFETY: the descriptor is open, and the call only reads that many bytes.
            match unsafe { libc::pwrite(self.system.as_raw_fd(), data.as_ptr().cast(), len, offset as _) } {
                0 => return Err(ErrorKind::WriteZero.into()),
                written @ 1.. => {
                    data = &data[written as usize..];
                    offset += written as u64;
                }
                _ if io::Error::last_os_error().kind() == ErrorKind::Interrupted => {}
                _ => return Err(io::Error::last_os_error()),
            }
        }
        Ok(())
    }

    /// Returns once what this rank has written is on the disk.
    #[inline]
    pub(super) fn sync(&self) -> io::Result<()> {
        if self.is_writable { self.system.sync_all() } else { Ok(()) }
    }

    #[inline]
    pub(super) fn close(mut self) -> io::Result<()> {
        let flushed = self.flush();
        self.is_writable = false;
        flushed
    }

    /// On a network's file system, a write may turn out to have failed only when the file is closed. `fs::File` does
    /// not report that, but closing a copy of its descriptor has the same effect.
    #[inline]
    fn flush(&self) -> io::Result<()> {
        if !self.is_writable {
            return Ok(());
        }
        // The process may have no descriptor to spare.
        let Ok(copy) = self.system.try_clone() else { return self.sync() };
        // SAFETY: the descriptor is ours to close.
        if unsafe { libc::close(copy.into_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        if let Err(cause) = self.flush() {
            drop(unreported(&Error::io("drop", &self.path, cause)));
        }
    }
}

/// Where `len` bytes at `offset` end, if a file can be that long.
#[inline]
pub(super) fn end_of(offset: u64, len: usize) -> io::Result<u64> {
    let end = offset.checked_add(len as u64).filter(|end| i64::try_from(*end).is_ok());
    end.ok_or_else(|| refused(format!("{len} bytes at offset {offset} lie beyond any file")))
}

/// A write past the limit would end the process with a signal.
#[inline]
fn check_size_limit(size: u64) -> io::Result<()> {
    let Some(limit) = getrlimit(Resource::Fsize).current.filter(|limit| size > *limit) else { return Ok(()) };
    let problem = format!("File too large: it would have {size} bytes, but the limit (`ulimit -f`) is {limit}");
    Err(io::Error::new(ErrorKind::FileTooLarge, problem))
}
