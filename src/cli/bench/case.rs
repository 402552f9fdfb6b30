//! What a row of the benchmark is.

use std::ffi::c_int;

use super::timing::{Contender, Result};
use crate::comm::Communicator;
use crate::comm::acceleration::Collective;

/// The bytes of a block. None is a power of two but the first, since libraries are tuned for those.
pub(super) const SIZES: [usize; 6] = [8, 120, 2_400, 48_000, 800_000, 16_000_000];

/// Makes a way to do a row's work on a communicator, for blocks of that many `f64`. Collective.
pub(super) type Make = fn(&Communicator, usize) -> Result<Box<dyn Contender>>;

#[derive(Clone, Copy, Debug)]
pub(in crate::cli) struct Case {
    pub(in crate::cli) name: &'static str,
    /// The name in `COBRE_MPI_ACCELERATE` that this row decides on.
    pub(super) collective: Option<Collective>,
    pub(super) sizes: &'static [usize],
    /// The most blocks that one buffer has, on that many ranks.
    pub(super) blocks: fn(usize) -> usize,
    /// How a C program does it. The fastest of these is the baseline.
    pub(super) in_c: &'static [Make],
    pub(super) in_rust: Make,
}

impl Case {
    pub(super) const fn new(name: &'static str, in_c: &'static [Make], in_rust: Make) -> Self {
        Self { name, collective: None, sizes: &SIZES, blocks: |_| 1, in_c, in_rust }
    }

    pub(super) const fn with_a_block_for_each_rank(self) -> Self {
        Self { blocks: |ranks| ranks, ..self }
    }

    pub(super) const fn without_data(self) -> Self {
        Self { sizes: &[0], ..self }
    }
}

/// The ranks take turns.
pub(super) fn root_of_call(number: usize, ranks: c_int) -> c_int {
    number as c_int % ranks
}

/// The ranks before and after this one in a ring, each once.
pub(super) fn ring_neighbors(comm: &Communicator) -> Vec<i32> {
    let mut neighbors = vec![(comm.rank() + comm.size() - 1) % comm.size(), (comm.rank() + 1) % comm.size()];
    neighbors.dedup();
    neighbors
}
