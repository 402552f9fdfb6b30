//! `MPI_Alltoallv`.

use crate::base::blocks::{Blocks, Index};
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Every rank sends a block to each rank and gets one from each, where the blocks differ in length. Collective.
///
/// The block for rank `r` is `send[sdispls[r]..][..sendcounts[r]]`, and the block from rank `r` goes to
/// `recv[rdispls[r]..][..recvcounts[r]]`. All ranks use the same [`Index`] type.
///
/// The C call is `MPI_Alltoallv`, `MPI_Ialltoallv` or `MPI_Alltoallv_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Count` unless there is one count and one displacement for each rank, and none is negative. Class `Buffer` if
/// a block reaches past the end of its buffer, or two blocks of `recv` overlap. Class `Count` if this rank sends itself
/// another length than it receives.
#[doc(alias("MPI_Ialltoallv", "MPI_Alltoallv_init", "ialltoallv", "alltoallv_init"))]
#[derive(Debug)]
#[must_use]
pub struct Alltoallv<'a, B, I> {
    buffers: B,
    sent: Blocks<'a, I>,
    received: Blocks<'a, I>,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> Alltoallv<'a, (S, R), I> {
    /// Describes an alltoallv. This rank's `sendcounts[r]` must be what rank `r` has for this rank in its `recvcounts`.
    pub fn new(send: S, sendcounts: &'a [I], sdispls: &'a [I], recv: R, recvcounts: &'a [I], rdispls: &'a [I]) -> Self {
        let sent = Blocks { counts: sendcounts, displs: sdispls };
        Self { buffers: (send, recv), sent, received: Blocks { counts: recvcounts, displs: rdispls } }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for Alltoallv<'_, (S, R), I> {
    type Output = (S, R);
    const NAME: &'static str = "alltoallv";
    const KIND: Kind = Kind::Alltoallv;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        checks::read_blocks(Self::NAME, "send", comm, self.sent, send.len)?;
        checks::written_blocks(Self::NAME, "recv", comm, self.received, recv.len)?;
        let rank = comm.rank_usize();
        checks::length(Self::NAME, "this rank's own block in recv", self.received.count(rank), self.sent.count(rank))?;
        Ok(Description::new(Self::KIND, Some(send), recv, 0)?.with_sent(self.sent).with_received(self.received))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Sends `send[sdispls[r]..][..sendcounts[r]]` to each rank `r`, and receives that rank's block into
    /// `recv[rdispls[r]..][..recvcounts[r]]`. Sender and receiver must give each block the same count.
    ///
    /// [`Self::alltoallv_vec`] finds the receive counts out for you. For the nonblocking and persistent modes, use
    /// [`Alltoallv`].
    ///
    /// Calls `MPI_Alltoallv`. Collective.
    ///
    /// # Errors
    /// Class `Count` unless there is one count and one displacement for each rank, and none is negative. Class `Buffer`
    /// if a block reaches past the end of its buffer, or two blocks of `recv` overlap. Class `Count` if this rank sends
    /// itself another length than it receives. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Alltoallv")]
    #[track_caller]
    pub fn alltoallv<T: Plain>(
        &self,
        send: &[T],
        sendcounts: &[i32],
        sdispls: &[i32],
        recv: &mut [T],
        recvcounts: &[i32],
        rdispls: &[i32],
    ) -> Result<()> {
        self.execute(&mut Alltoallv::new(send, sendcounts, sdispls, recv, recvcounts, rdispls))
    }

    /// Does what [`Self::alltoallv`] does, with `usize` counts and displacements, which may be of any size. All ranks
    /// must use this method.
    ///
    /// Calls `MPI_Alltoallv` or `MPI_Alltoallv_c`. A library without large counts gets an `MPI_Alltoallw` instead.
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Self::alltoallv`].
    #[doc(alias = "MPI_Alltoallv_c")]
    #[track_caller]
    pub fn alltoallv_large<T: Plain>(
        &self,
        send: &[T],
        sendcounts: &[usize],
        sdispls: &[usize],
        recv: &mut [T],
        recvcounts: &[usize],
        rdispls: &[usize],
    ) -> Result<()> {
        self.execute(&mut Alltoallv::new(send, sendcounts, sdispls, recv, recvcounts, rdispls))
    }
}
