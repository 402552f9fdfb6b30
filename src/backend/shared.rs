//! Memory that the ranks of a node share.

use super::{CommData, CommError, Communicator, checks};

/// The ranks on one node.
pub trait LocalCommunicator: Send + Sync {
    /// This process's number on its node. Rank 0 is the leader.
    fn rank(&self) -> usize;

    /// The number of ranks on the node.
    fn size(&self) -> usize;

    /// Returns on no rank of the node before all of them have called it.
    fn barrier(&self) -> Result<(), CommError>;
}

/// A backend that can keep one copy of some data for each node, instead of one for each rank.
///
/// ```
/// use cobre_mpi::backend::{Communicator, SharedMemoryProvider, SharedRegion, create_communicator};
///
/// let comm = create_communicator()?;
/// let mut table = comm.create_shared_region::<f64>(1000)?;
/// table.update(|all| all.fill(2.5))?; // on the leader only
/// assert_eq!(table.as_slice()[999], 2.5);
///
/// let (counts, displs) = (vec![1; comm.size()], Vec::from_iter(0..comm.size()));
/// comm.allgatherv_shared(&[comm.rank() as f64], &mut table, &counts, &displs)?;
/// assert_eq!(table.as_slice()[0], 0.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait SharedMemoryProvider: Send + Sync {
    /// This backend's kind of region.
    type Region<T: CommData>: SharedRegion<T>;

    /// Makes a region of `count` zeros on each node. All of the backend's ranks call it, with the same
    /// `T` and `count`.
    ///
    /// If any node lacks the memory, every rank gets [`CommError::AllocationFailed`].
    fn create_shared_region<T: CommData>(&self, count: usize) -> Result<Self::Region<T>, CommError>;

    /// The ranks on this rank's node.
    fn split_local(&self) -> Result<Box<dyn LocalCommunicator>, CommError>;

    /// Whether this is the lowest rank on its node, which writes the node's regions.
    fn is_leader(&self) -> bool;

    /// An [`allgatherv`](Communicator::allgatherv) into a region of this backend's, which it fences before and after.
    ///
    /// All ranks give the same `counts` and `displs`. On this crate's backends each rank copies its block once, and
    /// only leaders carry blocks between nodes; and if any rank's arguments are wrong, or differ from another's,
    /// every rank gets an error and the region is unchanged. The default body goes through a private copy.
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
/// Write with [`update`](Self::update) or [`update_parts`](Self::update_parts). They take `&mut self`, so the compiler
/// refuses a slice that was taken before them:
///
/// ```compile_fail,E0502
/// # use cobre_mpi::backend::{LocalBackend, SharedMemoryProvider, SharedRegion};
/// # let mut region = LocalBackend.create_shared_region::<u8>(1).unwrap();
/// let stale = region.as_slice();
/// region.update(|all| all.fill(1)).unwrap();
/// assert_eq!(stale, [1]);
/// ```
///
/// ```
/// # use cobre_mpi::backend::{LocalBackend, SharedMemoryProvider, SharedRegion};
/// # let mut region = LocalBackend.create_shared_region::<u8>(1).unwrap();
/// region.update(|all| all.fill(1)).unwrap();
/// let fresh = region.as_slice();
/// assert_eq!(fresh, [1]);
/// ```
pub trait SharedRegion<T: CommData>: Send + Sync {
    /// All the elements. Take it afresh after each [`fence`](Self::fence): an older slice may show older values.
    fn as_slice(&self) -> &[T];

    /// All the elements on the leader, and none elsewhere. No other rank may read between the fences around a write.
    fn as_mut_slice(&mut self) -> &mut [T];

    /// Lets every rank of the node see what has been written. All of them call it.
    fn fence(&self) -> Result<(), CommError>;

    /// Fences, lets the leader `write` unless the region is empty, and fences again.
    /// All ranks of the node call it.
    fn update(&mut self, write: impl FnOnce(&mut [T])) -> Result<(), CommError>
    where
        Self: Sized,
    {
        self.fence()?;
        if let all @ [_, ..] = self.as_mut_slice() {
            write(all);
        }
        self.fence()
    }

    /// An [`update`](Self::update) that can fail. The leader then gets its error, and the rest of the node
    /// [`CommError::CollectiveFailed`]. The default body tells only the leader.
    fn try_update<E: From<CommError>>(&mut self, write: impl FnOnce(&mut [T]) -> Result<(), E>) -> Result<(), E>
    where
        Self: Sized,
    {
        let mut written = Ok(());
        self.update(|all| written = write(all))?;
        written
    }

    /// Like [`update`](Self::update), with the work shared out: each rank of the node gets the index at which its
    /// part starts, and the part, which may be empty.
    ///
    /// Parts are whole rows of `row_len` elements. A region that is not, or a `row_len` that differs between the
    /// ranks, is [`CommError::InvalidBufferSize`]. The default body gives the leader everything.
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
