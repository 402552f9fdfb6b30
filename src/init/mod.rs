//! Starting MPI, attaching to one that runs, the value that stands for it, and how it ends.

mod accelerated_world;
mod children;
mod ending;
mod mpi;
mod placement;
mod separate_jobs;
mod startup;

pub(crate) use children::rank_that_started_us;
pub(crate) use ending::InitGuard;
pub use mpi::Mpi;
pub use placement::{HostEntry, SlurmInfo, TopologyInfo};
pub(crate) use startup::{join_the_job_at_exit, was_given};
