//! `MPI_Gatherv`.

use crate::base::blocks::{Blocks, Index};
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Span};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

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
    const KIND: Kind = Kind::Gatherv;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let send = self.buffers.0.span();
        checks::root(Self::NAME, comm, self.root)?;
        let mut recv = Span::UNUSED;
        let mut blocks = Blocks::NONE;
        if comm.rank() == self.root {
            recv = self.buffers.1.span();
            blocks = self.blocks;
            checks::written_blocks(Self::NAME, "recv", comm, blocks, recv.len)?;
            checks::length(Self::NAME, "send", send.len, blocks.count(comm.rank_usize()))?;
        }
        checks::own_block_fits::<I>(Self::NAME, send.len)?;
        Ok(Description::new(Self::KIND, Some(send), recv, send.len)?.with_received(blocks).with_root(self.root))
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
    pub fn gatherv<T: Plain>(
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
    pub fn gatherv_large<T: Plain>(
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
