//! The hidden file beside a target, which takes the target's place when it is whole.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, Mode, OFlags, chmodat, fsync, open, renameat, unlinkat};
use rustix::io::Errno;

use crate::base::digest;

const SUFFIX: &str = ".partial";
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Where a replacement is written. The folder is kept open, so that a path of any length leaves room for the name, and
/// so that the program may change its working directory.
#[derive(Debug)]
pub(super) struct Place {
    pub(super) folder: OwnedFd,
    pub(super) name: String,
    /// The folder's path and the name together.
    pub(super) path: PathBuf,
    target: OsString,
    /// What the names of all the target's replacements start with.
    prefix: String,
    /// Those of the target, if it exists.
    permissions: Option<Mode>,
}

impl Place {
    /// `token` tells this replacement from others of the same target.
    pub(super) fn beside(target: &Path, token: u64) -> io::Result<Self> {
        let permissions = match fs::metadata(target) {
            Ok(found) if found.is_file() => Some(Mode::from_raw_mode(found.permissions().mode() as _)),
            Ok(found) if found.is_dir() => return Err(Errno::ISDIR.into()),
            Ok(_) => return Err(io::Error::new(ErrorKind::InvalidInput, "only a regular file can be replaced")),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let target = without_links(target);
        // The path of a folder may end in a slash or a dot, which `file_name` passes over.
        let target_name = target.file_name().filter(|name| target.as_os_str().as_bytes().ends_with(name.as_bytes()));
        let target_name = target_name.ok_or(Errno::NOENT)?;
        let folder = target.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let prefix =
            format!(".{:.40}.{:08x}.", target_name.to_string_lossy(), digest::of_bytes(target_name.as_bytes()) as u32);
        let name = format!("{prefix}{token:016x}{SUFFIX}");
        Ok(Self {
            folder: open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?,
            path: folder.join(&name),
            name,
            target: target_name.into(),
            prefix,
            permissions,
        })
    }

    /// The permissions to create the file with, which let no more users read it than may read the target.
    pub(super) fn first_permissions(&self) -> Option<Mode> {
        self.permissions.map(|permissions| permissions | Mode::RUSR | Mode::WUSR)
    }
}

/// A link stays, and the file that it points to is replaced.
fn without_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(link) = fs::read_link(&path) else { break };
        path.pop();
        path.push(link);
    }
    path
}

/// The first rank's charge of a replacement. Dropping it removes the file, unless that has taken the target's place.
#[derive(Debug)]
pub(super) struct Replacement(pub(super) Place);

impl Replacement {
    /// Removes what killed jobs have left of their replacements of the same target.
    pub(super) fn begin(place: Place) -> Self {
        for entry in Dir::read_from(&place.folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_bytes();
            if name.starts_with(place.prefix.as_bytes()) && name.ends_with(SUFFIX.as_bytes()) {
                let _ = unlinkat(&place.folder, name, AtFlags::empty());
            }
        }
        Self(place)
    }

    /// Every rank must have synced the file.
    pub(super) fn commit(self) -> io::Result<()> {
        let Place { folder, name, target, permissions, .. } = &self.0;
        if let Some(permissions) = permissions {
            // Some file systems have no permissions.
            let _ = chmodat(folder, name, *permissions, AtFlags::empty());
        }
        match renameat(folder, name, folder, target) {
            Err(Errno::NOENT) => {
                let problem = "what was written has been removed, as a later `File::replace` of the same path does";
                return Err(io::Error::new(ErrorKind::NotFound, problem));
            }
            renamed => renamed?,
        }
        match fsync(folder) {
            // Some file systems cannot sync a folder.
            Ok(()) | Err(Errno::INVAL) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        let _ = unlinkat(&self.0.folder, &self.0.name, AtFlags::empty());
    }
}
