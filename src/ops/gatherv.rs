use bytemuck::Pod;

use super::arrays::Route;
use super::form::post;
use super::{Buffer, BufferMut, Form, Index, Operation, Span, alltoallw, checks};
use crate::blocks::Blocks;
use crate::{Communicator, Result, datatype};

/// Gives the root every rank's block, where blocks differ in length. Collective.
///
/// The root lays them out as in [`Allgatherv`](super::Allgatherv). All ranks use the same [`Index`] type.
#[doc(alias("MPI_Igatherv", "MPI_Gatherv_init", "igatherv", "gatherv_init"))]
#[derive(Debug)]
#[must_use]
pub struct Gatherv<'a, B, I> {
    buffers: B,
    blocks: Blocks<'a, I>,
    root: i32,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> Gatherv<'a, (S, R), I> {
    /// `send` is as long as the root's count for this rank.
    pub fn new(send: S, recv: R, counts: &'a [I], displs: &'a [I], root: i32) -> Self {
        Self { buffers: (send, recv), blocks: Blocks { counts, displs }, root }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for Gatherv<'_, (S, R), I> {
    type Output = (S, R);
    const NAME: &'static str = "gatherv";

    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let send = self.buffers.0.span();
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        let at_root = comm.rank() == root;
        let (recv, blocks) = if at_root { (self.buffers.1.span(), self.blocks) } else { (Span::UNUSED, Blocks::NONE) };
        if at_root {
            checks::written_blocks(Self::NAME, "recv", comm, blocks, recv.len)?;
            checks::length(Self::NAME, "send", send.len, blocks.count(root as usize))?;
        }
        form.declare(|call| call.blocks::<S::Item, I>().root(root).sends([(root, send.len)]).expects(blocks.by_rank()));
        let Route::Named { large } = Route::choose::<F, I>(Self::NAME, &[blocks], send.len)? else {
            let received = |peer| if at_root { blocks.range(peer) } else { 0..0 };
            // SAFETY: the arguments are checked, and the rest is as for this function.
            return unsafe { alltoallw::post(comm, form, (send, alltoallw::only(root, send.len)), (recv, received)) };
        };
        let datatype = datatype::of::<S::Item>()?;
        blocks.with_arrays(form, large, |form, arrays| {
            post!(
                form, comm,
                (send.source(), send.len as _, datatype, recv.target(), arrays.counts(), arrays.displs(), datatype, root),
                [MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init],
                if large => [MPI_Gatherv_c, MPI_Igatherv_c, MPI_Gatherv_init_c]
            )
        })
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`Gatherv`].
    #[doc(alias = "MPI_Gatherv")]
    pub fn gatherv<T: Pod>(
        &self,
        send: &[T],
        recv: &mut [T],
        recvcounts: &[i32],
        displs: &[i32],
        root: i32,
    ) -> Result<()> {
        self.execute(&mut Gatherv::new(send, recv, recvcounts, displs, root))
    }

    /// Runs a [`Gatherv`] with counts and displacements of any size.
    #[doc(alias = "MPI_Gatherv_c")]
    pub fn gatherv_large<T: Pod>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        displs: &[usize],
        root: i32,
    ) -> Result<()> {
        self.execute(&mut Gatherv::new(send, recv, counts, displs, root))
    }
}
