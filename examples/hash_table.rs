//! Counts numbers in a hash table that is spread over the ranks. Run it with `scripts/example hash_table`.
//!
//! Each rank draws numbers, and enters them in the table by one-sided calls, in which the slot's owner takes no part.
//! The rank that is first to enter a number also works out how many steps its Collatz sequence takes to reach 1.

use cobre_mpi::rma::{PassiveEpoch, Window};
use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel};

/// A slot is three words. A key of 0 marks it as free.
const KEY: usize = 0;
const COUNT: usize = 1;
const STEPS: usize = 2;
const WORDS: usize = 3;

/// The histogram has a bin for each 20 steps.
pub(crate) const BIN_WIDTH: u64 = 20;
pub(crate) const BINS: usize = 12;

pub(crate) fn collatz_steps(mut number: u64) -> u64 {
    let mut steps = 0;
    while number > 1 {
        number = if number.is_multiple_of(2) { number / 2 } else { 3 * number + 1 };
        steps += 1;
    }
    steps
}

fn hash(key: u64) -> u64 {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32
}

pub(crate) struct Table {
    comm: Communicator,
    window: Window<u64>,
}

impl Table {
    /// There must be more slots in all than different keys. Collective.
    pub(crate) fn new(comm: &Communicator, slots_per_rank: usize) -> Result<Self> {
        Ok(Self { comm: comm.clone(), window: Window::allocate(comm, slots_per_rank * WORDS)? })
    }

    /// Enters this rank's keys, none of which may be 0. Collective.
    pub(crate) fn count(&mut self, keys: &[u64]) -> Result<()> {
        let ranks = self.comm.size() as usize;
        let slots = ranks * self.window.local().len() / WORDS;
        // Each rank goes at its own pace, and each call is complete when it returns.
        self.window.passive(|epoch| keys.iter().try_for_each(|key| enter(epoch, *key, ranks, slots)))
    }

    /// This rank's part of the table, as the key, count and steps of each slot in use.
    pub(crate) fn own_entries(&self) -> Vec<[u64; WORDS]> {
        let (slots, _) = self.window.local().as_chunks();
        slots.iter().copied().filter(|slot| slot[KEY] != 0).collect()
    }

    /// On rank 0, how many of all the numbers that were drawn fall in each bin of steps. Collective.
    pub(crate) fn histogram(&self) -> Result<Vec<u64>> {
        let mut own = [0; BINS];
        for slot in self.own_entries() {
            own[((slot[STEPS] / BIN_WIDTH) as usize).min(BINS - 1)] += slot[COUNT];
        }
        let mut all = Window::allocate(&self.comm, if self.comm.rank() == 0 { BINS } else { 0 })?;
        // Every rank's accumulate is complete when the phase ends.
        all.fence(|epoch| epoch.accumulate(&own, 0, 0, ReduceOp::Sum))?;
        Ok(all.local().to_vec())
    }
}

/// Tries one slot after another, from where the key's hash points, until one is free or has the key.
fn enter(epoch: &PassiveEpoch<'_, u64>, key: u64, ranks: usize, slots: usize) -> Result<()> {
    for slot in (0..slots).map(|tries| (hash(key) as usize + tries) % slots) {
        let rank = (slot % ranks) as i32;
        let start = slot / ranks * WORDS;

        // If several ranks try to take a free slot at once, only one finds it free.
        let found = epoch.compare_and_swap(0, key, rank, start + KEY)?;
        if found == 0 {
            epoch.put(&[collatz_steps(key)], rank, start + STEPS)?;
        }
        if found == 0 || found == key {
            return epoch.accumulate(&[1], rank, start + COUNT, ReduceOp::Sum);
        }
    }
    panic!("all {slots} slots of the table are taken");
}

fn main() -> Result<()> {
    const DRAWS: u64 = 20_000;
    const GREATEST: u64 = 5000;
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let own_draws = (world.rank() as u64..DRAWS).step_by(world.size() as usize);
        let keys: Vec<u64> = own_draws.map(|draw| 1 + hash(draw * draw) % GREATEST).collect();

        let mut table = Table::new(&world, 2 * GREATEST as usize / world.size() as usize + 1)?;
        table.count(&keys)?;
        let different = world.allreduce_scalar(table.own_entries().len(), ReduceOp::Sum)?;
        let histogram = table.histogram()?;
        if world.rank() == 0 {
            println!(
                "{DRAWS} draws had {different} different numbers. By steps, in bins of {BIN_WIDTH}: {histogram:?}"
            );
        }
        Ok(())
    })
}
