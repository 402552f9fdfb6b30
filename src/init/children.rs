//! Telling a rank from a program that a rank has started.
//!
//! Both have the launcher's variables, but the rank has already used them. So a process that initialises MPI leaves a
//! mark in its environment, which says what those variables were. A rank of a new job inherits the mark too if a rank
//! ran the launcher, but its variables differ.

use std::ffi::c_int;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::{env, fs, process};

use crate::base::{digest, environment, launchers};

/// It holds a process id, the digest of the launchers' variables, and the inode of the socket to the launcher or 0.
const MARK: &str = "COBRE_MPI_INITIALIZED_BY";

fn digest_of_variables() -> u64 {
    digest::of_text(&launchers::identity())
}

/// Under MPICH's launcher, this socket is all that tells two jobs of one size apart.
fn socket_to_launcher() -> Option<u64> {
    let descriptor: c_int = env::var("PMI_FD").ok()?.parse().ok()?;
    // A socket that this process has made itself may have taken the number. An inherited one is not closed on `exec`.
    // SAFETY: it only asks about the number, and gives -1 if nothing has it.
    if unsafe { libc::fcntl(descriptor, libc::F_GETFD) } & libc::FD_CLOEXEC != 0 {
        return None;
    }
    let file = fs::metadata(format!("/dev/fd/{descriptor}")).ok()?;
    if file.file_type().is_socket() { Some(file.ino()) } else { None }
}

/// The id of the process that has already initialised MPI with this process's launcher variables, if there is one.
pub(crate) fn rank_that_started_us() -> Option<u64> {
    let mark = env::var(MARK).ok()?;
    let numbers: Vec<u64> = mark.split(' ').map(str::parse).collect::<Result<_, _>>().ok()?;
    let [id, variables, socket] = numbers[..] else { return None };
    let is_inherited = launchers::was_launched()
        && id != u64::from(process::id())
        && variables == digest_of_variables()
        && socket_to_launcher().is_none_or(|ours| ours == socket);
    if is_inherited { Some(id) } else { None }
}

/// Call it after MPI is initialised, since some libraries then set a launcher's variables themselves.
pub(super) fn leave_mark() {
    let socket = socket_to_launcher().unwrap_or(0);
    environment::set_variable(MARK, format!("{} {} {socket}", process::id(), digest_of_variables()).as_ref());
}
