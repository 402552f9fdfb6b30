//! What the crate itself tells the user.

use std::fmt::Display;
use std::io::Write;

pub(crate) const PREFIX: &str = "cobre-mpi: ";

/// Prints one line in one piece, so that ranks' lines do not mix. Unlike `eprintln!` it never panics, which a drop or a
/// wait for borrowed buffers could not afford.
pub(crate) fn print_line(line: impl Display) {
    let _ = unlocked().write_all(format!("{line}\n").as_bytes());
}

/// [`print_line`], with the crate's name in front.
pub(crate) fn say(message: impl Display) {
    print_line(format_args!("{PREFIX}{message}"));
}

/// A thread that hangs may be holding the lock of `io::stderr`.
#[cfg(unix)]
fn unlocked() -> std::mem::ManuallyDrop<std::fs::File> {
    // SAFETY: the descriptor is standard error's, and is never closed here.
    std::mem::ManuallyDrop::new(unsafe { std::os::fd::FromRawFd::from_raw_fd(2) })
}

#[cfg(not(unix))]
use std::io::stderr as unlocked;
