//! `MPI_Neighbor_allgather`.

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Every rank sends one block to all its [destinations](crate::Neighbors), and gets one block from each source. The
/// blocks are equally long. The block of a source beyond a grid's edge is left alone. Collective.
///
/// The C call is `MPI_Neighbor_allgather`, `MPI_Ineighbor_allgather` or `MPI_Neighbor_allgather_init`, according to the
/// [mode](crate::ops).
///
/// # Errors
/// Class `Topology` if the communicator is neither a grid nor a graph. Class `Count` if `recv` is too short for a block
/// from each source.
#[doc(alias("MPI_Ineighbor_allgather", "MPI_Neighbor_allgather_init"))]
#[derive(Debug)]
#[must_use]
pub struct NeighborAllgather<B> {
    buffers: B,
}

impl<S: Buffer, R: BufferMut> NeighborAllgather<(S, R)> {
    /// Describes a neighbourhood allgather in which `recv` has room for a block from each source. A rank with no
    /// destinations may give an empty `send`, and then `recv` is exactly those blocks.
    pub fn new(send: S, recv: R) -> Self {
        Self { buffers: (send, recv) }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>> Operation for NeighborAllgather<(S, R)> {
    type Output = (S, R);
    const NAME: &'static str = "neighbor_allgather";
    const KIND: Kind = Kind::NeighborAllgather;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let neighbors = checks::neighbors(Self::NAME, comm)?;
        let sources = neighbors.sources().len();
        let only_receives = send.len == 0 && neighbors.destinations().is_empty();
        let block = if only_receives { recv.len.checked_div(sources).unwrap_or(0) } else { send.len };
        checks::room(Self::NAME, "recv", recv.len, block, sources as i32)?;
        Ok(Description::new(Self::KIND, Some(send), recv, block)?.with_blocks(sources))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Sends `send` to all this rank's [destinations](crate::Neighbors), and puts each source's block into `recv`, in
    /// the order of the sources. The blocks are equally long. For the nonblocking and persistent modes, use
    /// [`NeighborAllgather`].
    ///
    /// Calls `MPI_Neighbor_allgather`. Collective.
    ///
    /// # Errors
    /// Class `Topology` if the communicator is neither a grid nor a graph. Class `Count` if `recv` is too short for a
    /// block from each source. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Neighbor_allgather")]
    #[track_caller]
    pub fn neighbor_allgather<T: Plain>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.execute(&mut NeighborAllgather::new(send, recv))
    }
}
