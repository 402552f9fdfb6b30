use bytemuck::Pod;

use super::arrays::Route;
use super::form::post;
use super::{Buffer, BufferMut, Form, Index, Operation, Span, alltoallw, checks};
use crate::blocks::Blocks;
use crate::{Communicator, Result, datatype};

const NAME: &str = "alltoallv";

/// Every rank sends a block to each rank and gets one from each, where blocks differ in length. Collective.
///
/// Blocks are sent as in [`Scatterv`](super::Scatterv), and laid out as in [`Allgatherv`](super::Allgatherv).
/// All ranks use the same [`Index`] type.
#[doc(alias("MPI_Ialltoallv", "MPI_Alltoallv_init", "ialltoallv", "alltoallv_init"))]
#[derive(Debug)]
#[must_use]
pub struct Alltoallv<'a, B, I> {
    buffers: B,
    sent: Blocks<'a, I>,
    received: Blocks<'a, I>,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> Alltoallv<'a, (S, R), I> {
    /// This rank's `sendcounts[r]` is rank `r`'s receive count for it.
    pub fn new(send: S, sendcounts: &'a [I], sdispls: &'a [I], recv: R, recvcounts: &'a [I], rdispls: &'a [I]) -> Self {
        let sent = Blocks { counts: sendcounts, displs: sdispls };
        Self { buffers: (send, recv), sent, received: Blocks { counts: recvcounts, displs: rdispls } }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for Alltoallv<'_, (S, R), I> {
    type Output = (S, R);
    const NAME: &'static str = NAME;

    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        // SAFETY: as for this function.
        unsafe { post_blocks(comm, form, (self.buffers.0.span(), self.sent), (self.buffers.1.span(), self.received)) }
    }

    gives_back_its_buffers!();
}

/// # Safety
/// As for [`Operation::post`].
pub(super) unsafe fn post_blocks<T: Pod, F: Form, I: Index>(
    comm: &Communicator,
    form: &mut F,
    (send, sent): (Span<T>, Blocks<'_, I>),
    (recv, received): (Span<T>, Blocks<'_, I>),
) -> Result<()> {
    checks::read_blocks(NAME, "send", comm, sent, send.len)?;
    checks::written_blocks(NAME, "recv", comm, received, recv.len)?;
    let me = comm.rank() as usize;
    checks::length(NAME, "this rank's own block in recv", received.count(me), sent.count(me))?;
    form.declare(|call| call.blocks::<T, I>().sends(sent.by_rank()).expects(received.by_rank()));
    let Route::Named { large } = Route::choose::<F, I>(NAME, &[sent, received], 0)? else {
        let send = (send, |peer| sent.range(peer));
        let recv = (recv, |peer| received.range(peer));
        // SAFETY: the arguments are checked, and the rest is as for this function.
        return unsafe { alltoallw::post(comm, form, send, recv) };
    };
    let send = send.source();
    let recv = recv.target();
    let datatype = datatype::of::<T>()?;
    sent.with_arrays(form, large, |form, out| {
        received.with_arrays(form, large, |form, into| {
            post!(
                form, comm, (send, out.counts(), out.displs(), datatype, recv, into.counts(), into.displs(), datatype),
                [MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init],
                if large => [MPI_Alltoallv_c, MPI_Ialltoallv_c, MPI_Alltoallv_init_c]
            )
        })
    })
}

impl Communicator {
    /// Runs an [`Alltoallv`].
    #[doc(alias = "MPI_Alltoallv")]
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

    /// Runs an [`Alltoallv`] with counts and displacements of any size.
    #[doc(alias = "MPI_Alltoallv_c")]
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
