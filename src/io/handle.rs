//! One rank's open file, and the reads and writes that the rank makes alone.

use std::ffi::{CString, c_int};
use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

use crate::api::{self, MPI_BYTE, MPI_File, MPI_Offset, MPI_Status};
use crate::base::pieces::pieces;
use crate::comm::{Communicator, Info};
use crate::error::Error;
use crate::library;
use crate::lifecycle::{self, CallGuard, OwnedHandle};

/// Linux moves less than 2 GiB in one call, and some libraries count a transfer's bytes in an `int`.
const LONGEST_TRANSFER: usize = 1 << 30;
/// Open MPI builds further names from a file's, in buffers of about 256 bytes.
const LONGEST_PLAIN_PATH: usize = 200;

impl lifecycle::Handle for MPI_File {
    fn needs_freeing(self) -> bool {
        self != api::MPI_FILE_NULL
    }

    unsafe fn free(mut self, _: &CallGuard) -> Result<(), api::Error> {
        // SAFETY: the caller gives up a live file, which no other rank shares.
        unsafe { api::MPI_File_close(&mut self) }
    }
}

/// Whether every library takes the path as it is. See `Defect::ColonInPath`.
pub(super) fn is_plain(path: &Path) -> bool {
    let bytes = path.as_os_str().as_bytes();
    bytes.len() <= LONGEST_PLAIN_PATH && !bytes.contains(&b':')
}

/// `MPI_File_open`, on this rank alone.
pub(super) fn open_alone(_: &CallGuard, path: &Path, mode: c_int, hints: &Info) -> io::Result<OwnedHandle<MPI_File>> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    let mut raw = api::MPI_FILE_NULL;
    // It is a collective on `MPI_COMM_SELF`.
    let _turn = Communicator::of_self().take_turn("File::open").map_err(io::Error::other)?;
    // SAFETY: the name is a C string, and the file is new, so it has no other owner.
    unsafe {
        hints
            .with_raw(|hints| api::MPI_File_open(api::MPI_COMM_SELF, name.as_ptr(), mode, hints, &mut raw))
            .map_err(from_library)?;
        let handle = OwnedHandle::new(raw);
        api::MPI_File_set_errhandler(raw, api::MPI_ERRORS_RETURN).map_err(from_library)?;
        Ok(handle)
    }
}

/// The cause for a wrong argument.
pub(super) fn refused(problem: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, problem)
}

fn from_library(error: api::Error) -> io::Error {
    io::Error::other(Error::from_api("the library has failed", error))
}

#[derive(Debug)]
pub(super) struct Handle {
    raw: OwnedHandle<MPI_File>,
    /// The same file, opened without MPI. The libraries do not say why a call has failed, but the system does.
    system: fs::File,
    is_writable: bool,
    /// The file is known to be at least this long.
    known_size: u64,
    /// `ulimit -f` has been seen to allow a file of this size.
    allowed_size: u64,
}

impl Handle {
    /// Opens with MPI the file that `system` has open, which is at `path`.
    pub(super) fn open(
        guard: &CallGuard,
        system: fs::File,
        path: &Path,
        is_writable: bool,
        hints: &Info,
    ) -> io::Result<Self> {
        let mode = if is_writable { api::MPI_MODE_RDWR } else { api::MPI_MODE_RDONLY };
        let alias = format!("/dev/fd/{}", system.as_raw_fd());
        let raw = open_alone(guard, if is_plain(path) { path } else { alias.as_ref() }, mode, hints)?;
        Ok(Self { raw, system, is_writable, known_size: 0, allowed_size: 0 })
    }

    pub(super) fn size(&mut self, _: &CallGuard) -> io::Result<u64> {
        let mut size = 0;
        // SAFETY: a live file.
        unsafe { api::MPI_File_get_size(self.raw.raw(), &mut size) }.map_err(from_library)?;
        self.known_size = size as u64;
        Ok(self.known_size)
    }

    /// How many of the `len` bytes at `offset` the file has.
    pub(super) fn bytes_at(&mut self, guard: &CallGuard, offset: u64, len: usize) -> io::Result<usize> {
        if end_of(offset, len)? > self.known_size {
            self.size(guard)?;
        }
        Ok(self.known_size.saturating_sub(offset).min(len as u64) as usize)
    }

    /// Fills all of `room`.
    pub(super) fn read(&mut self, _: &CallGuard, offset: u64, room: &mut [u8]) -> io::Result<()> {
        end_of(offset, room.len())?;
        for piece in transfers(room.len()) {
            let offset = offset + piece.start as u64;
            let room = &mut room[piece];
            let start = room.as_mut_ptr().cast();
            // SAFETY: a live file, and room for that many bytes.
            let read = transfer(room.len(), |len, status| unsafe {
                api::MPI_File_read_at(self.raw.raw(), offset as MPI_Offset, start, len, MPI_BYTE, status)
            });
            // The same read without MPI tells the cause.
            read.or_else(|failure| self.system.read_exact_at(room, offset).and(Err(failure)))?;
        }
        Ok(())
    }

    pub(super) fn check_writable(&self) -> io::Result<()> {
        let refusal = || io::Error::new(ErrorKind::PermissionDenied, "the file was opened only for reading");
        if self.is_writable { Ok(()) } else { Err(refusal()) }
    }

    /// Writes all of `data`.
    pub(super) fn write(&mut self, _: &CallGuard, offset: u64, data: &[u8]) -> io::Result<()> {
        self.check_writable()?;
        let end = end_of(offset, data.len())?;
        if end > self.allowed_size && !data.is_empty() {
            check_size_limit(end)?;
            self.allowed_size = end;
        }
        for piece in transfers(data.len()) {
            let offset = offset + piece.start as u64;
            let data = &data[piece];
            // SAFETY: a live file, and that many bytes.
            let written = transfer(data.len(), |len, status| unsafe {
                api::MPI_File_write_at(
                    self.raw.raw(),
                    offset as MPI_Offset,
                    data.as_ptr().cast(),
                    len,
                    MPI_BYTE,
                    status,
                )
            });
            // The same write without MPI tells the cause.
            written.or_else(|failure| self.system.write_all_at(data, offset).and(Err(failure)))?;
        }
        Ok(())
    }

    /// Returns once what this rank has written is on the disk.
    pub(super) fn sync(&mut self, _: &CallGuard) -> io::Result<()> {
        if !self.is_writable {
            return Ok(());
        }
        // SAFETY: a live file.
        let synced = unsafe { api::MPI_File_sync(self.raw.raw()) };
        synced.or_else(|failure| self.system.sync_all().and(Err(from_library(failure))))
    }

    pub(super) fn close(self, guard: &CallGuard) -> io::Result<()> {
        // On NFS the first close is where a full disk shows, and neither `drop` nor every library reports that.
        // SAFETY: the descriptor is ours to close.
        let has_failed = unsafe { libc::close(self.system.into_raw_fd()) } != 0;
        let flushed = if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) };
        // SAFETY: the file is live, and this is its last use.
        let closed = unsafe { lifecycle::Handle::free(self.raw.into_raw(), guard) };
        flushed.and(closed.map_err(from_library))
    }
}

/// Where `len` bytes at `offset` end, if a file can be that long.
pub(super) fn end_of(offset: u64, len: usize) -> io::Result<u64> {
    let end = offset.checked_add(len as u64).filter(|end| i64::try_from(*end).is_ok());
    end.ok_or_else(|| refused(format!("{len} bytes at offset {offset} lie beyond any file")))
}

/// A write past the limit would end the process with a signal.
fn check_size_limit(size: u64) -> io::Result<()> {
    let Some(limit) = getrlimit(Resource::Fsize).current.filter(|limit| size > *limit) else { return Ok(()) };
    let problem = format!("File too large: it would have {size} bytes, but the limit (`ulimit -f`) is {limit}");
    Err(io::Error::new(ErrorKind::FileTooLarge, problem))
}

fn transfers(len: usize) -> impl Iterator<Item = Range<usize>> {
    pieces(len, LONGEST_TRANSFER.min(library::int_limit())).filter(|piece| !piece.is_empty())
}

/// Makes a `call` that moves `len` bytes and fills a status. It has failed unless it has moved them all: see
/// `Defect::ShortWrite`.
#[inline]
fn transfer(len: usize, call: impl FnOnce(c_int, &mut MPI_Status) -> Result<(), api::Error>) -> io::Result<()> {
    let mut status = MPI_Status::default();
    call(len as c_int, &mut status).map_err(from_library)?;
    // SAFETY: the callers have a guard, and the call has filled the status.
    let moved = unsafe { library::bytes_in(&status) };
    if moved as usize == len {
        Ok(())
    } else {
        Err(io::Error::other(format!("the library moved {moved} of {len} bytes")))
    }
}
