//! Passing a file's owner and permissions on to its replacement, so that nobody can do more than before.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use rustix::fs::{AtFlags, statat};

use super::place::FolderEntry;

/// The mode of a file that only its owner may use.
pub(super) const PRIVATE: u32 = 0o600;

#[derive(Debug)]
pub(super) struct Permissions {
    owner: u32,
    group: u32,
    /// Without the setuid and setgid bits, which were granted to the old contents.
    mode: u32,
    list: AccessList,
}

/// A file's access control list.
#[derive(Debug)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
enum AccessList {
    None,
    /// The name of the extended attribute that holds it, and its value.
    Some(&'static str, Vec<u8>),
    Unreadable,
}

impl Permissions {
    /// `None` if there is no file.
    #[inline]
    pub(super) fn of(place: &FolderEntry) -> Option<Self> {
        let found = statat(&place.folder, &place.name, AtFlags::empty()).ok()?;
        #[allow(clippy::useless_conversion, reason = "it has 16 bits on macOS")]
        let mode = u32::from(found.st_mode) & 0o777;
        Some(Self { owner: found.st_uid, group: found.st_gid, mode, list: lists::read(place) })
    }

    /// `file` is [`PRIVATE`]. It stays so if a step fails, as on a file system that has no permissions.
    #[inline]
    pub(super) fn give_to(&self, file: &fs::File) {
        // Only root may give a file away, but its owner may choose among their own groups.
        let _ = fchown(file, None, Some(self.group));
        let _ = fchown(file, Some(self.owner), None);
        let Ok(now) = file.metadata() else { return };
        let has_owner = now.uid() == self.owner;
        let has_group = now.gid() == self.group;
        match &self.list {
            // A list that came from the folder would come into force with the mode.
            AccessList::None if lists::remove(file) => {
                let _ = file.set_permissions(fs::Permissions::from_mode(self.mode_for(has_owner, has_group)));
            }
            // The list sets the mode too.
            AccessList::Some(name, list) if self.mode_for(has_owner, true) == self.mode && has_group => {
                lists::write(file, name, list);
            }
            _ => {}
        }
    }

    /// With another owner or group, users move between the mode's three classes. None may gain by that.
    #[inline]
    fn mode_for(&self, has_owner: bool, has_group: bool) -> u32 {
        let [owner, group, others] = [6, 3, 0].map(|shift| self.mode >> shift & 0o7);
        let mut most = 0o7;
        if !has_owner {
            most &= owner;
        }
        if !has_group {
            most &= group & others;
        }
        owner << 6 | (group & most) << 3 | others & most
    }
}

#[cfg(target_os = "linux")]
mod lists {
    use std::fs;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};
    use rustix::io::Errno;

    use super::{AccessList, FolderEntry};

    const POSIX: &str = "system.posix_acl_access";
    const NFS_4: &str = "system.nfs4_acl";
    /// Linux's limit for an extended attribute.
    const LONGEST: usize = 64 << 10;

    #[inline]
    pub(super) fn read(place: &FolderEntry) -> AccessList {
        // The file itself may not be ours to open.
        let path = Path::new("/dev/fd").join(place.folder.as_raw_fd().to_string()).join(&place.name);
        let mut room = vec![0; LONGEST];
        for name in [POSIX, NFS_4] {
            match getxattr(&path, name, &mut room[..]) {
                Ok(len) => return AccessList::Some(name, room[..len].into()),
                Err(Errno::NODATA | Errno::NOTSUP) => {}
                Err(_) => return AccessList::Unreadable,
            }
        }
        AccessList::None
    }

    #[inline]
    pub(super) fn write(file: &fs::File, name: &str, list: &[u8]) {
        let _ = fsetxattr(file, name, list, XattrFlags::empty());
    }

    /// Whether the file has no list now.
    #[inline]
    pub(super) fn remove(file: &fs::File) -> bool {
        matches!(fremovexattr(file, POSIX), Ok(()) | Err(Errno::NODATA | Errno::NOTSUP))
    }
}

#[cfg(not(target_os = "linux"))]
mod lists {
    use std::fs;

    use super::{AccessList, FolderEntry};

    #[inline]
    pub(super) fn read(_: &FolderEntry) -> AccessList {
        AccessList::None
    }

    #[inline]
    pub(super) fn write(_: &fs::File, _: &str, _: &[u8]) {}

    #[inline]
    pub(super) fn remove(_: &fs::File) -> bool {
        true
    }
}
