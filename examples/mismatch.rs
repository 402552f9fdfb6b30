//! Shows a common bug: a rank with no data leaves out a collective. Plain MPI may hang or give a wrong answer, and
//! checked mode names the calls that do not match.
//!
//! Run it with `COBRE_MPI_CHECK=1 scripts/example mismatch`.

use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel};

pub(crate) fn report(world: &Communicator, readings: &[f64]) -> Result<()> {
    // This is the bug. A rank with no readings skips the allreduce, so its barrier meets the others' allreduce.
    // The cure is for every rank to make the call, with negative infinity if it has no readings.
    if !readings.is_empty() {
        let own_highest = readings.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let highest = world.allreduce_scalar(own_highest, ReduceOp::Max)?;
        println!("The highest reading is {highest}");
    }
    world.barrier()
}

fn main() -> Result<()> {
    if std::env::var_os("COBRE_MPI_CHECK").is_none() {
        eprintln!("This program has a bug, and may hang. Set COBRE_MPI_CHECK=1 to see it named.");
        return Ok(());
    }
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        // Rank 0 has no readings, rank 1 has one, and so on.
        let readings = vec![1.5; world.rank() as usize];
        report(&world, &readings)
    })
}
