use bytemuck::Pod;

use super::arrays::Route;
use super::form::post;
use super::{Buffer, BufferMut, Form, Index, Operation, alltoallw, checks};
use crate::blocks::Blocks;
use crate::{Communicator, Result, datatype};

/// A [`NeighborAllgather`](super::NeighborAllgather) whose blocks differ in length. Collective.
///
/// They are laid out as in [`Allgatherv`](super::Allgatherv), with a count and a displacement for each source.
/// All ranks use the same [`Index`] type.
#[doc(alias("MPI_Ineighbor_allgatherv", "MPI_Neighbor_allgatherv_init"))]
#[derive(Debug)]
#[must_use]
pub struct NeighborAllgatherv<'a, B, I> {
    buffers: B,
    blocks: Blocks<'a, I>,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> NeighborAllgatherv<'a, (S, R), I> {
    /// A source's count is the length of its `send`.
    pub fn new(send: S, recv: R, counts: &'a [I], displs: &'a [I]) -> Self {
        Self { buffers: (send, recv), blocks: Blocks { counts, displs } }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for NeighborAllgatherv<'_, (S, R), I> {
    type Output = (S, R);
    const NAME: &'static str = "neighbor_allgatherv";

    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let blocks = self.blocks;
        let neighbors = checks::neighbors(Self::NAME, comm)?;
        checks::of_neighbors(Self::NAME, "recv", blocks.check_disjoint(neighbors.sources().len(), recv.len))?;
        checks::own_blocks(Self::NAME, comm, neighbors, |_| send.len, |slot| blocks.count(slot))?;
        form.declare(|call| call.blocks::<S::Item, I>().between(neighbors, |_| send.len, |slot| blocks.count(slot)));
        let Route::Named { large } = Route::choose::<F, I>(Self::NAME, &[blocks], send.len)? else {
            let send = (send, |_| 0..send.len);
            let recv = (recv, |slot| blocks.range(slot));
            // SAFETY: the arguments are checked, and the rest is as for this function.
            return unsafe { alltoallw::post_to_neighbors((comm, neighbors), form, send, recv) };
        };
        let datatype = datatype::of::<S::Item>()?;
        blocks.with_arrays(form, large, |form, into| {
            post!(
                form, comm, (send.source(), send.len as _, datatype, recv.target(), into.counts(), into.displs(), datatype),
                [MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPI_Neighbor_allgatherv_init],
                if large => [MPI_Neighbor_allgatherv_c, MPI_Ineighbor_allgatherv_c, MPI_Neighbor_allgatherv_init_c]
            )
        })
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`NeighborAllgatherv`].
    #[doc(alias = "MPI_Neighbor_allgatherv")]
    pub fn neighbor_allgatherv<T: Pod, I: Index>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[I],
        displs: &[I],
    ) -> Result<()> {
        self.execute(&mut NeighborAllgatherv::new(send, recv, counts, displs))
    }
}
