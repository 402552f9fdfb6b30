//! `MPI_Scatterv`.

use crate::base::blocks::{Blocks, Index};
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Span};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Gives each rank one of the root's blocks, where the blocks differ in length. Collective.
///
/// Rank `r` gets the root's `send[displs[r]..][..counts[r]]`. Blocks may overlap. All ranks use the same [`Index`]
/// type.
///
/// The C call is `MPI_Scatterv`, `MPI_Iscatterv` or `MPI_Scatterv_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Root` if `root` is no rank. At the root: class `Count` unless there is one count and one displacement for
/// each rank, and none is negative. Class `Buffer` if a block reaches past the end of its buffer. Class `Count` if the
/// root's `recv` is too short for its own block.
#[doc(alias("MPI_Iscatterv", "MPI_Scatterv_init", "iscatterv", "scatterv_init"))]
#[derive(Debug)]
#[must_use]
pub struct Scatterv<'a, B, I> {
    buffers: B,
    blocks: Blocks<'a, I>,
    root: i32,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> Scatterv<'a, (S, R), I> {
    /// Describes a scatterv in which `recv` is as long as the root's count for this rank. `send`, `counts` and `displs`
    /// matter only at the root.
    pub fn new(send: S, counts: &'a [I], displs: &'a [I], recv: R, root: i32) -> Self {
        Self { buffers: (send, recv), blocks: Blocks { counts, displs }, root }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for Scatterv<'_, (S, R), I> {
    type Output = (S, R);
    const NAME: &'static str = "scatterv";
    const KIND: Kind = Kind::Scatterv;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let mut recv = self.buffers.1.span();
        checks::root(Self::NAME, comm, self.root)?;
        let mut send = Span::UNUSED;
        let mut blocks = Blocks::NONE;
        if comm.rank() == self.root {
            send = self.buffers.0.span();
            blocks = self.blocks;
            checks::read_blocks(Self::NAME, "send", comm, blocks, send.len)?;
            let own = blocks.count(comm.rank_usize());
            checks::room(Self::NAME, "recv", recv.len, own, 1)?;
            recv = recv.part(0..own);
        }
        checks::own_block_fits::<I>(Self::NAME, recv.len)?;
        Ok(Description::new(Self::KIND, Some(send), recv, recv.len)?.with_sent(blocks).with_root(self.root))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Puts the root's `send[displs[r]..][..sendcounts[r]]` into the `recv` of each rank `r`, which must be that long.
    /// On the other ranks `send`, `sendcounts` and `displs` are not used, and may be empty.
    ///
    /// [`Self::scatterv_vec`] tells the ranks their counts for you. For the nonblocking and persistent modes, use
    /// [`Scatterv`].
    ///
    /// Calls `MPI_Scatterv`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. At the root: class `Count` unless there is one count and one displacement for
    /// each rank, and none is negative. Class `Buffer` if a block reaches past the end of its buffer. Class `Count` if
    /// the root's `recv` is too short for its own block. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Scatterv")]
    #[track_caller]
    pub fn scatterv<T: Plain>(
        &self,
        send: &[T],
        sendcounts: &[i32],
        displs: &[i32],
        recv: &mut [T],
        root: i32,
    ) -> Result<()> {
        self.execute(&mut Scatterv::new(send, sendcounts, displs, recv, root))
    }

    /// Does what [`Self::scatterv`] does, with `usize` counts and displacements, which may be of any size. All ranks
    /// must use this method.
    ///
    /// Calls `MPI_Scatterv` or `MPI_Scatterv_c`. A library without large counts gets an `MPI_Alltoallw` instead.
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Self::scatterv`].
    #[doc(alias = "MPI_Scatterv_c")]
    #[track_caller]
    pub fn scatterv_large<T: Plain>(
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
