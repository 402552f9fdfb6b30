//! The case of a nonblocking receive.

use std::ffi::c_int;

use cobre_mpi::api::{self, MPI_COMM_WORLD as WORLD, MPI_DOUBLE};

use crate::duel::Duels;

/// A ping-pong in which each receive is nonblocking. `rival` is as for [`ping_pong`](crate::cases::ping_pong).
pub fn nonblocking_ping_pong(duels: &mut Duels, bytes: usize, mut rival: impl FnMut(bool, &mut [f64], c_int)) {
    let sends_first = duels.rank.is_multiple_of(2);
    let peer = duels.rank as c_int ^ 1;
    let plain = |sends: bool, data: &mut [f64]| {
        let start = data.as_mut_ptr().cast();
        let count = data.len() as c_int;
        let mut request = api::MPI_REQUEST_NULL;
        // SAFETY: MPI is running on this thread, and `data` holds `count` doubles until the wait has returned.
        unsafe {
            if sends {
                api::MPI_Send(start, count, MPI_DOUBLE, peer, 0, WORLD).unwrap();
            } else {
                api::MPI_Irecv(start, count, MPI_DOUBLE, peer, 0, WORLD, &mut request).unwrap();
                api::MPI_Wait(&mut request, api::MPI_STATUS_IGNORE).unwrap();
            }
        }
    };
    duels.run(
        "ping-pong-nonblocking",
        bytes,
        || vec![1.0; bytes / 8],
        |data| {
            plain(sends_first, data);
            plain(!sends_first, data);
        },
        |data| {
            rival(sends_first, data, peer);
            rival(!sends_first, data, peer);
        },
    );
}
