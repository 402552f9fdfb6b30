//! Opening a file so that it fails on every rank or on none.
//!
//! The first rank goes first, since it may create the file. It empties the file only when nothing else can fail.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use bytemuck::Zeroable;
use rustix::fs::{Mode, OFlags};

use super::file::File;
use super::handle::{Handle, refused};
use super::hints::create_with_hints;
use super::identity::{Stamp, Stamps, digest_of};
use super::place::{FolderEntry, look_up_afresh};
use super::replacement::Replacement;
use crate::base::digest;
use crate::comm::{Communicator, Info, PrivateComm};
use crate::error::{Error, Result};

const ADVICE: &str = "All nodes must share the folder";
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
    #[inline]
    fn name(self) -> &'static str {
        match self {
            Self::Read => "open",
            Self::Create => "create",
            Self::Replace => "replace",
            Self::Update => "update",
            Self::Append => "append to",
        }
    }
}

impl File {
    /// Opens a file for reading. All ranks give the same path. If another job is [replacing](Self::replace) it, all get
    /// the old file or all get the new one. Collective.
    ///
    /// Each node may have a copy of its own. The copies must then be equal, and each is read once to check that.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), such as `NotFound`.
    #[doc(alias = "MPI_File_open")]
    #[track_caller]
    pub fn open(comm: &Communicator, path: impl AsRef<Path>) -> Result<Self> {
        open(comm, path.as_ref(), Access::Read, &Info::null())
    }

    /// Creates a file, or empties one that exists. For a checkpoint, use [`Self::replace_with`]. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), such as `PermissionDenied`.
    #[doc(alias = "MPI_File_open")]
    #[track_caller]
    pub fn create(comm: &Communicator, path: impl AsRef<Path>) -> Result<Self> {
        open(comm, path.as_ref(), Access::Create, &Info::null())
    }

    /// Begins a new file that takes the place of `path` when it is [closed](Self::close). Until then `path` stays as it
    /// is, so a job that is killed at any moment leaves the old file or the new one, whole. A file in which a write has
    /// failed replaces nothing. Collective.
    ///
    /// Prefer [`Self::replace_with`], which closes the file for you. A replacement that is neither closed nor
    /// [abandoned](Self::abandon) is lost, and fails the job.
    ///
    /// The new file is written in the same folder, under a hidden name that ends in `.partial`. What a killed job
    /// leaves there is removed by the next `replace` of the same path. So of two that overlap, the earlier fails to
    /// close. If `path` is a symbolic link, the file that it points to is replaced.
    ///
    /// The new file gets the old one's owner, group and permissions, on Linux with its access control list, but never
    /// a setuid or setgid bit. Where you may not give it that owner or group, its permissions are cut down so that no
    /// other user gains any.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files). The folder must be both readable and writable.
    #[track_caller]
    pub fn replace(comm: &Communicator, path: impl AsRef<Path>) -> Result<Self> {
        open(comm, path.as_ref(), Access::Replace, &Info::null())
    }

    /// Opens a file in any of the ways of [`Access`], with hints for the library, which may be [`Info::null`].
    ///
    /// The hints shape a file that is new, as `striping_factor` and `striping_unit` do: the first rank has the library
    /// create it, with `MPI_File_open` and `MPI_File_close`. Hints about reading and writing have
    /// [no effect](crate::io#which-calls-are-made). Collective.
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
#[inline]
fn open(comm: &Communicator, path: &Path, access: Access, hints: &Info) -> Result<File> {
    let _turn = comm.begin_collective("File::open", |call| call.add(format_args!("{path:?}, {access:?}")))?;
    let comm = PrivateComm::new(comm)?;
    let mut token = [RandomState::new().hash_one(())];
    comm.broadcast(&mut token, 0)?;
    let opening = Opening { comm: &comm, path, access, hints, token: token[0] };
    let call = digest::of_bytes(path.as_os_str().as_bytes()) ^ access as u64;
    comm.fail_unless_alike(Ok(()), call, || {
        opening.error(refused("the ranks give different paths, or open the file in different ways".into()))
    })?;
    if access == Access::Replace {
        let (handle, replacement) = opening.replacement()?;
        return Ok(File::new(comm, access, handle, replacement, 0));
    }
    for _ in 0..MOST_ATTEMPTS {
        if let Some((handle, stamps)) = opening.attempt()? {
            opening.check_same_file(&handle, &stamps)?;
            if access == Access::Create {
                opening.on_first_rank(|| if stamps.latest.size > 0 { handle.system.set_len(0) } else { Ok(()) })?;
            }
            let position = if access == Access::Append { stamps.latest.size } else { 0 };
            return Ok(File::new(comm, access, handle, None, position));
        }
    }
    Err(opening.error(io::Error::new(ErrorKind::ResourceBusy, "other programs keep replacing the file")))
}

/// Every method that gives a [`Result`] is collective.
struct Opening<'a> {
    comm: &'a Communicator,
    path: &'a Path,
    access: Access,
    hints: &'a Info,
    /// A random number that all ranks know, for the names of hidden files.
    token: u64,
}

impl Opening<'_> {
    /// The new file has a name that no other has, so the ranks that find it have the same one.
    #[inline]
    fn replacement(&self) -> Result<(Handle, Option<Replacement>)> {
        let replacement = self.on_first_rank(|| Replacement::create(self.path, self.token, self.hints))?;
        let system = match &replacement {
            Some(replacement) => replacement.file.try_clone(),
            None => Replacement::join(self.path, self.token).map_err(although_first_rank_has_it),
        };
        let handle = self.on_all_ranks(system.and_then(|system| Handle::new(system, self.path, true)))?;
        Ok((handle, replacement))
    }

    /// `None` if another program has replaced the file meanwhile, so that the ranks may have different ones.
    #[inline]
    fn attempt(&self) -> Result<Option<(Handle, Stamps)>> {
        let opened = match self.on_first_rank(|| self.open_or_create())? {
            Some(opened) => Ok(opened),
            None => self.open(OFlags::empty()).map_err(although_first_rank_has_it),
        };
        let (handle, stamp) = self.on_all_ranks(opened)?;
        let mut of_ranks = vec![stamp; self.comm.size() as usize];
        self.comm.allgather(&[stamp], &mut of_ranks)?;

        let latest = self.on_first_rank(|| {
            look_up_afresh(self.path);
            let is_current = fs::metadata(self.path).is_ok_and(|now| now.ino() == stamp.inode);
            if is_current { Stamp::of(&handle) } else { Ok(Stamp::zeroed()) }
        })?;
        let mut latest = [latest.unwrap_or(stamp)];
        self.comm.broadcast(&mut latest, 0)?;
        let [latest] = latest;
        Ok(if latest == Stamp::zeroed() { None } else { Some((handle, Stamps { of_ranks, latest })) })
    }

    #[inline]
    fn check_same_file(&self, handle: &Handle, stamps: &Stamps) -> Result<()> {
        let Self { comm, path, token, .. } = *self;
        let problem = if self.access == Access::Read {
            let digest = || digest_of(handle).map_err(|cause| self.error(cause));
            if stamps.show_equal_contents(comm, path, token)? || stamps.are_of_equal_copies(comm, digest)? {
                return Ok(());
            }
            format!("the ranks find files of that name that differ. {ADVICE}, or have equal copies")
        } else {
            if stamps.are_of_one_file(comm, path, token)? {
                return Ok(());
            }
            format!("the ranks find different files of that name. {ADVICE}")
        };
        Err(self.error(refused(problem)))
    }

    #[inline]
    fn open_or_create(&self) -> io::Result<(Handle, Stamp)> {
        if !matches!(self.access, Access::Create | Access::Append) {
            return self.open(OFlags::empty());
        }
        if !self.hints.is_null()
            && let Ok(FolderEntry { folder, name }) = FolderEntry::of(self.path)
        {
            // If this fails, the next step finds out why.
            let _ = create_with_hints(&folder, &name, false, self.token, self.hints);
        }
        self.open(OFlags::CREATE)
    }

    #[inline]
    fn open(&self, creation: OFlags) -> io::Result<(Handle, Stamp)> {
        let is_writable = self.access != Access::Read;
        // Opening a pipe would otherwise wait for its other end.
        let flags =
            creation | OFlags::NONBLOCK | OFlags::CLOEXEC | if is_writable { OFlags::RDWR } else { OFlags::RDONLY };
        look_up_afresh(self.path);
        let system = rustix::fs::open(self.path, flags, Mode::from_raw_mode(0o666))?;
        let handle = Handle::new(system.into(), self.path, is_writable)?;
        if is_writable && self.comm.rank() == 0 {
            // This changes only the stamp, and so tells the file from its clones even where no marker can be made.
            let _ = fchown(&handle.system, None, None);
        }
        let stamp = Stamp::of(&handle)?;
        Ok((handle, stamp))
    }

    /// The other ranks wait for the step, and get `None` or its error.
    fn on_first_rank<T>(&self, step: impl FnOnce() -> io::Result<T>) -> Result<Option<T>> {
        self.on_all_ranks(if self.comm.rank() == 0 { step().map(Some) } else { Ok(None) })
    }

    fn on_all_ranks<T>(&self, own: io::Result<T>) -> Result<T> {
        self.comm.fail_together(own.map_err(|cause| self.error(cause)))
    }

    #[inline]
    fn error(&self, cause: io::Error) -> Error {
        Error::io(self.access.name(), self.path, cause)
    }
}

/// It must not be `NotFound`, on which a program would start afresh and then write over the first rank's checkpoint.
#[inline]
fn although_first_rank_has_it(error: io::Error) -> io::Error {
    if error.kind() == ErrorKind::NotFound {
        refused(format!("{error}, although rank 0 has it. {ADVICE}"))
    } else {
        error
    }
}
