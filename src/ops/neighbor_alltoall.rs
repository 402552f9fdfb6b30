use bytemuck::Pod;

use super::form::post;
use super::{Buffer, BufferMut, Form, Operation, alltoallw, checks, large};
use crate::{Communicator, Result};

/// Every rank sends a block to each of its [destinations](crate::Neighbors), and gets one from each source.
/// The blocks are equally long. Collective.
///
/// On a grid, a block that is sent upwards arrives as the one from below, also where a periodic dimension has only
/// one or two ranks. The block of a source beyond an edge is left alone.
#[doc(alias("MPI_Ineighbor_alltoall", "MPI_Neighbor_alltoall_init"))]
#[derive(Debug)]
#[must_use]
pub struct NeighborAlltoall<B> {
    buffers: B,
}

impl<S: Buffer, R: BufferMut> NeighborAlltoall<(S, R)> {
    /// `send` is a block for each destination, and `recv` is one for each source.
    pub fn new(send: S, recv: R) -> Self {
        Self { buffers: (send, recv) }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>> Operation for NeighborAlltoall<(S, R)> {
    type Output = (S, R);
    const NAME: &'static str = "neighbor_alltoall";

    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let neighbors = checks::neighbors(Self::NAME, comm)?;
        let outs = neighbors.destinations().len();
        let ins = neighbors.sources().len();
        let block = send.len.checked_div(outs).or(recv.len.checked_div(ins)).unwrap_or(0);
        checks::length(Self::NAME, "send", send.len, block * outs)?;
        checks::length(Self::NAME, "recv", recv.len, block.saturating_mul(ins))?;
        form.declare(|call| call.blocks::<S::Item, i32>().between(neighbors, |_| block, |_| block));
        if alltoallw::confuses(neighbors) {
            let part = |slot| slot * block..(slot + 1) * block;
            // SAFETY: the arguments are checked, and the rest is as for this function.
            return unsafe { alltoallw::post_to_neighbors((comm, neighbors), form, (send, part), (recv, part)) };
        }
        large::whole::<S::Item, F>(form, block, |form, run| {
            post!(
                form, comm, (send.source(), run.count as _, run.datatype, recv.target(), run.count as _, run.datatype),
                [MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init],
                if run.large => [MPI_Neighbor_alltoall_c, MPI_Ineighbor_alltoall_c, MPI_Neighbor_alltoall_init_c]
            )
        })
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`NeighborAlltoall`].
    #[doc(alias = "MPI_Neighbor_alltoall")]
    pub fn neighbor_alltoall<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.execute(&mut NeighborAlltoall::new(send, recv))
    }
}
