//! `MPI_Neighbor_allgatherv`.

use bytemuck::Pod;

use crate::base::blocks::{Blocks, Index};
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, datatype};
use crate::error::Result;
use crate::ops::support::alltoallw::{self, BlocksIn};
use crate::ops::support::arrays::Route;
use crate::ops::support::checks;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

/// Every rank sends one block to all its [destinations](crate::Neighbors), and gets one block from each source, where
/// the blocks differ in length. Collective.
///
/// The block of source number `i` goes to `recv[displs[i]..][..counts[i]]`. All ranks use the same [`Index`] type.
///
/// The C call is `MPI_Neighbor_allgatherv`, `MPI_Ineighbor_allgatherv` or `MPI_Neighbor_allgatherv_init`, according to
/// the [mode](crate::ops).
///
/// # Errors
/// Class `Topology` if the communicator is neither a grid nor a graph. Class `Count` unless there is one count and one
/// displacement for each neighbour, and none is negative. Class `Buffer` if a block reaches past the end of its buffer,
/// or two blocks of `recv` overlap. Class `Count` if a rank that is its own neighbour sends itself another length than
/// it receives.
#[doc(alias("MPI_Ineighbor_allgatherv", "MPI_Neighbor_allgatherv_init"))]
#[derive(Debug)]
#[must_use]
pub struct NeighborAllgatherv<'a, B, I> {
    buffers: B,
    blocks: Blocks<'a, I>,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> NeighborAllgatherv<'a, (S, R), I> {
    /// Describes a neighbourhood allgatherv. A source's count must be the length of that source's `send`.
    pub fn new(send: S, recv: R, counts: &'a [I], displs: &'a [I]) -> Self {
        Self { buffers: (send, recv), blocks: Blocks { counts, displs } }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for NeighborAllgatherv<'_, (S, R), I> {
    type Output = (S, R);
    const NAME: &'static str = "neighbor_allgatherv";

    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let blocks = self.blocks;
        let neighbors = checks::neighbors(Self::NAME, comm)?;
        checks::of_neighbors(Self::NAME, "recv", blocks.check_disjoint(neighbors.sources().len(), recv.len))?;
        checks::own_blocks(Self::NAME, comm, neighbors, |_| send.len, |slot| blocks.count(slot))?;
        mode.declare(|call| call.blocks::<S::Item, I>().between(neighbors, |_| send.len, |slot| blocks.count(slot)));
        let Route::Named { is_large } = Route::choose::<M, I>(Self::NAME, &[blocks], send.len)? else {
            let send = BlocksIn { buffer: send, block: &|_| 0..send.len };
            let recv = BlocksIn { buffer: recv, block: &|slot| blocks.range(slot) };
            // SAFETY: the blocks are checked, and the caller leaves the buffers alone.
            return unsafe { alltoallw::post_to_neighbors(comm, neighbors, mode, send, recv) };
        };
        let datatype = datatype::of::<S::Item>(mode.guard())?;
        let source = send.source();
        let target = recv.target();
        blocks.with_arrays(mode, is_large, |mode, arrays| {
            post!(
                mode, comm,
                (source, send.len as _, datatype, target, arrays.counts(), arrays.displs(), datatype),
                [MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPI_Neighbor_allgatherv_init],
                if is_large => [MPI_Neighbor_allgatherv_c, MPI_Ineighbor_allgatherv_c, MPI_Neighbor_allgatherv_init_c]
            )
        })
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Sends `send` to all this rank's [destinations](crate::Neighbors), and puts the block of source number `i` at
    /// `recv[displs[i]..][..counts[i]]`. The counts are `i32` or `usize`, the same on all ranks. For the nonblocking
    /// and persistent modes, use [`NeighborAllgatherv`].
    ///
    /// Calls `MPI_Neighbor_allgatherv`, or for `usize` counts without large counts `MPI_Neighbor_alltoallw`.
    /// Collective.
    ///
    /// # Errors
    /// Class `Topology` if the communicator is neither a grid nor a graph. Class `Count` unless there is one count and
    /// one displacement for each neighbour, and none is negative. Class `Buffer` if a block reaches past the end of its
    /// buffer, or two blocks of `recv` overlap. Class `Count` if a rank that is its own neighbour sends itself another
    /// length than it receives. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Neighbor_allgatherv")]
    #[track_caller]
    pub fn neighbor_allgatherv<T: Pod, I: Index>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[I],
        displs: &[I],
    ) -> Result<()> {
        self.execute(&mut NeighborAllgatherv::new(send, recv, counts, displs))
    }
}
