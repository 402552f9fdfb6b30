//! Having the library create a file, since only it knows how to apply hints such as `striping_factor`.
//!
//! The library never sees the file's real name. Open MPI locks a semaphore of that name, which a killed job leaves
//! locked, and libraries fail on names that are very short, are long or have a colon.

use std::ffi::{CString, OsStr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::permissions::PRIVATE;
use crate::api;
use crate::comm::{Communicator, Info};
use crate::error::{Error, Result};

/// Creates an empty file in `folder`, unless there is one of that name. `token` is a random number.
#[inline]
pub(super) fn create_with_hints(
    folder: &OwnedFd,
    name: &OsStr,
    is_private: bool,
    token: u64,
    hints: &Info,
) -> io::Result<()> {
    let folder = PathBuf::from(format!("/dev/fd/{}", folder.as_raw_fd()));
    let path = folder.join(name);
    if path.exists() {
        return Ok(());
    }
    // In here, no other user can open the file before it has its permissions.
    let workroom = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir_in(&folder)?;
    let new = workroom.path().join(format!("{token:016x}"));
    match create(&new, hints) {
        // A library that has no files has no hints for them either.
        Err(Error::NotSupported(_)) => drop(fs::File::create(&new)?),
        created => created.map_err(io::Error::other)?,
    }
    if is_private {
        fs::set_permissions(&new, fs::Permissions::from_mode(PRIVATE))?;
    }
    // A link never takes the place of a file that another program has just made. Some file systems have none.
    if fs::hard_link(&new, &path).is_err() && !path.exists() {
        fs::rename(&new, &path)?;
    }
    Ok(())
}

#[inline]
fn create(path: &Path, hints: &Info) -> Result<()> {
    let name = CString::new(path.as_os_str().as_bytes()).unwrap_or_default();
    let mode = api::MPI_MODE_CREATE | api::MPI_MODE_RDWR;
    let mut file = api::MPI_FILE_NULL;
    // It is a collective on `MPI_COMM_SELF`.
    let alone = Communicator::of_self();
    let _turn = alone.take_turn("File::open")?;
    // SAFETY: the name is a C string, and the file is closed only once it has been opened.
    unsafe {
        hints.with_raw(|hints| api::MPI_File_open(api::MPI_COMM_SELF, name.as_ptr(), mode, hints, &mut file))?;
        Ok(api::MPI_File_close(&mut file)?)
    }
}
