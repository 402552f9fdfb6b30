//! The way round [`Defect::FinalizeOverTcp`](crate::library::Defect::FinalizeOverTcp).
//!
//! In `MPI_Finalize`, a rank waits for an answer on each of its TCP connections. Then it enters the launcher's barrier,
//! where it answers no more, so a rank that asks later waits for ever. Later releases have the barrier first, and so do
//! we: this rank enters it while it can still answer. A rank in C sees no difference, since it meets us in the same
//! barrier. After that a peer either answers or closes the connection.

use std::ffi::c_int;
use std::{fs, mem};

use crate::api::{self, MPI_Comm};
use crate::base::pmi;

/// # Safety
/// It is the last thing that is done with the world in `MPI_Finalize`.
pub(super) unsafe fn enter_the_barrier_early(world: MPI_Comm) {
    if has_a_connection() {
        // Without the launcher's socket, the library goes on as it does in C.
        let _ = pmi::finish_for_the_library(|| {
            // SAFETY: the world is still live. A probe has the library answer its peers.
            let _ = unsafe { api::MPI_Iprobe(api::MPI_ANY_SOURCE, 0, world, &mut 0, api::MPI_STATUS_IGNORE) };
        });
    }
}

fn has_a_connection() -> bool {
    let open_files = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    open_files.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).any(is_a_connection)
}

fn is_a_connection(descriptor: c_int) -> bool {
    let mut length = size_of::<libc::sockaddr_storage>() as libc::socklen_t;
    // SAFETY: zeros are a valid address, and the call writes no more than `length`. It fails on any other file.
    unsafe {
        let mut peer: libc::sockaddr_storage = mem::zeroed();
        libc::getpeername(descriptor, (&raw mut peer).cast(), &mut length) == 0
            && matches!(c_int::from(peer.ss_family), libc::AF_INET | libc::AF_INET6)
    }
}
