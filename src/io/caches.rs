//! Getting past the caches that NFS keeps on each node, which do not hear of what other nodes do.
//!
//! | A node caches | So that | Remedy |
//! |---|---|---|
//! | Which names a folder has | A new file stays missing, and a replaced one stays the old one. | [`refresh_folder`] |
//! | A file's size | A read is cut short. | [`refresh_size`] |
//! | A file's contents | A read gives old bytes. | [`forget_contents`] |
//! | Writes, as whole pages | A page is written back over another node's bytes in it. | [`write_directly`] |

use std::fs;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags, open};
use rustix::io::Errno;

/// The empty path, which is the parent of a bare name, stands for the working directory.
#[inline]
pub(super) fn open_folder(folder: &Path) -> Result<OwnedFd, Errno> {
    let folder = if folder == Path::new("") { Path::new(".") } else { folder };
    open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
}

/// Opening a folder makes a node ask the server whether it has changed.
#[inline]
pub(super) fn refresh_folder(folder: &Path) {
    if open_folder(folder).is_err_and(|error| error == Errno::NOENT) {
        // The folder itself may be new, or one above it.
        for ancestor in Vec::from_iter(folder.ancestors()).into_iter().rev() {
            let _ = open_folder(ancestor);
        }
    }
}

/// Asks the server for the file's size and times.
#[cfg(target_os = "linux")]
#[inline]
pub(super) fn refresh_size(file: &fs::File) {
    use rustix::fs::{AtFlags, StatxFlags, statx};

    // Linux before 4.11 lacks the call. There, a file that is written directly is refreshed by a seek to its end.
    let _ = statx(file, "", AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC, StatxFlags::BASIC_STATS);
}

/// A local disk's cache is never old, and is left alone.
#[cfg(target_os = "linux")]
#[inline]
pub(super) fn forget_contents(file: &fs::File) {
    if is_cached_on_each_node(file) {
        let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
    }
}

/// Sends the file's reads and writes straight to the server. They need not be aligned there, as on a local disk.
#[cfg(target_os = "linux")]
#[inline]
pub(super) fn write_directly(file: &fs::File) {
    if is_cached_on_each_node(file) {
        // Only a device refuses, and that has no such cache.
        let _ = rustix::fs::fcntl_setfl(file, OFlags::DIRECT);
    }
}

/// FUSE has the same caches as NFS.
#[cfg(target_os = "linux")]
#[inline]
fn is_cached_on_each_node(file: &fs::File) -> bool {
    use rustix::fs::{FsWord, NFS_SUPER_MAGIC, fstatfs};

    const FUSE_SUPER_MAGIC: FsWord = 0x6573_5546;
    fstatfs(file).is_ok_and(|found| [NFS_SUPER_MAGIC, FUSE_SUPER_MAGIC].contains(&found.f_type))
}

#[cfg(not(target_os = "linux"))]
#[inline]
pub(super) fn refresh_size(_: &fs::File) {}

#[cfg(not(target_os = "linux"))]
#[inline]
pub(super) fn forget_contents(_: &fs::File) {}

#[cfg(not(target_os = "linux"))]
#[inline]
pub(super) fn write_directly(_: &fs::File) {}
