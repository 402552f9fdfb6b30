//! Keeping a large job's output short when many ranks have the same to say, with no message between them.

use std::fs::File;
use std::mem;
use std::os::fd::AsRawFd;
use std::os::unix::process::parent_id;
use std::sync::LazyLock;

use super::digest;

/// The ranks below this one always speak.
pub(crate) const FIRST_RANKS: i32 = 16;

/// Whether this rank should print a line that comes down to `gist`. Beyond the first ranks, one on each host does.
///
/// That one is the first to lock a byte of `/dev/null`, which the gist and the launcher's process choose. So no file is
/// made, and the lock ends with the process.
pub(crate) fn may_speak(rank: i32, gist: &str) -> bool {
    static FILE: LazyLock<Option<File>> = LazyLock::new(|| File::options().write(true).open("/dev/null").ok());
    let Some(file) = FILE.as_ref().filter(|_| rank >= FIRST_RANKS) else { return true };
    // SAFETY: zeros are a valid `flock`, and the call only reads it.
    unsafe {
        let mut lock: libc::flock = mem::zeroed();
        lock.l_type = libc::F_WRLCK as _;
        lock.l_start = (digest::of_text(&format!("{} {gist}", parent_id())) >> 2) as _;
        lock.l_len = 1;
        let is_locked = libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &lock) == 0;
        is_locked || !matches!(std::io::Error::last_os_error().raw_os_error(), Some(libc::EAGAIN | libc::EACCES))
    }
}
