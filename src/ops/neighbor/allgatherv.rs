//! `MPI_Neighbor_allgatherv`.

use crate::base::blocks::{Blocks, Index};
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Every rank sends one block to all its [destinations](crate::Neighbors), and gets one block from each source, where
/// the blocks differ in length. Collective.
///
/// The block of source number `i` goes to `recv[displs[i]..][..counts[i]]`. All ranks use the same [`Index`] type.
///
/// The C call is `MPI_Neighbor_allgatherv`, `MPI_Ineighbor_allgatherv` or `MPI_Neighbor_allgatherv_init`, according to
/// the [mode](crate::ops).
///
/// # Errors
/// Class `Topology` if the communicator is neither a grid nor a graph. Class `Count` unless there is one count and one
/// displacement for each neighbour, and none is negative. Class `Buffer` if a block reaches past the end of its buffer,
/// or two blocks of `recv` overlap. Class `Count` if a rank that is its own neighbour sends itself another length than
/// it receives.
#[doc(alias("MPI_Ineighbor_allgatherv", "MPI_Neighbor_allgatherv_init"))]
#[derive(Debug)]
#[must_use]
pub struct NeighborAllgatherv<'a, B, I> {
    buffers: B,
    blocks: Blocks<'a, I>,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> NeighborAllgatherv<'a, (S, R), I> {
    /// Describes a neighbourhood allgatherv. A source's count must be the length of that source's `send`.
    pub fn new(send: S, recv: R, counts: &'a [I], displs: &'a [I]) -> Self {
        Self { buffers: (send, recv), blocks: Blocks { counts, displs } }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for NeighborAllgatherv<'_, (S, R), I> {
    type Output = (S, R);
    const NAME: &'static str = "neighbor_allgatherv";
    const KIND: Kind = Kind::NeighborAllgatherv;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let neighbors = checks::neighbors(Self::NAME, comm)?;
        let blocks = self.blocks;
        checks::of_neighbors(Self::NAME, "recv", blocks.check_disjoint(neighbors.sources().len(), recv.len))?;
        checks::own_blocks(Self::NAME, comm, neighbors, |_| send.len, |slot| blocks.count(slot))?;
        checks::own_block_fits::<I>(Self::NAME, send.len)?;
        Ok(Description::new(Self::KIND, Some(send), recv, send.len)?.with_received(blocks))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Sends `send` to all this rank's [destinations](crate::Neighbors), and puts the block of source number `i` at
    /// `recv[displs[i]..][..counts[i]]`. The counts are `i32` or `usize`, the same on all ranks. For the nonblocking
    /// and persistent modes, use [`NeighborAllgatherv`].
    ///
    /// Calls `MPI_Neighbor_allgatherv`, or for `usize` counts without large counts `MPI_Neighbor_alltoallw`.
    /// Collective.
    ///
    /// # Errors
    /// Class `Topology` if the communicator is neither a grid nor a graph. Class `Count` unless there is one count and
    /// one displacement for each neighbour, and none is negative. Class `Buffer` if a block reaches past the end of its
    /// buffer, or two blocks of `recv` overlap. Class `Count` if a rank that is its own neighbour sends itself another
    /// length than it receives. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Neighbor_allgatherv")]
    #[track_caller]
    pub fn neighbor_allgatherv<T: Plain, I: Index>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[I],
        displs: &[I],
    ) -> Result<()> {
        self.execute(&mut NeighborAllgatherv::new(send, recv, counts, displs))
    }
}
