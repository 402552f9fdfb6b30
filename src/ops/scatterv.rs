use bytemuck::Pod;

use super::arrays::Route;
use super::form::post;
use super::{Buffer, BufferMut, Form, Index, Operation, Span, alltoallw, checks};
use crate::blocks::Blocks;
use crate::{Communicator, Result, datatype};

/// Gives each rank `r` the root's `send[displs[r]..][..counts[r]]`. Blocks may overlap. Collective.
///
/// All ranks use the same [`Index`] type.
#[doc(alias("MPI_Iscatterv", "MPI_Scatterv_init", "iscatterv", "scatterv_init"))]
#[derive(Debug)]
#[must_use]
pub struct Scatterv<'a, B, I> {
    buffers: B,
    blocks: Blocks<'a, I>,
    root: i32,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> Scatterv<'a, (S, R), I> {
    /// `recv` is as long as the root's count for this rank.
    pub fn new(send: S, counts: &'a [I], displs: &'a [I], recv: R, root: i32) -> Self {
        Self { buffers: (send, recv), blocks: Blocks { counts, displs }, root }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for Scatterv<'_, (S, R), I> {
    type Output = (S, R);
    const NAME: &'static str = "scatterv";

    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let mut recv = self.buffers.1.span();
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        let at_root = comm.rank() == root;
        let (send, blocks) = if at_root { (self.buffers.0.span(), self.blocks) } else { (Span::UNUSED, Blocks::NONE) };
        if at_root {
            checks::read_blocks(Self::NAME, "send", comm, blocks, send.len)?;
            checks::room(Self::NAME, "recv", recv.len, blocks.count(root as usize), 1)?;
            recv = recv.part(0..blocks.count(root as usize));
        }
        form.declare(|call| call.blocks::<S::Item, I>().root(root).sends(blocks.by_rank()).expects([(root, recv.len)]));
        let Route::Named { large } = Route::choose::<F, I>(Self::NAME, &[blocks], recv.len)? else {
            let sent = |peer| if at_root { blocks.range(peer) } else { 0..0 };
            // SAFETY: the arguments are checked, and the rest is as for this function.
            return unsafe { alltoallw::post(comm, form, (send, sent), (recv, alltoallw::only(root, recv.len))) };
        };
        let datatype = datatype::of::<S::Item>()?;
        blocks.with_arrays(form, large, |form, arrays| {
            post!(
                form, comm,
                (send.source(), arrays.counts(), arrays.displs(), datatype, recv.target(), recv.len as _, datatype, root),
                [MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init],
                if large => [MPI_Scatterv_c, MPI_Iscatterv_c, MPI_Scatterv_init_c]
            )
        })
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`Scatterv`].
    #[doc(alias = "MPI_Scatterv")]
    pub fn scatterv<T: Pod>(
        &self,
        send: &[T],
        sendcounts: &[i32],
        displs: &[i32],
        recv: &mut [T],
        root: i32,
    ) -> Result<()> {
        self.execute(&mut Scatterv::new(send, sendcounts, displs, recv, root))
    }

    /// Runs a [`Scatterv`] with counts and displacements of any size.
    #[doc(alias = "MPI_Scatterv_c")]
    pub fn scatterv_large<T: Pod>(
        &self,
        send: &[T],
        counts: &[usize],
        displs: &[usize],
        recv: &mut [T],
        root: i32,
    ) -> Result<()> {
        self.execute(&mut Scatterv::new(send, counts, displs, recv, root))
    }
}
