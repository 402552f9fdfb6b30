//! The way round [`Defect::FinalizeOverTcp`](crate::library::Defect::FinalizeOverTcp).
//!
//! In `MPI_Finalize`, a rank waits for an answer on each of its TCP connections. Then it enters the launcher's barrier,
//! where it answers no more, so a rank that asks later waits for ever. Later releases have the barrier first, and so do
//! we: this rank enters it while it can still answer. A rank in C sees no difference, since it meets us in the same
//! barrier. After that a peer either answers or closes the connection.
//!
//! The library fails if it learns of a closed connection before it closes its own. So a rank stops answering as soon as
//! a peer may have left the barrier.

use std::ffi::c_int;
use std::time::Duration;
use std::{fs, mem, thread};

use crate::api::{self, MPI_Comm};
use crate::base::pmi;

/// Time for the news that the barrier has ended to reach every rank.
const TIME_FOR_THE_NEWS: Duration = Duration::from_millis(300);

/// # Safety
/// It is the last thing that is done with the world in `MPI_Finalize`.
pub(super) unsafe fn enter_the_barrier_early(world: MPI_Comm) {
    let open_files = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let descriptors = open_files.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut connections = Vec::from_iter(descriptors.filter(|descriptor| is_a_connection(*descriptor)));
    if connections.is_empty() {
        return;
    }
    let answer_peers = || {
        let were_open = connections.len();
        connections.retain(|connection| !was_closed_by_peer(*connection));
        if connections.len() < were_open {
            // A rank in C has left the barrier, unless the connection was the program's own.
            thread::sleep(TIME_FOR_THE_NEWS);
        } else {
            // SAFETY: the world is still live. A probe has the library answer its peers.
            let _ = unsafe { api::MPI_Iprobe(api::MPI_ANY_SOURCE, 0, world, &mut 0, api::MPI_STATUS_IGNORE) };
        }
    };
    // Without the launcher's socket, the library goes on as it does in C.
    if pmi::finish_for_the_library(answer_peers).is_ok() {
        thread::sleep(TIME_FOR_THE_NEWS);
    }
}

fn was_closed_by_peer(connection: c_int) -> bool {
    let mut byte = 0_u8;
    // SAFETY: there is room for the byte, which stays in the socket.
    unsafe { libc::recv(connection, (&raw mut byte).cast(), 1, libc::MSG_PEEK | libc::MSG_DONTWAIT) == 0 }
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
