//! `MPI_Neighbor_alltoallv`.

use crate::base::blocks::{Blocks, Index};
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Every rank sends a block to each of its [destinations](crate::Neighbors), and gets one block from each source, where
/// the blocks differ in length. Collective.
///
/// It is an [`Alltoallv`](crate::ops::Alltoallv) with a count and a displacement for each neighbour in place of each
/// rank.
///
/// The C call is `MPI_Neighbor_alltoallv`, `MPI_Ineighbor_alltoallv` or `MPI_Neighbor_alltoallv_init`, according to the
/// [mode](crate::ops).
///
/// # Errors
/// Class `Topology` if the communicator is neither a grid nor a graph. Class `Count` unless there is one count and one
/// displacement for each neighbour, and none is negative. Class `Buffer` if a block reaches past the end of its buffer,
/// or two blocks of `recv` overlap. Class `Count` if a rank that is its own neighbour sends itself another length than
/// it receives.
#[doc(alias("MPI_Ineighbor_alltoallv", "MPI_Neighbor_alltoallv_init"))]
#[derive(Debug)]
#[must_use]
pub struct NeighborAlltoallv<'a, B, I> {
    buffers: B,
    sent: Blocks<'a, I>,
    received: Blocks<'a, I>,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> NeighborAlltoallv<'a, (S, R), I> {
    /// Describes a neighbourhood alltoallv. Both ends of an edge must give it the same count.
    pub fn new(send: S, sendcounts: &'a [I], sdispls: &'a [I], recv: R, recvcounts: &'a [I], rdispls: &'a [I]) -> Self {
        let received = Blocks { counts: recvcounts, displs: rdispls };
        Self { buffers: (send, recv), sent: Blocks { counts: sendcounts, displs: sdispls }, received }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for NeighborAlltoallv<'_, (S, R), I> {
    type Output = (S, R);
    const NAME: &'static str = "neighbor_alltoallv";
    const KIND: Kind = Kind::NeighborAlltoallv;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let neighbors = checks::neighbors(Self::NAME, comm)?;
        let Self { sent, received, .. } = *self;
        checks::of_neighbors(Self::NAME, "send", sent.check_inside(neighbors.destinations().len(), send.len))?;
        checks::of_neighbors(Self::NAME, "recv", received.check_disjoint(neighbors.sources().len(), recv.len))?;
        checks::own_blocks(Self::NAME, comm, neighbors, |slot| sent.count(slot), |slot| received.count(slot))?;
        Ok(Description::new(Self::KIND, Some(send), recv, 0)?.with_sent(sent).with_received(received))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Sends `send[sdispls[i]..][..sendcounts[i]]` to [destination](crate::Neighbors) number `i`, and puts the block of
    /// source number `i` at `recv[rdispls[i]..][..recvcounts[i]]`. The counts are `i32` or `usize`, the same on all
    /// ranks. For the nonblocking and persistent modes, use [`NeighborAlltoallv`].
    ///
    /// Calls `MPI_Neighbor_alltoallv`, or for `usize` counts without large counts `MPI_Neighbor_alltoallw`. Collective.
    ///
    /// Where a periodic dimension has only one or two ranks, most libraries get an `MPI_Alltoallw` instead.
    ///
    /// # Errors
    /// Class `Topology` if the communicator is neither a grid nor a graph. Class `Count` unless there is one count and
    /// one displacement for each neighbour, and none is negative. Class `Buffer` if a block reaches past the end of its
    /// buffer, or two blocks of `recv` overlap. Class `Count` if a rank that is its own neighbour sends itself another
    /// length than it receives. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Neighbor_alltoallv")]
    #[track_caller]
    pub fn neighbor_alltoallv<T: Plain, I: Index>(
        &self,
        send: &[T],
        sendcounts: &[I],
        sdispls: &[I],
        recv: &mut [T],
        recvcounts: &[I],
        rdispls: &[I],
    ) -> Result<()> {
        self.execute(&mut NeighborAlltoallv::new(send, sendcounts, sdispls, recv, recvcounts, rdispls))
    }
}
