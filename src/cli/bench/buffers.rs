//! The arguments of each timed collective, and its plain call. Like [`super::timing`], it uses nothing but `api`.

use std::ffi::c_int;
use std::hint::black_box;

use super::timing::Case;
use crate::api::{self, MPI_COMM_WORLD as WORLD, MPI_DOUBLE, MPI_SUM};

/// The bytes that a rank sends: in a gather its block, and in an alltoall each of its blocks.
pub const SIZES: [usize; 6] = [8, 1 << 10, 8 << 10, 64 << 10, 1 << 20, 16 << 20];

type Called = Result<(), api::Error>;

pub struct Buffers {
    /// A broadcast has only this.
    pub send: Vec<f64>,
    pub recv: Vec<f64>,
    pub counts: Vec<c_int>,
    pub displs: Vec<c_int>,
    /// The elements in a block.
    count: c_int,
    rank: c_int,
    /// How many calls have been prepared.
    pub calls: u32,
}

impl Case for Buffers {
    fn prepare(&mut self) {
        self.calls += 1;
        black_box(&mut self.send).fill(f64::from(self.calls % 1000) + f64::from(self.rank));
    }
}

impl Buffers {
    /// `send` and `recv` get that many blocks of `bytes`, and together fit the range of an `int`.
    pub fn new(bytes: usize, sent_blocks: usize, received_blocks: usize, rank: c_int, ranks: c_int) -> Self {
        let len = bytes / size_of::<f64>();
        let count = len as c_int;
        Self {
            send: vec![0.0; len * sent_blocks],
            recv: vec![0.0; len * received_blocks],
            counts: vec![count; ranks as usize],
            displs: (0..ranks).map(|rank| rank.saturating_mul(count)).collect(),
            count,
            rank,
            calls: 0,
        }
    }

    /// The ranks take turns.
    pub fn root(&self) -> c_int {
        (self.calls as usize % self.counts.len()) as c_int
    }

    /// The addresses of `send` and `recv`, after checking that they hold that many blocks.
    fn addresses<T>(&mut self, sent_blocks: usize, received_blocks: usize) -> (*mut T, *mut T) {
        let len = self.count as usize;
        assert!(self.send.len() == len * sent_blocks && self.recv.len() == len * received_blocks);
        (self.send.as_mut_ptr().cast(), self.recv.as_mut_ptr().cast())
    }

    pub fn plain_allreduce(&mut self) -> Called {
        let (send, recv) = self.addresses(1, 1);
        // SAFETY: MPI is running on this thread, and the buffers are checked. The same holds in the calls below.
        unsafe { api::MPI_Allreduce(send, recv, self.count, MPI_DOUBLE, MPI_SUM, WORLD) }
    }

    pub fn plain_reduce(&mut self) -> Called {
        let (send, recv) = self.addresses(1, 1);
        // SAFETY: as above.
        unsafe { api::MPI_Reduce(send, recv, self.count, MPI_DOUBLE, MPI_SUM, self.root(), WORLD) }
    }

    pub fn plain_broadcast(&mut self) -> Called {
        let (data, _) = self.addresses(1, 0);
        // SAFETY: as above.
        unsafe { api::MPI_Bcast(data, self.count, MPI_DOUBLE, self.root(), WORLD) }
    }

    pub fn plain_allgather(&mut self) -> Called {
        let (send, recv) = self.addresses(1, self.counts.len());
        // SAFETY: as above.
        unsafe { api::MPI_Allgather(send, self.count, MPI_DOUBLE, recv, self.count, MPI_DOUBLE, WORLD) }
    }

    pub fn plain_allgatherv(&mut self) -> Called {
        let (send, recv) = self.addresses(1, self.counts.len());
        let counts = self.counts.as_ptr();
        let displs = self.displs.as_ptr();
        // SAFETY: as above.
        unsafe { api::MPI_Allgatherv(send, self.count, MPI_DOUBLE, recv, counts, displs, MPI_DOUBLE, WORLD) }
    }

    pub fn plain_alltoall(&mut self) -> Called {
        let (send, recv) = self.addresses(self.counts.len(), self.counts.len());
        // SAFETY: as above.
        unsafe { api::MPI_Alltoall(send, self.count, MPI_DOUBLE, recv, self.count, MPI_DOUBLE, WORLD) }
    }

    pub fn plain_barrier(&mut self) -> Called {
        // SAFETY: as above.
        unsafe { api::MPI_Barrier(WORLD) }
    }
}
