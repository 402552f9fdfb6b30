//! The communication backend of the Cobre solver: a small set of traits, over MPI or in one process.
//!
//! Code that is generic over [`Communicator`] runs unchanged on a cluster and on a laptop with no MPI.
//!
//! ```
//! use cobre_mpi::backend::{CommError, Communicator, ReduceOp, create_communicator};
//!
//! fn mean(comm: &impl Communicator, values: &[f64]) -> Result<f64, CommError> {
//!     let mut totals = [0.0; 2];
//!     comm.allreduce(&[values.iter().sum(), values.len() as f64], &mut totals, ReduceOp::Sum)?;
//!     Ok(totals[0] / totals[1])
//! }
//!
//! let comm = create_communicator()?; // MPI under a launcher, and else local
//! assert_eq!(mean(&comm, &[1.0, 3.0])?, 2.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checks;
mod choice;
mod error;
#[cfg(feature = "mpi")]
mod ferrompi;
mod floats;
mod local;
mod shared;
mod topology;

pub use choice::{BackendKind, CommBackend, CommRegion, available_backends, create_communicator};
pub use error::{BackendError, CommError};
#[cfg(feature = "mpi")]
pub use ferrompi::{AllreduceRoute, FerrompiBackend, FerrompiRegion};
pub use local::{HeapRegion, LocalBackend};
pub use shared::{LocalCommunicator, SharedMemoryProvider, SharedRegion};
pub use topology::{ExecutionTopology, HostInfo, MpiRuntimeInfo, SlurmJobInfo, TopologyProvider};

use crate::MpiDatatype;
pub use crate::blocks::{per_rank_counts, prefix_displs};

/// An element that a backend can move and reduce: any primitive number.
pub trait CommData: MpiDatatype + Default + Send + Sync {}

impl<T: MpiDatatype + Default + Send + Sync> CommData for T {}

/// How [`Communicator::allreduce`] combines values. Every backend has them all, so none will be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReduceOp {
    /// The sum. The last bits of a floating-point sum depend on the order of its terms, and so on the ranks, the route
    /// and the library. On Open MPI, a sum of 8-bit or 16-bit integers that overflows may saturate.
    Sum,
    /// The least. It is NaN if any value is, and -0 is less than 0.
    Min,
    /// The greatest. It is NaN if any value is, and 0 is greater than -0.
    Max,
    /// The bitwise or, for integers only.
    BitwiseOr,
}

/// Collective communication among a fixed set of ranks.
///
/// Every rank must make the same calls in the same order. A call that returns an error may have left the
/// other ranks waiting, so unless all ranks are known to fail alike, follow it with [`Communicator::abort`].
pub trait Communicator: Send + Sync {
    /// Puts each rank `r`'s `send` at `recv[displs[r]..][..counts[r]]` on every rank.
    ///
    /// There is one count and one displacement for each rank, and `send` is as long as this rank's count.
    /// Blocks lie inside `recv`, in any order, and do not overlap; what lies between them is left alone.
    /// Anything else is [`CommError::InvalidBufferSize`]. There is no limit of 2^31 elements.
    fn allgatherv<T: CommData>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError>;

    /// Combines all ranks' `send` element by element into `recv`, with the same bits on every rank.
    ///
    /// Empty buffers, or ones of different lengths, are [`CommError::InvalidBufferSize`].
    fn allreduce<T: CommData>(&self, send: &[T], recv: &mut [T], op: ReduceOp) -> Result<(), CommError>;

    /// Copies the root's `buf` into every other rank's. A root that is no rank is [`CommError::InvalidRoot`].
    fn broadcast<T: CommData>(&self, buf: &mut [T], root: usize) -> Result<(), CommError>;

    /// Returns on no rank before every rank has called it.
    fn barrier(&self) -> Result<(), CommError>;

    /// This process's number, from 0. Any thread may ask.
    fn rank(&self) -> usize;

    /// The number of ranks. Any thread may ask.
    fn size(&self) -> usize;

    /// Ends every rank, with `error_code` as the job's status. By default it exits this process.
    fn abort(&self, error_code: i32) -> ! {
        std::process::exit(error_code)
    }
}
