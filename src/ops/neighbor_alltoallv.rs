use bytemuck::Pod;

use super::arrays::Route;
use super::form::post;
use super::{Buffer, BufferMut, Form, Index, Operation, Span, alltoallw, checks};
use crate::blocks::Blocks;
use crate::{Communicator, Result, datatype};

const NAME: &str = "neighbor_alltoallv";

/// A [`NeighborAlltoall`](super::NeighborAlltoall) whose blocks differ in length. Collective.
///
/// It is an [`Alltoallv`](super::Alltoallv) with a count and a displacement for each neighbour.
#[doc(alias("MPI_Ineighbor_alltoallv", "MPI_Neighbor_alltoallv_init"))]
#[derive(Debug)]
#[must_use]
pub struct NeighborAlltoallv<'a, B, I> {
    buffers: B,
    sent: Blocks<'a, I>,
    received: Blocks<'a, I>,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> NeighborAlltoallv<'a, (S, R), I> {
    /// Both ends of an edge give it the same count.
    pub fn new(send: S, sendcounts: &'a [I], sdispls: &'a [I], recv: R, recvcounts: &'a [I], rdispls: &'a [I]) -> Self {
        let received = Blocks { counts: recvcounts, displs: rdispls };
        Self { buffers: (send, recv), sent: Blocks { counts: sendcounts, displs: sdispls }, received }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for NeighborAlltoallv<'_, (S, R), I> {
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
    let neighbors = checks::neighbors(NAME, comm)?;
    checks::of_neighbors(NAME, "send", sent.check_inside(neighbors.destinations().len(), send.len))?;
    checks::of_neighbors(NAME, "recv", received.check_disjoint(neighbors.sources().len(), recv.len))?;
    checks::own_blocks(NAME, comm, neighbors, |slot| sent.count(slot), |slot| received.count(slot))?;
    form.declare(|call| call.blocks::<T, I>().between(neighbors, |slot| sent.count(slot), |slot| received.count(slot)));
    let (Route::Named { large }, false) =
        (Route::choose::<F, I>(NAME, &[sent, received], 0)?, alltoallw::confuses(neighbors))
    else {
        let send = (send, |slot| sent.range(slot));
        let recv = (recv, |slot| received.range(slot));
        // SAFETY: the arguments are checked, and the rest is as for this function.
        return unsafe { alltoallw::post_to_neighbors((comm, neighbors), form, send, recv) };
    };
    let send = send.source();
    let recv = recv.target();
    let datatype = datatype::of::<T>()?;
    sent.with_arrays(form, large, |form, out| {
        received.with_arrays(form, large, |form, into| {
            post!(
                form, comm, (send, out.counts(), out.displs(), datatype, recv, into.counts(), into.displs(), datatype),
                [MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init],
                if large => [MPI_Neighbor_alltoallv_c, MPI_Ineighbor_alltoallv_c, MPI_Neighbor_alltoallv_init_c]
            )
        })
    })
}

impl Communicator {
    /// Runs a [`NeighborAlltoallv`].
    #[doc(alias = "MPI_Neighbor_alltoallv")]
    pub fn neighbor_alltoallv<T: Pod, I: Index>(
        &self,
        send: &[T],
        sendcounts: &[I],
        sdispls: &[I],
        recv: &mut [T],
        recvcounts: &[I],
        rdispls: &[I],
    ) -> Result<()> {
        self.execute(&mut NeighborAlltoallv::new(send, sendcounts, sdispls, recv, recvcounts, rdispls))
    }
}
