//! The communication backend of the Cobre solver: a small set of traits, over MPI or in one process.
//!
//! Code that is generic over [`Communicator`] runs unchanged on a cluster and on a laptop with no MPI.
//!
//! ```
//! use cobre_mpi::backend::{CommError, Communicator, ReduceOp, create_communicator};
//!
//! fn mean(comm: &impl Communicator, values: &[f64]) -> Result<f64, CommError> {
//!     // One reduction carries both the sum and the number of the values.
//!     let mut totals = [0.0; 2];
//!     comm.allreduce(&[values.iter().sum(), values.len() as f64], &mut totals, ReduceOp::Sum)?;
//!     Ok(totals[0] / totals[1])
//! }
//!
//! // This is the MPI backend under a launcher such as `mpiexec`, and the local backend otherwise.
//! let comm = create_communicator()?;
//! assert_eq!(mean(&comm, &[1.0, 3.0])?, 2.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checks;
mod choice;
mod communicator;
mod error;
#[cfg(feature = "any-mpi")]
mod ferrompi;
mod floats;
mod kind;
mod local;
mod shared;
mod topology;

pub use choice::{CommBackend, CommRegion, create_communicator};
pub use communicator::{CommData, Communicator, ReduceOp};
pub use error::{BackendError, CommError};
#[cfg(feature = "any-mpi")]
pub use ferrompi::{FerrompiBackend, FerrompiRegion};
pub use kind::{BackendKind, available_backends};
pub use local::{HeapRegion, LocalBackend};
pub use shared::{LocalCommunicator, SharedMemoryProvider, SharedRegion};
pub use topology::{ExecutionTopology, HostInfo, MpiRuntimeInfo, SlurmJobInfo, TopologyProvider};

pub use crate::base::blocks::{per_rank_counts, prefix_displs};
