//! A common bug: a rank with no data leaves out a collective. Checked mode names it, where MPI may hang or answer wrongly.
//!
//! Run it with `COBRE_MPI_CHECK=1 scripts/example mismatch`.

use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel};

pub(crate) fn report(world: &Communicator, readings: &[f64]) -> Result<()> {
    if let Some(highest) = readings.iter().copied().reduce(f64::max) {
        println!("The highest reading is {}", world.allreduce_scalar(highest, ReduceOp::Max)?);
    }
    world.barrier()
}

fn main() -> Result<()> {
    if std::env::var_os("COBRE_MPI_CHECK").is_none() {
        eprintln!("This program has a bug, and may hang. Set COBRE_MPI_CHECK=1 to see it named.");
        return Ok(());
    }
    Mpi::run(ThreadLevel::Funneled, |mpi| report(&mpi.world(), &vec![1.5; mpi.world().rank() as usize]))
}
