//! `MPI_Allgatherv`.

use crate::base::blocks::{Blocks, Index};
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::exchange::Exchange;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Gives every rank each rank's block, where the blocks differ in length. Collective.
///
/// Rank `r`'s block is `recv[displs[r]..][..counts[r]]`. Blocks may lie in any order but must not overlap, and what
/// lies between them is left alone. All ranks give the same counts, as the same [`Index`] type.
///
/// The C call is `MPI_Allgatherv`, `MPI_Iallgatherv` or `MPI_Allgatherv_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Count` unless there is one count and one displacement for each rank, and none is negative. Class `Buffer` if
/// a block reaches past the end of its buffer, or two blocks overlap. Class `Count` if `send` is not as long as this
/// rank's block.
#[doc(alias("MPI_Iallgatherv", "MPI_Allgatherv_init", "iallgatherv", "allgatherv_init"))]
#[derive(Debug)]
#[must_use]
pub struct Allgatherv<'a, B, I> {
    buffers: B,
    blocks: Blocks<'a, I>,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> Allgatherv<'a, (S, R), I> {
    /// Describes an allgatherv in which `send` is this rank's block.
    pub fn new(send: S, recv: R, counts: &'a [I], displs: &'a [I]) -> Self {
        Self { buffers: (send, recv), blocks: Blocks { counts, displs } }
    }
}

impl<'a, B: BufferMut, I: Index> Allgatherv<'a, B, I> {
    /// Describes an allgatherv with `MPI_IN_PLACE`. This rank's block is already in its place in `data`.
    pub fn in_place(data: B, counts: &'a [I], displs: &'a [I]) -> Self {
        Self { buffers: data, blocks: Blocks { counts, displs } }
    }
}

impl<B: Exchange, I: Index> Operation for Allgatherv<'_, B, I> {
    type Output = B;
    const NAME: &'static str = "allgatherv";
    const KIND: Kind = Kind::Allgatherv;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let (send, recv) = self.buffers.spans();
        checks::written_blocks(Self::NAME, "recv", comm, self.blocks, recv.len)?;
        let own = self.blocks.count(comm.rank_usize());
        if let Some(send) = send {
            checks::length(Self::NAME, "send", send.len, own)?;
        }
        Ok(Description::new(Self::KIND, send, recv, own)?.with_received(self.blocks))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Puts the `send` of each rank `r` at `recv[displs[r]..][..recvcounts[r]]` on every rank. All ranks give the same
    /// counts. The blocks may lie in any order, and what lies between them is left alone.
    ///
    /// [`Self::allgatherv_vec`] works the counts out for you. For the nonblocking and persistent modes, use
    /// [`Allgatherv`].
    ///
    /// Calls `MPI_Allgatherv`. Collective.
    ///
    /// # Errors
    /// Class `Count` unless there is one count and one displacement for each rank, and none is negative. Class `Buffer`
    /// if a block reaches past the end of its buffer, or two blocks overlap. Class `Count` if `send` is not as long as
    /// this rank's block. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Allgatherv")]
    #[track_caller]
    #[inline(always)]
    pub fn allgatherv<T: Plain>(&self, send: &[T], recv: &mut [T], recvcounts: &[i32], displs: &[i32]) -> Result<()> {
        self.execute(&mut Allgatherv::new(send, recv, recvcounts, displs))
    }

    /// Does what [`Self::allgatherv`] does, with `usize` counts and displacements, which may be of any size. All ranks
    /// must use this method.
    ///
    /// Calls `MPI_Allgatherv` or `MPI_Allgatherv_c`. A library without large counts gets an `MPI_Alltoallw` instead, if
    /// the total is over 2^31 - 1. Collective.
    ///
    /// # Errors
    /// Those of [`Self::allgatherv`].
    #[doc(alias = "MPI_Allgatherv_c")]
    #[track_caller]
    #[inline]
    pub fn allgatherv_large<T: Plain>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        displs: &[usize],
    ) -> Result<()> {
        self.execute(&mut Allgatherv::new(send, recv, counts, displs))
    }
}
