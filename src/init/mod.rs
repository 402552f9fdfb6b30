//! Starting MPI, attaching to one that runs, and the value that stands for it.

mod accelerated_world;
mod children;
mod mpi;
mod placement;
mod separate_jobs;
mod startup;

pub(crate) use children::rank_that_started_us;
pub use mpi::Mpi;
pub use placement::{HostEntry, SlurmInfo, TopologyInfo};
pub(crate) use startup::{join_the_job_at_exit, was_given};
