//! Starting MPI, attaching to one that runs, and the value that stands for it.

mod mpi;
mod placement;
mod startup;

pub use mpi::Mpi;
pub use placement::{HostEntry, SlurmInfo, TopologyInfo};
pub(crate) use startup::was_given;
