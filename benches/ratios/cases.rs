//! The cases, each with its plain MPI call. The caller gives the rival.
//!
//! A reduction or a gather first writes its input, as a solver would, and that is part of both times.

use std::ffi::c_int;
use std::hint::black_box;

use cobre_mpi::api::{self, MPI_COMM_WORLD as WORLD, MPI_DOUBLE};
use cobre_mpi::backend::{per_rank_counts, prefix_displs};
use cobre_mpi::{Communicator, ReduceOp};

use crate::duel::Duels;

/// Cobre's payloads, in bytes.
pub const STATISTICS: usize = 32;
pub const CUTS: usize = 3_200_000;
pub const TRIAL_POINTS: usize = 206_000_000;

/// `case` is the name and the payload's bytes.
pub fn allreduce(duels: &mut Duels, case: (&str, usize), mut rival: impl FnMut(&[f64], &mut [f64])) {
    struct Buffers {
        send: Vec<f64>,
        recv: Vec<f64>,
    }
    let (name, bytes) = case;
    let prepare = || Buffers { send: vec![1.0; bytes / 8], recv: vec![0.0; bytes / 8] };
    let plain = |buffers: &mut Buffers| {
        black_box(&mut buffers.send).fill(1.0);
        let send = buffers.send.as_ptr().cast();
        let recv = buffers.recv.as_mut_ptr().cast();
        let count = buffers.send.len() as c_int;
        // SAFETY: MPI is running on this thread, and both buffers hold `count` doubles.
        unsafe { api::MPI_Allreduce(send, recv, count, MPI_DOUBLE, api::MPI_SUM, WORLD) }.unwrap();
    };
    duels.run(name, bytes, prepare, plain, |buffers| {
        black_box(&mut buffers.send).fill(1.0);
        rival(&buffers.send, &mut buffers.recv);
    });
}

/// The safe layer's maximum of floats, in which a NaN wins, against the library's.
pub fn maximum(duels: &mut Duels, bytes: usize, world: &Communicator) {
    let prepare = || (vec![1.0; bytes / 8], vec![0.0; bytes / 8]);
    let plain = |(send, recv): &mut (Vec<f64>, Vec<f64>)| {
        black_box(&mut *send).fill(1.0);
        let count = send.len() as c_int;
        // SAFETY: MPI is running on this thread, and both buffers hold `count` doubles.
        unsafe {
            api::MPI_Allreduce(send.as_ptr().cast(), recv.as_mut_ptr().cast(), count, MPI_DOUBLE, api::MPI_MAX, WORLD)
        }
        .unwrap();
    };
    duels.run("maximum", bytes, prepare, plain, |(send, recv)| {
        black_box(&mut *send).fill(1.0);
        world.allreduce(send, recv, ReduceOp::Max).unwrap();
    });
}

pub fn barrier(duels: &mut Duels, mut rival: impl FnMut()) {
    // SAFETY: MPI is running on this thread.
    let plain = |_: &mut ()| unsafe { api::MPI_Barrier(WORLD) }.unwrap();
    duels.run("barrier", 0, || (), plain, |()| rival());
}

/// `rival` sends the data to the given rank if its first argument is true, and else receives the data from there.
pub fn ping_pong(duels: &mut Duels, bytes: usize, mut rival: impl FnMut(bool, &mut [f64], c_int)) {
    let sends_first = duels.rank.is_multiple_of(2);
    let peer = duels.rank as c_int ^ 1;
    let plain = |sends: bool, data: &mut [f64]| {
        let start = data.as_mut_ptr().cast();
        let count = data.len() as c_int;
        // SAFETY: MPI is running on this thread, and `data` holds `count` doubles.
        unsafe {
            if sends {
                api::MPI_Send(start, count, MPI_DOUBLE, peer, 0, WORLD)
            } else {
                api::MPI_Recv(start, count, MPI_DOUBLE, peer, 0, WORLD, api::MPI_STATUS_IGNORE)
            }
        }
        .unwrap();
    };
    duels.run(
        "ping-pong",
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

/// The arguments of an allgatherv of even blocks.
pub struct Gathering {
    pub send: Vec<f64>,
    pub recv: Vec<f64>,
    pub counts: Vec<usize>,
    pub displs: Vec<usize>,
    /// The counts and the displacements, as C takes them.
    pub ints: [Vec<c_int>; 2],
}

impl Gathering {
    pub fn new(bytes: usize, rank: usize, size: usize) -> Self {
        let counts = per_rank_counts(bytes / 8, size);
        let displs = prefix_displs(&counts);
        let to_ints = |wide: &[usize]| wide.iter().map(|&each| each as c_int).collect();
        let ints = [to_ints(&counts), to_ints(&displs)];
        Self { send: vec![1.0; counts[rank]], recv: vec![2.0; bytes / 8], counts, displs, ints }
    }

    pub fn write_input(&mut self) {
        black_box(&mut self.send).fill(1.0);
    }

    pub fn plain(&mut self) {
        let send = self.send.as_ptr().cast();
        let recv = self.recv.as_mut_ptr().cast();
        let count = self.send.len() as c_int;
        let [counts, displs] = &self.ints;
        // SAFETY: MPI is running on this thread, and `new` sized both buffers by these counts and displacements.
        unsafe {
            api::MPI_Allgatherv(send, count, MPI_DOUBLE, recv, counts.as_ptr(), displs.as_ptr(), MPI_DOUBLE, WORLD)
        }
        .unwrap();
    }
}

pub fn allgatherv(duels: &mut Duels, bytes: usize, mut rival: impl FnMut(&mut Gathering)) {
    let rank = duels.rank;
    let size = duels.size;
    let plain = |gathering: &mut Gathering| {
        gathering.write_input();
        gathering.plain();
    };
    duels.run(
        "allgatherv",
        bytes,
        || Gathering::new(bytes, rank, size),
        plain,
        |gathering| {
            gathering.write_input();
            rival(gathering);
        },
    );
}
