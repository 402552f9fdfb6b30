//! The hidden file beside a target, which takes the target's place when it is whole.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::fs::{AtFlags, Dir, Mode, OFlags, fsync, openat, renameat, unlinkat};
use rustix::io::Errno;

use super::handle::refused;
use super::hints::create_with_hints;
use super::permissions::{PRIVATE, Permissions};
use super::place::{FolderEntry, Hidden, look_up_afresh};
use crate::comm::Info;

const SUFFIX: &str = ".partial";

/// The first rank's charge of a replacement. Dropping it removes the file, unless that has taken the target's place.
#[derive(Debug)]
pub(super) struct Replacement {
    pub(super) file: fs::File,
    partial: Hidden,
    /// The target's at the beginning, if it existed.
    permissions: Option<Permissions>,
}

impl Replacement {
    /// `token` tells this replacement from others of the same target.
    #[inline]
    pub(super) fn create(target: &Path, token: u64, hints: &Info) -> io::Result<Self> {
        look_up_afresh(target);
        match fs::metadata(target) {
            Ok(found) if found.is_dir() => return Err(Errno::ISDIR.into()),
            Ok(found) if !found.is_file() => return Err(refused("only a regular file can be replaced".into())),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let place = FolderEntry::of(target)?;
        remove_earlier_ones(&place);
        let permissions = Permissions::of(&place);
        let partial = Hidden { name: place.hidden_name(token, SUFFIX), beside: place };
        let Hidden { beside: FolderEntry { folder, .. }, name } = &partial;
        if !hints.is_null() {
            // If this fails, the next step finds out why.
            let _ = create_with_hints(folder, name.as_ref(), permissions.is_some(), token, hints);
        }
        let mode = Mode::from_raw_mode(if permissions.is_some() { PRIVATE } else { 0o666 } as _);
        let file = openat(folder, name, OFlags::CREATE | OFlags::RDWR | OFlags::CLOEXEC, mode)?.into();
        Ok(Self { file, partial, permissions })
    }

    /// Opens the file that [`Self::create`] has made on the first rank.
    #[inline]
    pub(super) fn join(target: &Path, token: u64) -> io::Result<fs::File> {
        let place = FolderEntry::of(target)?;
        let flags = OFlags::RDWR | OFlags::CLOEXEC;
        Ok(openat(&place.folder, place.hidden_name(token, SUFFIX), flags, Mode::empty())?.into())
    }

    /// Every rank must have synced the file.
    #[inline]
    pub(super) fn commit(self) -> io::Result<()> {
        let Self { file, partial, permissions } = self;
        let Hidden { beside: target, name } = &partial;
        // The target's permissions may have changed meanwhile, or it may have been moved away.
        if let Some(permissions) = Permissions::of(target).or(permissions) {
            permissions.give_to(&file);
        }
        drop(file);
        match renameat(&target.folder, name, &target.folder, &target.name) {
            Err(Errno::NOENT) => {
                let problem = "what was written has been removed, as a later `File::replace` of the same path does";
                return Err(io::Error::new(ErrorKind::NotFound, problem));
            }
            renamed => renamed?,
        }
        match fsync(&target.folder) {
            // Some file systems cannot sync a folder.
            Ok(()) | Err(Errno::INVAL) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// Removes what killed jobs have left of their replacements of the same target.
#[inline]
fn remove_earlier_ones(target: &FolderEntry) {
    let prefix = target.hidden_prefix();
    for entry in Dir::read_from(&target.folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_bytes();
        if name.starts_with(prefix.as_bytes()) && name.ends_with(SUFFIX.as_bytes()) {
            let _ = unlinkat(&target.folder, name, AtFlags::empty());
        }
    }
}
