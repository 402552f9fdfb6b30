//! The collective operations that every backend has.

use super::error::CommError;
use crate::base::element::MpiDatatype;
use crate::base::stop::{self, Gaps};

/// An element that a backend can move and reduce: any primitive number.
pub trait CommData: MpiDatatype + Default + Send + Sync {}

impl<T: MpiDatatype + Default + Send + Sync> CommData for T {}

/// How [`Communicator::allreduce`] combines values. Every backend must support every variant, so none will be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReduceOp {
    /// The sum. The last bits of a floating-point sum depend on the order of its terms, and so on the ranks, their
    /// nodes and the library. Integers wrap.
    Sum,
    /// The least value. The result is NaN if any value is NaN, and -0 counts as less than 0.
    Min,
    /// The greatest value. The result is NaN if any value is NaN, and 0 counts as greater than -0.
    Max,
    /// The bitwise or, for integers only.
    BitwiseOr,
}

/// Collective communication among a fixed set of ranks.
///
/// Every rank must make the same collective calls in the same order. A call that returns an error may have left the
/// other ranks waiting, so unless all ranks are known to fail alike, follow it with [`Communicator::abort`].
///
/// The C calls that are named below are those of the MPI backend. By default it goes through shared memory instead
/// within a node, unless `COBRE_MPI_ACCELERATE` is 0. [`LocalBackend`](super::LocalBackend) makes no call.
pub trait Communicator: Send + Sync {
    /// Puts the `send` of each rank `r` at `recv[displs[r]..][..counts[r]]` on every rank. Collective.
    ///
    /// The blocks may come in any order, and the elements between them are left alone. There is no limit of 2^31
    /// elements.
    ///
    /// The C call is `MPI_Allgatherv`.
    ///
    /// # Errors
    ///
    /// [`CommError::InvalidBufferSize`] unless there is one count and one displacement for each rank, `send` is as long
    /// as this rank's count, and the blocks lie inside `recv` without overlapping. Also the [usual
    /// errors](CommError#errors-of-every-call).
    #[track_caller]
    fn allgatherv<T: CommData>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError>;

    /// Combines all ranks' `send` element by element into `recv`, with the same bits on every rank. Collective.
    ///
    /// The C call is `MPI_Allreduce`.
    ///
    /// # Errors
    ///
    /// - [`CommError::InvalidBufferSize`] if the buffers are empty or differ in length.
    /// - [`CommError::CollectiveFailed`] for [`ReduceOp::BitwiseOr`] on floats, or if an accelerated backend finds
    ///   that the ranks made different calls.
    /// - The [usual errors](CommError#errors-of-every-call).
    #[track_caller]
    fn allreduce<T: CommData>(&self, send: &[T], recv: &mut [T], op: ReduceOp) -> Result<(), CommError>;

    /// Copies the root's `buf` into every other rank's `buf`, with `MPI_Bcast`. Collective.
    ///
    /// # Errors
    ///
    /// [`CommError::InvalidRoot`] if `root` is not less than [`size`](Self::size), and the [usual
    /// errors](CommError#errors-of-every-call).
    #[track_caller]
    fn broadcast<T: CommData>(&self, buf: &mut [T], root: usize) -> Result<(), CommError>;

    /// Waits until every rank has called it. Collective.
    ///
    /// The C call is `MPI_Barrier`.
    ///
    /// # Errors
    ///
    /// [`CommError::CollectiveFailed`] if an accelerated backend finds that the ranks made different calls, and the
    /// [usual errors](CommError#errors-of-every-call).
    #[track_caller]
    fn barrier(&self) -> Result<(), CommError>;

    /// Whether the job should save its work and end now, because a rank has had SIGTERM, SIGUSR1 or SIGINT, or because
    /// the deadline is near. All ranks get the same answer. Collective.
    ///
    /// It follows the rules of the safe layer's `Communicator::should_stop`, and makes one [`allreduce`](Self::allreduce).
    ///
    /// # Errors
    ///
    /// [`CommError::CollectiveFailed`] if `COBRE_MPI_TIME_LIMIT` or `COBRE_MPI_STOP_MARGIN` is no time, and the [usual
    /// errors](CommError#errors-of-every-call).
    #[track_caller]
    fn should_stop(&self) -> Result<bool, CommError> {
        static GAPS: Gaps = Gaps::new();
        let is_first_rank = self.rank() == 0;
        let own = stop::own_cause(is_first_rank, &|now| GAPS.longest_until(now)).map_err(|problem| {
            CommError::CollectiveFailed { operation: "should_stop", mpi_error_code: -1, message: problem.into() }
        })?;
        let mut greatest = [0];
        self.allreduce(&[own], &mut greatest, ReduceOp::Max)?;
        Ok(stop::conclude(greatest[0], is_first_rank))
    }

    /// This process's rank, from 0. Not collective. It makes no MPI call, so any thread may ask.
    fn rank(&self) -> usize;

    /// The number of ranks. Not collective. It makes no MPI call, so any thread may ask.
    fn size(&self) -> usize;

    /// Ends every rank, with `error_code` as the job's exit status. Not collective.
    ///
    /// The C call is `MPI_Abort`. The default implementation exits this process only.
    fn abort(&self, error_code: i32) -> ! {
        std::process::exit(error_code)
    }
}
