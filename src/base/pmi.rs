//! The socket through which a rank talks to MPICH's launcher.

use std::env;
use std::ffi::c_int;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::mem::{self, ManuallyDrop};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;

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

/// Says now what the library has left to say to the launcher, which is a barrier and a farewell, and calls `meanwhile`
/// until all ranks are in that barrier. When the library comes to say the same, it has its answers at once.
pub(crate) fn finish_for_the_library(mut meanwhile: impl FnMut()) -> io::Result<()> {
    let mut socket = socket().ok_or(io::ErrorKind::NotConnected)?;
    let (librarys_end, mut our_end) = UnixStream::pair()?;
    socket.write_all(b"cmd=barrier_in\n")?;
    while !has_input_within_a_millisecond(&socket) {
        meanwhile();
    }
    our_end.write_all(&read_line(&socket)?)?;
    socket.write_all(b"cmd=finalize\n")?;
    our_end.write_all(&read_line(&socket)?)?;
    // The library must still be able to write.
    mem::forget(our_end);
    // SAFETY: both descriptors are open, and the library's number stays that of an open socket.
    if unsafe { libc::dup2(librarys_end.as_raw_fd(), socket.as_raw_fd()) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// The launcher sends nothing after its answer, so nothing is lost with the buffer.
fn read_line(socket: &File) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    BufReader::new(socket).read_until(b'\n', &mut line)?;
    Ok(line)
}

fn has_input_within_a_millisecond(socket: &File) -> bool {
    let mut request = libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: it is given one request.
    unsafe { libc::poll(&mut request, 1, 1) > 0 }
}
