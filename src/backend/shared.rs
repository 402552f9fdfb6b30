//! Memory that the ranks of a node share.

use super::checks;
use super::communicator::{CommData, Communicator};
use super::error::CommError;

/// The ranks on one node, as [`SharedMemoryProvider::split_local`] gives them.
pub trait LocalCommunicator: Send + Sync {
    /// This process's rank on its node, where rank 0 is the leader. Not collective, and it makes no MPI call.
    fn rank(&self) -> usize;

    /// The number of ranks on the node. Not collective, and it makes no MPI call.
    fn size(&self) -> usize;

    /// Waits until every rank of the node has called it. Collective over the node.
    ///
    /// The MPI backend calls `MPI_Barrier`.
    ///
    /// # Errors
    ///
    /// The [usual errors](CommError#errors-of-every-call).
    #[track_caller]
    fn barrier(&self) -> Result<(), CommError>;
}

/// A backend that can keep one copy of some data for each node, instead of one for each rank.
///
/// The C calls that are named below are those of the MPI backend. [`LocalBackend`](super::LocalBackend) makes none.
///
/// ```
/// use cobre_mpi::backend::{Communicator, SharedMemoryProvider, SharedRegion, create_communicator};
///
/// let comm = create_communicator()?;
/// let mut table = comm.create_shared_region::<f64>(1000)?;
/// // Every rank calls `update`, but only each node's leader runs the closure.
/// table.update(|all| all.fill(2.5))?;
/// assert_eq!(table.as_slice()[999], 2.5);
///
/// // Each rank puts one element into every node's table.
/// let counts = vec![1; comm.size()];
/// let displs = Vec::from_iter(0..comm.size());
/// comm.allgatherv_shared(&[comm.rank() as f64], &mut table, &counts, &displs)?;
/// assert_eq!(table.as_slice()[0], 0.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait SharedMemoryProvider: Send + Sync {
    /// This backend's kind of region.
    type Region<T: CommData>: SharedRegion<T>;

    /// Makes a region of `count` zeros on each node, with `MPI_Win_allocate_shared`. Collective over all of the
    /// backend's ranks, which give the same `T` and `count`.
    ///
    /// # Errors
    ///
    /// - [`CommError::AllocationFailed`] on every rank if any node lacks the memory.
    /// - [`CommError::InvalidBufferSize`] if the ranks give different counts.
    /// - [`CommError::CollectiveFailed`] if the ranks give different types, or the call fails on another node.
    /// - The [usual errors](CommError#errors-of-every-call).
    #[track_caller]
    fn create_shared_region<T: CommData>(&self, count: usize) -> Result<Self::Region<T>, CommError>;

    /// The communicator of the ranks on this rank's node.
    ///
    /// This crate's backends found those ranks when they started, so on them this is not collective and makes no MPI
    /// call.
    ///
    /// # Errors
    ///
    /// This crate's backends never fail here. Another implementation may.
    fn split_local(&self) -> Result<Box<dyn LocalCommunicator>, CommError>;

    /// Whether this rank is the leader: the lowest rank on its node, which writes the node's regions. Not collective,
    /// and it makes no MPI call.
    fn is_leader(&self) -> bool;

    /// An [`allgatherv`](Communicator::allgatherv) into one of this backend's regions, which is fenced before and
    /// after. Collective over all of the backend's ranks, which give the same `counts` and `displs`.
    ///
    /// On the MPI backend, the ranks first compare their arguments in a small allreduce. Each rank then copies its
    /// block once, only the leaders carry blocks between nodes with `MPI_Allgatherv`, and `MPI_Win_fence` publishes the
    /// result. The default implementation gathers into a private copy of the region.
    ///
    /// # Errors
    ///
    /// On this crate's backends, if any rank's arguments are wrong or differ from another's, every rank gets an error
    /// and the region is unchanged.
    ///
    /// - [`CommError::InvalidBufferSize`] if this rank's lengths or blocks are wrong, as for `allgatherv`.
    /// - [`CommError::CollectiveFailed`] if another backend made the region, or another rank's arguments are wrong or
    ///   different.
    /// - The [usual errors](CommError#errors-of-every-call).
    #[track_caller]
    fn allgatherv_shared<T: CommData>(
        &self,
        send: &[T],
        region: &mut Self::Region<T>,
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError>
    where
        Self: Communicator,
    {
        region.fence()?;
        let mut copy = region.as_slice().to_vec();
        self.allgatherv(send, &mut copy, counts, displs)?;
        region.update(|all| all.copy_from_slice(&copy))
    }
}

/// Elements that every rank of a node can read.
///
/// The C calls that are named below are those of the MPI backend. [`HeapRegion`](super::HeapRegion) makes none.
///
/// Write with [`update`](Self::update) or [`update_parts`](Self::update_parts). Both take `&mut self`, so the compiler
/// refuses a slice that was taken before the update:
///
/// ```compile_fail,E0502
/// # use cobre_mpi::backend::{LocalBackend, SharedMemoryProvider, SharedRegion};
/// # let mut region = LocalBackend.create_shared_region::<u8>(1).unwrap();
/// let stale = region.as_slice();
/// region.update(|all| all.fill(1)).unwrap();
/// assert_eq!(stale, [1]);
/// ```
///
/// Take the slice after the update instead:
///
/// ```
/// # use cobre_mpi::backend::{LocalBackend, SharedMemoryProvider, SharedRegion};
/// # let mut region = LocalBackend.create_shared_region::<u8>(1).unwrap();
/// region.update(|all| all.fill(1)).unwrap();
/// let fresh = region.as_slice();
/// assert_eq!(fresh, [1]);
/// ```
pub trait SharedRegion<T: CommData>: Send + Sync {
    /// All the elements. Not collective, and it makes no MPI call.
    ///
    /// Take the slice afresh after each [`fence`](Self::fence), since an older slice may show older values.
    fn as_slice(&self) -> &[T];

    /// All the elements on the leader, and an empty slice on the other ranks. Not collective, and it makes no MPI call.
    ///
    /// Put a [`fence`](Self::fence) before and after a write. No other rank may read between the two.
    fn as_mut_slice(&mut self) -> &mut [T];

    /// Lets every rank of the node see what has been written, with `MPI_Win_fence`. Collective over the node.
    ///
    /// # Errors
    ///
    /// The [usual errors](CommError#errors-of-every-call).
    #[track_caller]
    fn fence(&self) -> Result<(), CommError>;

    /// Lets the leader `write` the whole region, between two [fences](Self::fence). Collective over the node.
    ///
    /// `write` is not called on the other ranks, nor if the region is empty.
    ///
    /// # Errors
    ///
    /// Those of [`fence`](Self::fence).
    #[track_caller]
    fn update(&mut self, write: impl FnOnce(&mut [T])) -> Result<(), CommError>
    where
        Self: Sized,
    {
        self.fence()?;
        let all = self.as_mut_slice();
        if !all.is_empty() {
            write(all);
        }
        self.fence()
    }

    /// An [`update`](Self::update) whose `write` can fail. Collective over the node.
    ///
    /// After the fences, the MPI backend tells the node how the write went, with `MPI_Allreduce`.
    ///
    /// # Errors
    ///
    /// If `write` fails, the leader gets that error, and the other ranks of the node get
    /// [`CommError::CollectiveFailed`]. The default implementation tells only the leader. Also the [usual
    /// errors](CommError#errors-of-every-call).
    #[track_caller]
    fn try_update<E: From<CommError>>(&mut self, write: impl FnOnce(&mut [T]) -> Result<(), E>) -> Result<(), E>
    where
        Self: Sized,
    {
        let mut written = Ok(());
        self.update(|all| written = write(all))?;
        written
    }

    /// Lets every rank of the node `write` its own part of the region, between two [fences](Self::fence). Collective
    /// over the node.
    ///
    /// `write` gets the index at which the part starts, and the part. A part is whole rows of `row_len` elements, and
    /// may be empty. The MPI backend first compares the ranks' `row_len` with `MPI_Allreduce`. The default
    /// implementation gives the leader all the rows.
    ///
    /// # Errors
    ///
    /// [`CommError::InvalidBufferSize`] if `row_len` is 0, does not divide the region's length, or differs between the
    /// ranks. Also the [usual errors](CommError#errors-of-every-call).
    #[track_caller]
    fn update_parts<R>(&mut self, row_len: usize, write: impl FnOnce(usize, &mut [T]) -> R) -> Result<R, CommError>
    where
        Self: Sized,
    {
        checks::rows(self.as_slice().len(), row_len)?;
        self.fence()?;
        let written = write(0, self.as_mut_slice());
        self.fence()?;
        Ok(written)
    }
}
