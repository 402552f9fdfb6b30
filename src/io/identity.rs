//! Whether the ranks have opened one file, or one on each node's own disk.
//!
//! Sizes, inodes and times cannot settle that. Nodes that were started from one image agree about them, and the nodes
//! of some shared file systems do not. What settles it is a marker: a new file beside the first rank's, which the other
//! ranks look for.

use std::hash::Hasher;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bytemuck::{Pod, Zeroable};
use rustix::fs::{AtFlags, Mode, OFlags, fstatvfs, openat, statat};
use siphasher::sip::SipHasher13;

use super::caches::refresh_size;
use super::handle::Handle;
use super::place::{FolderEntry, Hidden};
use crate::base::pieces::pieces;
use crate::comm::Communicator;
use crate::data::ReduceOp;
use crate::error::Result;

const MARKER_SUFFIX: &str = ".marker";
/// How much of a file is read at a time for its digest.
const PIECE: usize = 1 << 20;

/// What a rank's system says of its file.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) struct Stamp {
    file_system: u64,
    pub(super) inode: u64,
    /// The time of the inode's last change, in nanoseconds, which a copy cannot keep.
    changed: u64,
    pub(super) size: u64,
    /// 1 for a device, such as `/dev/null`, of which each node has its own.
    is_device: u64,
}

// SAFETY: it has only integers of one size.
unsafe impl Zeroable for Stamp {}
// SAFETY: the same.
unsafe impl Pod for Stamp {}

impl Stamp {
    #[inline]
    pub(super) fn of(handle: &Handle) -> io::Result<Self> {
        refresh_size(&handle.system);
        let found = handle.system.metadata()?;
        Ok(Self {
            file_system: fstatvfs(&handle.system).map_or(0, |found| found.f_fsid),
            inode: found.ino(),
            changed: (found.ctime() as u64).wrapping_mul(1_000_000_000).wrapping_add(found.ctime_nsec() as u64),
            size: found.len(),
            is_device: (!found.is_file()).into(),
        })
    }
}

/// What all ranks know of each other's files.
pub(super) struct Stamps {
    /// The first rank's was taken before the others opened their files.
    pub(super) of_ranks: Vec<Stamp>,
    /// The first rank's afterwards. Another program may be writing the file.
    pub(super) latest: Stamp,
}

impl Stamps {
    /// Whether what one rank writes reaches the file of every other. Collective.
    #[inline]
    pub(super) fn are_of_one_file(&self, comm: &Communicator, path: &Path, token: u64) -> Result<bool> {
        if comm.size() == 1 || self.of_ranks.iter().all(|stamp| stamp.is_device == 1) {
            return Ok(true);
        }
        Ok(all_see_a_marker(comm, path, token)?.unwrap_or_else(|| self.agree()))
    }

    /// Whether the ranks have one file, or copies that have not changed since they were cloned with their disks. This
    /// needs no marker in the usual case. Collective.
    #[inline]
    pub(super) fn show_equal_contents(&self, comm: &Communicator, path: &Path, token: u64) -> Result<bool> {
        Ok(self.agree() || self.are_of_one_file(comm, path, token)?)
    }

    #[inline]
    fn agree(&self) -> bool {
        let first = self.of_ranks[0];
        self.of_ranks.iter().all(|stamp| {
            let is_same_inode = stamp.file_system == first.file_system && stamp.inode == first.inode;
            is_same_inode && (first.changed..=self.latest.changed).contains(&stamp.changed)
        })
    }

    /// Compares the files byte for byte, by their digests. Of the ranks that have the same copy, the first reads it.
    /// Collective.
    pub(super) fn are_of_equal_copies(
        &self,
        comm: &Communicator,
        digest: impl FnOnce() -> Result<u64>,
    ) -> Result<bool> {
        if self.of_ranks.iter().any(|stamp| stamp.size != self.latest.size) {
            return Ok(false);
        }
        let rank = comm.rank() as usize;
        let is_reader = !self.of_ranks[..rank].contains(&self.of_ranks[rank]);
        let own = comm.fail_together(if is_reader { digest().map(Some) } else { Ok(None) })?;
        let mut first = [own.unwrap_or(0)];
        comm.broadcast(&mut first, 0)?;
        holds_on_all(comm, own.is_none_or(|own| [own] == first))
    }
}

#[inline]
pub(super) fn digest_of(handle: &Handle) -> io::Result<u64> {
    let mut hasher = SipHasher13::new();
    let mut room = vec![0; PIECE];
    for piece in pieces(handle.size()? as usize, PIECE) {
        let room = &mut room[..piece.len()];
        handle.read(piece.start as u64, room)?;
        hasher.write(room);
    }
    Ok(hasher.finish())
}

/// `None` if the first rank cannot make one, as in a folder that it may only read. Collective.
#[inline]
fn all_see_a_marker(comm: &Communicator, path: &Path, token: u64) -> Result<Option<bool>> {
    let marker = if comm.rank() == 0 { make_marker(path, token).ok() } else { None };
    if !holds_on_all(comm, comm.rank() != 0 || marker.is_some())? {
        return Ok(None);
    }
    let is_seen = FolderEntry::of(path)
        .is_ok_and(|place| statat(&place.folder, place.hidden_name(token, MARKER_SUFFIX), AtFlags::empty()).is_ok());
    holds_on_all(comm, is_seen).map(Some)
}

#[inline]
fn make_marker(path: &Path, token: u64) -> io::Result<Hidden> {
    let place = FolderEntry::of(path)?;
    let name = place.hidden_name(token, MARKER_SUFFIX);
    openat(&place.folder, &name, OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC, Mode::RUSR)?;
    Ok(Hidden { beside: place, name })
}

/// Collective.
#[inline]
fn holds_on_all(comm: &Communicator, holds: bool) -> Result<bool> {
    Ok(comm.allreduce_scalar(i32::from(holds), ReduceOp::Min)? == 1)
}
