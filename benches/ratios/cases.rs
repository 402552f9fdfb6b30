//! The cases, each with its plain MPI call. The caller gives the rival.

use std::ffi::c_int;

use cobre_mpi::api::{self, MPI_COMM_WORLD as WORLD, MPI_DOUBLE};
use cobre_mpi::backend::{per_rank_counts, prefix_displs};

use crate::duel::Duels;

/// Cobre's payloads, in bytes.
pub const STATISTICS: usize = 32;
pub const CUTS: usize = 3_200_000;
pub const TRIAL_POINTS: usize = 206_000_000;

pub fn allreduce(duels: &mut Duels, case: (&str, usize), mut rival: impl FnMut(&[f64], &mut [f64])) {
    let plain = |[send, recv]: &mut [Vec<f64>; 2]| {
        let (from, to, count) = (send.as_ptr().cast(), recv.as_mut_ptr().cast(), send.len() as c_int);
        // SAFETY: here and below, MPI is running on this thread, and each buffer is as described.
        unsafe { api::MPI_Allreduce(from, to, count, MPI_DOUBLE, api::MPI_SUM, WORLD) }.unwrap();
    };
    duels.run(case, || [1.0, 0.0].map(|value| vec![value; case.1 / 8]), plain, |[send, recv]| rival(send, recv));
}

pub fn barrier(duels: &mut Duels, mut rival: impl FnMut()) {
    // SAFETY: as above.
    duels.run(("barrier", 0), || (), |()| unsafe { api::MPI_Barrier(WORLD) }.unwrap(), |()| rival());
}

/// `rival` sends the data to a rank if it is told to, and else receives it from there.
pub fn ping_pong(duels: &mut Duels, bytes: usize, mut rival: impl FnMut(bool, &mut [f64], c_int)) {
    let (serves, peer) = (duels.rank.is_multiple_of(2), duels.rank as c_int ^ 1);
    let plain = |sends: bool, data: &mut [f64]| {
        let (start, count) = (data.as_mut_ptr().cast(), data.len() as c_int);
        // SAFETY: as above.
        unsafe {
            match sends {
                true => api::MPI_Send(start, count, MPI_DOUBLE, peer, 0, WORLD),
                false => api::MPI_Recv(start, count, MPI_DOUBLE, peer, 0, WORLD, api::MPI_STATUS_IGNORE),
            }
        }
        .unwrap();
    };
    duels.run(
        ("ping-pong", bytes),
        || vec![1.0; bytes / 8],
        |data| [serves, !serves].into_iter().for_each(|sends| plain(sends, data)),
        |data| [serves, !serves].into_iter().for_each(|sends| rival(sends, data, peer)),
    );
}

/// The arguments of an allgatherv of even blocks.
pub struct Gathering {
    pub send: Vec<f64>,
    pub recv: Vec<f64>,
    pub counts: Vec<usize>,
    pub displs: Vec<usize>,
    /// The same two, as C takes them.
    pub ints: [Vec<c_int>; 2],
}

impl Gathering {
    pub fn new(bytes: usize, rank: usize, size: usize) -> Self {
        let counts = per_rank_counts(bytes / 8, size);
        let displs = prefix_displs(&counts);
        let ints = [&counts, &displs].map(|wide| wide.iter().map(|&each| each as c_int).collect());
        Self { send: vec![1.0; counts[rank]], recv: vec![2.0; bytes / 8], counts, displs, ints }
    }

    pub fn plain(&mut self) {
        let (send, recv) = (self.send.as_ptr().cast(), self.recv.as_mut_ptr().cast());
        let (count, [counts, displs]) = (self.send.len() as c_int, self.ints.each_ref().map(|ints| ints.as_ptr()));
        // SAFETY: as above.
        unsafe { api::MPI_Allgatherv(send, count, MPI_DOUBLE, recv, counts, displs, MPI_DOUBLE, WORLD) }.unwrap();
    }
}

pub fn allgatherv(duels: &mut Duels, bytes: usize, rival: impl FnMut(&mut Gathering)) {
    let (rank, size) = (duels.rank, duels.size);
    duels.run(("allgatherv", bytes), || Gathering::new(bytes, rank, size), Gathering::plain, rival);
}
