//! Where a path leads, and the hidden files that are made beside it.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{AtFlags, unlinkat};
use rustix::io::Errno;

use super::caches::{open_folder, refresh_folder};
use crate::base::digest;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// The folder and the name of a file, which need not exist. The folder is kept open, so that a path of any length
/// leaves room for a hidden name, and so that the program may change its working directory.
#[derive(Debug)]
pub(super) struct FolderEntry {
    pub(super) folder: OwnedFd,
    pub(super) name: OsString,
}

impl FolderEntry {
    /// If `path` is a symbolic link, this is the place of the file that it points to.
    #[inline]
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let path = look_up_afresh(path);
        // The path of a folder may end in a slash or a dot, which `file_name` passes over.
        let name = path.file_name().filter(|name| path.as_os_str().as_bytes().ends_with(name.as_bytes()));
        let (name, folder) = name.zip(path.parent()).ok_or(Errno::NOENT)?;
        Ok(Self { folder: open_folder(folder)?, name: name.into() })
    }

    /// What the names of all the hidden files that belong to this one start with.
    #[inline]
    pub(super) fn hidden_prefix(&self) -> String {
        format!(".{:.40}.{:08x}.", self.name.to_string_lossy(), digest::of_bytes(self.name.as_bytes()) as u32)
    }

    /// `token` tells one opening of the file from others.
    #[inline]
    pub(super) fn hidden_name(&self, token: u64, suffix: &str) -> String {
        format!("{}{token:016x}{suffix}", self.hidden_prefix())
    }
}

/// Follows the links at the end of a path. This node then knows what other nodes have done to the names on the way.
#[inline]
pub(super) fn look_up_afresh(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if let Some(folder) = path.parent() {
            refresh_folder(folder);
        }
        let Ok(link) = fs::read_link(&path) else { break };
        path.pop();
        path.push(link);
    }
    path
}

/// A hidden file in the folder of a place. Dropping this removes the file, if it still has that name.
#[derive(Debug)]
pub(super) struct Hidden {
    pub(super) beside: FolderEntry,
    pub(super) name: String,
}

impl Drop for Hidden {
    #[inline]
    fn drop(&mut self) {
        let _ = unlinkat(&self.beside.folder, &self.name, AtFlags::empty());
    }
}
