//! `MPI_Gatherv`.

use bytemuck::Pod;

use crate::base::blocks::{Blocks, Index};
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Span, datatype};
use crate::error::Result;
use crate::ops::support::alltoallw::{self, BlocksIn};
use crate::ops::support::arrays::Route;
use crate::ops::support::checks;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

/// Gives the root every rank's block, where the blocks differ in length. Collective.
///
/// Rank `r`'s block goes to the root's `recv[displs[r]..][..counts[r]]`. Blocks may lie in any order, and what lies
/// between them is left alone. All ranks use the same [`Index`] type.
///
/// The C call is `MPI_Gatherv`, `MPI_Igatherv` or `MPI_Gatherv_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Root` if `root` is no rank. At the root: class `Count` unless there is one count and one displacement for
/// each rank, and none is negative. Class `Buffer` if a block reaches past the end of its buffer, or two blocks
/// overlap. Class `Count` if the root's `send` is not as long as its own block.
#[doc(alias("MPI_Igatherv", "MPI_Gatherv_init", "igatherv", "gatherv_init"))]
#[derive(Debug)]
#[must_use]
pub struct Gatherv<'a, B, I> {
    buffers: B,
    blocks: Blocks<'a, I>,
    root: i32,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> Gatherv<'a, (S, R), I> {
    /// Describes a gatherv in which `send` is this rank's block, as long as the root's count for it. `recv`, `counts`
    /// and `displs` matter only at the root.
    pub fn new(send: S, recv: R, counts: &'a [I], displs: &'a [I], root: i32) -> Self {
        Self { buffers: (send, recv), blocks: Blocks { counts, displs }, root }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for Gatherv<'_, (S, R), I> {
    type Output = (S, R);
    const NAME: &'static str = "gatherv";

    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let send = self.buffers.0.span();
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        let at_root = comm.rank() == root;
        let mut recv = Span::UNUSED;
        let mut blocks = Blocks::NONE;
        if at_root {
            recv = self.buffers.1.span();
            blocks = self.blocks;
            checks::written_blocks(Self::NAME, "recv", comm, blocks, recv.len)?;
            checks::length(Self::NAME, "send", send.len, blocks.count(root as usize))?;
        }
        mode.declare(|call| call.blocks::<S::Item, I>().root(root).sends([(root, send.len)]).expects(blocks.by_rank()));
        let Route::Named { is_large } = Route::choose::<M, I>(Self::NAME, &[blocks], send.len)? else {
            let received = |peer| if at_root { blocks.range(peer) } else { 0..0 };
            let send = BlocksIn { buffer: send, block: &alltoallw::only(root, send.len) };
            let recv = BlocksIn { buffer: recv, block: &received };
            // SAFETY: the blocks are checked, and the caller leaves the buffers alone.
            return unsafe { alltoallw::post_to_ranks(comm, mode, send, recv) };
        };
        let datatype = datatype::of::<S::Item>(mode.guard())?;
        let source = send.source();
        let target = recv.target();
        blocks.with_arrays(mode, is_large, |mode, arrays| {
            post!(
                mode, comm,
                (source, send.len as _, datatype, target, arrays.counts(), arrays.displs(), datatype, root),
                [MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init],
                if is_large => [MPI_Gatherv_c, MPI_Igatherv_c, MPI_Gatherv_init_c]
            )
        })
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Puts the `send` of each rank `r` at the root's `recv[displs[r]..][..recvcounts[r]]`. On the other ranks `recv`,
    /// `recvcounts` and `displs` are not used, and may be empty.
    ///
    /// [`Self::gatherv_vec`] works the counts out for you. For the nonblocking and persistent modes, use [`Gatherv`].
    ///
    /// Calls `MPI_Gatherv`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. At the root: class `Count` unless there is one count and one displacement for
    /// each rank, and none is negative. Class `Buffer` if a block reaches past the end of its buffer, or two blocks
    /// overlap. Class `Count` if the root's `send` is not as long as its own block. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Gatherv")]
    #[track_caller]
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

    /// Does what [`Self::gatherv`] does, with `usize` counts and displacements, which may be of any size. All ranks
    /// must use this method.
    ///
    /// Calls `MPI_Gatherv` or `MPI_Gatherv_c`. A library without large counts gets an `MPI_Alltoallw` instead.
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Self::gatherv`].
    #[doc(alias = "MPI_Gatherv_c")]
    #[track_caller]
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
