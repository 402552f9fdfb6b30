//! Opening a file so that it fails on every rank or on none.
//!
//! The first rank goes first, since it may create or empty the file. Each rank opens it without MPI and then with MPI,
//! so that a failure has the system's own cause.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags, fchmod, openat};
use rustix::io::Errno;

use super::file::File;
use super::handle::{self, Handle, refused};
use super::replacement::{Place, Replacement};
use crate::api;
use crate::base::digest;
use crate::comm::{Communicator, Info, PrivateComm};
use crate::error::{Error, Result};
use crate::lifecycle::CallGuard;

/// How often the ranks try to open a file that another job is replacing.
const MOST_ATTEMPTS: usize = 100;

/// What [`File::open_with`] opens a file for. Every way but the first allows both reading and writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Access {
    /// Reading a file that exists, as [`File::open`] does.
    Read,
    /// Writing a new or emptied file, as [`File::create`] does.
    Create,
    /// Writing a file that takes the path only when it is whole, as [`File::replace`] does.
    Replace,
    /// Changing a file that exists. Its contents stay, and the position is at its start.
    Update,
    /// Adding to a file, which is created if it is missing. Its contents stay, and the position is at its end.
    Append,
}

impl Access {
    fn name(self) -> &'static str {
        match self {
            Self::Read => "open",
            Self::Create => "create",
            Self::Replace => "replace",
            Self::Update => "update",
            Self::Append => "append to",
        }
    }

    /// The flags of the first rank's `open`, besides those of the others'.
    fn creation(self) -> OFlags {
        match self {
            Self::Read | Self::Update => OFlags::empty(),
            Self::Create => OFlags::CREATE | OFlags::TRUNC,
            Self::Replace | Self::Append => OFlags::CREATE,
        }
    }
}

impl File {
    /// Opens a file for reading. All ranks give the same path. If another job is [replacing](Self::replace) it, all get
    /// the old file or all get the new one.
    ///
    /// Calls `MPI_File_open`. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), such as `NotFound`.
    #[doc(alias = "MPI_File_open")]
    #[track_caller]
    pub fn open(comm: &Communicator, path: impl AsRef<Path>) -> Result<Self> {
        open(comm, path.as_ref(), Access::Read, &Info::null())
    }

    /// Creates a file, or empties one that exists. For a checkpoint, use [`Self::replace`].
    ///
    /// Calls `MPI_File_open`. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), such as `PermissionDenied`.
    #[doc(alias = "MPI_File_open")]
    #[track_caller]
    pub fn create(comm: &Communicator, path: impl AsRef<Path>) -> Result<Self> {
        open(comm, path.as_ref(), Access::Create, &Info::null())
    }

    /// Begins a new file that takes the place of `path` when it is [closed](Self::close). Until then `path` stays as it
    /// is, so a job that is killed at any moment leaves the old file or the new one, whole. A file that is dropped, or
    /// in which a write has failed, replaces nothing.
    ///
    /// The new file is written in the same folder, under a hidden name that ends in `.partial`. What a killed job
    /// leaves there is removed by the next `replace` of the same path. So of two that overlap, the earlier fails to
    /// close. The new file gets the old one's permissions. If `path` is a symbolic link, the file that it points to is
    /// replaced.
    ///
    /// Calls `MPI_File_open`. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files). The folder must be both readable and writable.
    #[track_caller]
    pub fn replace(comm: &Communicator, path: impl AsRef<Path>) -> Result<Self> {
        open(comm, path.as_ref(), Access::Replace, &Info::null())
    }

    /// Opens a file in any of the ways of [`Access`], with hints for the library, which may be [`Info::null`].
    ///
    /// Hints about the file, such as `striping_factor`, have their usual effect. Those about collective buffering have
    /// [none](crate::io#which-calls-are-made). A path with a colon or of over 200 bytes is created without the hints.
    ///
    /// Calls `MPI_File_open`. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files).
    #[doc(alias = "MPI_File_open")]
    #[track_caller]
    pub fn open_with(comm: &Communicator, path: impl AsRef<Path>, access: Access, hints: &Info) -> Result<Self> {
        open(comm, path.as_ref(), access, hints)
    }
}

#[track_caller]
fn open(comm: &Communicator, path: &Path, access: Access, hints: &Info) -> Result<File> {
    let turn = comm.begin_collective("File::open", |call| call.add(format_args!("{path:?}, {access:?}")))?;
    let guard = turn.guard();
    let comm = PrivateComm::new(comm)?;
    let failed = |cause| Error::io(access.name(), path, cause);
    let call = digest::of_bytes(path.as_os_str().as_bytes()) ^ access as u64;
    comm.fail_unless_alike(Ok(()), call, || {
        failed(refused("the ranks give different paths, or open the file in different ways".into()))
    })?;
    let mut token = [RandomState::new().hash_one(())];
    if access == Access::Replace {
        comm.broadcast(&mut token, 0)?;
    }
    let opening = Opening { guard, path, access, hints, token: token[0] };
    for _ in 0..MOST_ATTEMPTS {
        if let Some(Opened { handle, identity, replacement }) = opening.on_all_ranks(&comm)? {
            let position = if access == Access::Append { identity.size } else { 0 };
            return Ok(File::new(comm, path.into(), access, handle, replacement, position));
        }
    }
    Err(failed(io::Error::new(ErrorKind::ResourceBusy, "other programs keep replacing the file")))
}

/// What shows whether two nodes have the same file.
#[derive(Clone, Copy)]
struct Identity {
    size: u64,
    inode: u64,
    /// In nanoseconds.
    modified: u64,
}

impl Identity {
    fn of(file: &fs::Metadata) -> Self {
        let modified = (file.mtime() as u64).wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec() as u64);
        Self { size: file.len(), inode: file.ino(), modified }
    }

    /// On some shared file systems the nodes differ about the inode, and on some about the time.
    fn may_be(self, other: Self) -> bool {
        self.size == other.size && (self.inode == other.inode || self.modified == other.modified)
    }
}

struct Opening<'a> {
    guard: &'a CallGuard,
    path: &'a Path,
    access: Access,
    hints: &'a Info,
    /// What tells a replacement's name from others.
    token: u64,
}

struct Opened {
    handle: Handle,
    identity: Identity,
    replacement: Option<Replacement>,
}

impl Opening<'_> {
    /// `None` if another program has replaced the file meanwhile, so that the ranks may have different ones.
    /// Collective.
    fn on_all_ranks(&self, comm: &Communicator) -> Result<Option<Opened>> {
        let failed = |cause| Error::io(self.access.name(), self.path, cause);
        let first = if comm.rank() == 0 { self.as_first_rank().map(Some) } else { Ok(None) };
        let first = comm.fail_together(first.map_err(failed))?;
        let mut words =
            first.as_ref().map_or([0; 3], |Opened { identity, .. }| [identity.size, identity.inode, identity.modified]);
        comm.broadcast(&mut words, 0)?;
        let [size, inode, modified] = words;
        let opened = first.map_or_else(|| self.as_other_rank(Identity { size, inode, modified }), Ok);
        let opened = comm.fail_together(opened.map_err(failed))?;
        if self.access == Access::Replace {
            return Ok(Some(opened));
        }
        let mut is_current =
            [u8::from(comm.rank() != 0 || fs::metadata(self.path).is_ok_and(|now| now.ino() == inode))];
        comm.broadcast(&mut is_current, 0)?;
        Ok(if is_current == [1] { Some(opened) } else { None })
    }

    fn place(&self) -> io::Result<Option<Place>> {
        if self.access == Access::Replace { Place::beside(self.path, self.token).map(Some) } else { Ok(None) }
    }

    fn as_first_rank(&self) -> io::Result<Opened> {
        let replacement = self.place()?.map(Replacement::begin);
        let place = replacement.as_ref().map(|replacement| &replacement.0);
        let creation = self.access.creation();
        let path = place.map_or(self.path, |place| &place.path);
        // A file's striping is fixed when it is created. If this fails, the next step finds out why.
        if creation.contains(OFlags::CREATE) && !self.hints.is_null() && handle::is_plain(path) && !path.exists() {
            let _ = handle::open_alone(self.guard, path, api::MPI_MODE_CREATE | api::MPI_MODE_RDWR, self.hints);
        }
        let opened = self.open(place, creation)?;
        Ok(Opened { replacement, ..opened })
    }

    fn as_other_rank(&self, first: Identity) -> io::Result<Opened> {
        const ADVICE: &str = "All nodes must share the folder";
        match self.place().and_then(|place| self.open(place.as_ref(), OFlags::empty())) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(io::Error::new(ErrorKind::NotFound, format!("{error}, although rank 0 has it. {ADVICE}")))
            }
            // A file that is only read may be a copy on each node, or one that another program is still writing.
            Ok(opened) if self.access != Access::Read && !opened.identity.may_be(first) => {
                Err(refused(format!("this is not the file that rank 0 has. {ADVICE}")))
            }
            opened => opened,
        }
    }

    #[track_caller]
    fn open(&self, place: Option<&Place>, creation: OFlags) -> io::Result<Opened> {
        let is_writable = self.access != Access::Read;
        // Opening a pipe would otherwise wait for its other end.
        let flags =
            creation | OFlags::NONBLOCK | OFlags::CLOEXEC | if is_writable { OFlags::RDWR } else { OFlags::RDONLY };
        let permissions = place.and_then(Place::first_permissions).unwrap_or(Mode::from_raw_mode(0o666));
        let system = fs::File::from(match place {
            Some(place) => openat(place.folder.as_fd(), &place.name, flags, permissions)?,
            None => openat(CWD, self.path, flags, permissions)?,
        });
        if let Some(permissions) =
            place.and_then(Place::first_permissions).filter(|_| creation.contains(OFlags::CREATE))
        {
            // The library may have created it. Some file systems have no permissions.
            let _ = fchmod(&system, permissions);
        }
        let found = system.metadata()?;
        if found.is_dir() {
            return Err(Errno::ISDIR.into());
        }
        if found.file_type().is_fifo() {
            return Err(Errno::SPIPE.into());
        }
        let path = place.map_or(self.path, |place| &place.path);
        let handle = Handle::open(self.guard, system, path, is_writable, self.hints)?;
        Ok(Opened { handle, identity: Identity::of(&found), replacement: None })
    }
}
