//! `MPI_Alltoallv`.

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

const NAME: &str = "alltoallv";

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
    const NAME: &'static str = NAME;

    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        // SAFETY: the caller leaves the buffers alone.
        unsafe { post_alltoallv(comm, mode, send, self.sent, recv, self.received) }
    }

    gives_back_its_buffers!();
}

/// Checks the blocks, and posts the call.
///
/// # Safety
/// The caller leaves the buffers alone until the call is complete.
pub(crate) unsafe fn post_alltoallv<T: Pod, M: Mode, I: Index>(
    comm: &Communicator,
    mode: &mut M,
    send: Span<T>,
    sent: Blocks<'_, I>,
    recv: Span<T>,
    received: Blocks<'_, I>,
) -> Posted<M> {
    checks::read_blocks(NAME, "send", comm, sent, send.len)?;
    checks::written_blocks(NAME, "recv", comm, received, recv.len)?;
    let rank = comm.rank() as usize;
    checks::length(NAME, "this rank's own block in recv", received.count(rank), sent.count(rank))?;
    mode.declare(|call| call.blocks::<T, I>().sends(sent.by_rank()).expects(received.by_rank()));
    let Route::Named { is_large } = Route::choose::<M, I>(NAME, &[sent, received], 0)? else {
        let send = BlocksIn { buffer: send, block: &|peer| sent.range(peer) };
        let recv = BlocksIn { buffer: recv, block: &|peer| received.range(peer) };
        // SAFETY: the blocks are checked, and the caller leaves the buffers alone.
        return unsafe { alltoallw::post_to_ranks(comm, mode, send, recv) };
    };
    let send = send.source();
    let recv = recv.target();
    let datatype = datatype::of::<T>(mode.guard())?;
    sent.with_arrays(mode, is_large, |mode, out| {
        received.with_arrays(mode, is_large, |mode, into| {
            post!(
                mode, comm, (send, out.counts(), out.displs(), datatype, recv, into.counts(), into.displs(), datatype),
                [MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init],
                if is_large => [MPI_Alltoallv_c, MPI_Ialltoallv_c, MPI_Alltoallv_init_c]
            )
        })
    })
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
    pub fn alltoallv<T: Pod>(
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
    pub fn alltoallv_large<T: Pod>(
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
