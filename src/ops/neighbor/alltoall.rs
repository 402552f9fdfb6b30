//! `MPI_Neighbor_alltoall`.

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Every rank sends a block to each of its [destinations](crate::Neighbors), and gets one block from each source. The
/// blocks are equally long. Collective.
///
/// On a grid, a block that is sent upwards arrives as the one from below, also where a periodic dimension has only one
/// or two ranks. The block of a source beyond an edge is left alone.
///
/// The C call is `MPI_Neighbor_alltoall`, `MPI_Ineighbor_alltoall` or `MPI_Neighbor_alltoall_init`, according to the
/// [mode](crate::ops).
///
/// # Errors
/// Class `Topology` if the communicator is neither a grid nor a graph. Class `Count` unless `send` is exactly one block
/// for each destination, and `recv` one for each source.
#[doc(alias("MPI_Ineighbor_alltoall", "MPI_Neighbor_alltoall_init"))]
#[derive(Debug)]
#[must_use]
pub struct NeighborAlltoall<B> {
    buffers: B,
}

impl<S: Buffer, R: BufferMut> NeighborAlltoall<(S, R)> {
    /// Describes a neighbourhood alltoall in which `send` is one block for each destination, and `recv` is one for each
    /// source.
    pub fn new(send: S, recv: R) -> Self {
        Self { buffers: (send, recv) }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>> Operation for NeighborAlltoall<(S, R)> {
    type Output = (S, R);
    const NAME: &'static str = "neighbor_alltoall";
    const KIND: Kind = Kind::NeighborAlltoall;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let neighbors = checks::neighbors(Self::NAME, comm)?;
        let destinations = neighbors.destinations().len();
        let sources = neighbors.sources().len();
        let block = send.len.checked_div(destinations).or(recv.len.checked_div(sources)).unwrap_or(0);
        checks::length(Self::NAME, "send", send.len, block * destinations)?;
        checks::length(Self::NAME, "recv", recv.len, block.saturating_mul(sources))?;
        Ok(Description::new(Self::KIND, Some(send), recv, block)?.with_blocks(sources.max(destinations)))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Cuts `send` into one block for each of this rank's [destinations](crate::Neighbors) and sends them, and puts
    /// each source's block into `recv`, in the order of the sources. The blocks are equally long. For the nonblocking
    /// and persistent modes, use [`NeighborAlltoall`].
    ///
    /// Calls `MPI_Neighbor_alltoall`. Collective.
    ///
    /// Where a periodic dimension has only one or two ranks, most libraries get an `MPI_Alltoallw` instead.
    ///
    /// # Errors
    /// Class `Topology` if the communicator is neither a grid nor a graph. Class `Count` unless `send` is exactly one
    /// block for each destination, and `recv` one for each source. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Neighbor_alltoall")]
    #[track_caller]
    pub fn neighbor_alltoall<T: Plain>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.execute(&mut NeighborAlltoall::new(send, recv))
    }
}
