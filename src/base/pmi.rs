//! The socket through which a rank talks to MPICH's launcher.

use std::env;
use std::ffi::c_int;
use std::fs::File;
use std::io::{Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

/// The socket that this process has inherited.
fn socket() -> Option<ManuallyDrop<File>> {
    let descriptor: c_int = env::var("PMI_FD").ok()?.parse().ok()?;
    // A socket that this process has made itself may have taken the number. An inherited one is not closed on `exec`.
    // SAFETY: it only asks about the number, and gives -1 if nothing has it.
    if unsafe { libc::fcntl(descriptor, libc::F_GETFD) } & libc::FD_CLOEXEC != 0 {
        return None;
    }
    // SAFETY: the descriptor is open, and is only borrowed.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
    if file.metadata().ok()?.file_type().is_socket() { Some(file) } else { None }
}

/// Under MPICH's launcher, this number is all that tells two jobs of one size apart.
pub(crate) fn inode_of_socket() -> Option<u64> {
    Some(socket()?.metadata().ok()?.ino())
}

/// Asks the launcher to end the job, as `MPI_Abort` would. It takes no notice of a rank that has never spoken to it.
pub(crate) fn abort(status: c_int) {
    if let Some(mut socket) = socket() {
        let _ = socket.write_all(b"cmd=init pmi_version=1 pmi_subversion=1\n");
        let _ = socket.read(&mut [0; 256]);
        let _ = socket.write_all(format!("cmd=abort exitcode={status}\n").as_bytes());
    }
}
