use bytemuck::Pod;

use super::form::post;
use super::{Buffer, BufferMut, Form, Operation, checks, large};
use crate::{Communicator, Result};

/// Every rank sends one block to all its [destinations](crate::Neighbors), and gets one from each source.
/// The blocks are equally long. That of a source beyond a grid's edge is left alone. Collective.
#[doc(alias("MPI_Ineighbor_allgather", "MPI_Neighbor_allgather_init"))]
#[derive(Debug)]
#[must_use]
pub struct NeighborAllgather<B> {
    buffers: B,
}

impl<S: Buffer, R: BufferMut> NeighborAllgather<(S, R)> {
    /// `recv` has room for a block from each source. A rank with no destinations may give an empty `send`, and then
    /// `recv` is just those blocks.
    pub fn new(send: S, recv: R) -> Self {
        Self { buffers: (send, recv) }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>> Operation for NeighborAllgather<(S, R)> {
    type Output = (S, R);
    const NAME: &'static str = "neighbor_allgather";

    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let neighbors = checks::neighbors(Self::NAME, comm)?;
        let sources = neighbors.sources().len();
        let only_receives = send.len == 0 && neighbors.destinations().is_empty();
        let block = if only_receives { recv.len.checked_div(sources).unwrap_or(0) } else { send.len };
        checks::room(Self::NAME, "recv", recv.len, block, sources as i32)?;
        form.declare(|call| call.blocks::<S::Item, i32>().between(neighbors, |_| block, |_| block));
        large::whole::<S::Item, F>(form, block, |form, run| {
            post!(
                form, comm, (send.source(), run.count as _, run.datatype, recv.target(), run.count as _, run.datatype),
                [MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init],
                if run.large => [MPI_Neighbor_allgather_c, MPI_Ineighbor_allgather_c, MPI_Neighbor_allgather_init_c]
            )
        })
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`NeighborAllgather`].
    #[doc(alias = "MPI_Neighbor_allgather")]
    pub fn neighbor_allgather<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.execute(&mut NeighborAllgather::new(send, recv))
    }
}
