//! Windows for one-sided operations, the counter and the mutex.

mod counters;
mod floats;
mod model;
mod phases;
mod progress;
mod tables;

use cobre_mpi::testing::Job;

/// A job whose windows come from `MPI_Win_allocate`, as they do on several nodes.
fn on_two_nodes(ranks: usize) -> Job {
    Job::on(&[ranks]).assume_nodes(&[0, 1])
}
