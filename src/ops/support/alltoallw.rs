//! The route of a v-collective on a library without large counts: an `MPI_Alltoallw` in which each block is one
//! element of a datatype that holds its offset.

use std::ffi::c_int;
use std::ops::Range;

use bytemuck::Pod;

use super::macros::post;
use crate::api::{self, MPI_Datatype};
use crate::comm::{Communicator, Neighbors};
use crate::data::{Derived, Span};
use crate::error::Result;
use crate::library::Defect;
use crate::lifecycle::CallGuard;
use crate::request::{Mode, Posted};

/// A buffer, and its block for each peer or neighbour.
pub(crate) struct BlocksIn<'a, T> {
    pub(crate) buffer: Span<T>,
    /// It is not generic, so that this route is compiled once for each element type and not for each operation.
    pub(crate) block: &'a dyn Fn(usize) -> Range<usize>,
}

/// Exchanges a block with each rank.
///
/// # Safety
/// The blocks lie inside their buffers, and the caller leaves the buffers alone until the call is complete.
#[cold]
pub(crate) unsafe fn post_to_ranks<T: Pod, M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    send: BlocksIn<'_, T>,
    recv: BlocksIn<'_, T>,
) -> Posted<M> {
    let ranks = comm.size() as usize;
    let send = Arguments::one_block_each(mode.guard(), ranks, &send)?;
    let recv = Arguments::one_block_each(mode.guard(), ranks, &recv)?;
    post_arguments(comm, mode, send, recv, Peers::Ranks)
}

/// Exchanges a block with each neighbour.
///
/// # Safety
/// As for [`post_to_ranks`].
#[cold]
pub(crate) unsafe fn post_to_neighbors<T: Pod, M: Mode>(
    comm: &Communicator,
    neighbors: &Neighbors,
    mode: &mut M,
    send: BlocksIn<'_, T>,
    recv: BlocksIn<'_, T>,
) -> Posted<M> {
    let guard = mode.guard();
    if confuses(neighbors) || Defect::NeighborDegrees.is_present() {
        let send = Arguments::joined_by_rank(guard, comm, neighbors.destinations(), &|slot| slot, &send)?;
        let recv =
            Arguments::joined_by_rank(guard, comm, neighbors.sources(), &|slot| neighbors.opposite(slot), &recv)?;
        return post_arguments(comm, mode, send, recv, Peers::Ranks);
    }
    let send = Arguments::one_block_each(guard, neighbors.destinations().len(), &send)?;
    let recv = Arguments::one_block_each(guard, neighbors.sources().len(), &recv)?;
    post_arguments(comm, mode, send, recv, Peers::Neighbors)
}

/// Whether the library may mix up the blocks of these neighbours.
pub(crate) fn confuses(neighbors: &Neighbors) -> bool {
    neighbors.repeat() && Defect::RepeatedNeighbor.is_present()
}

/// The blocks of a buffer that is exchanged whole with one peer.
pub(crate) fn only(peer: i32, len: usize) -> impl Fn(usize) -> Range<usize> {
    move |rank| if rank == peer as usize { 0..len } else { 0..0 }
}

/// Whom the arrays have an entry for.
#[derive(PartialEq)]
enum Peers {
    Ranks,
    Neighbors,
}

fn post_arguments<T: Pod, M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    mut send: Arguments<T>,
    mut recv: Arguments<T>,
    peers: Peers,
) -> Posted<M> {
    if let Some(neighbors) = comm.neighbors() {
        // For `Defect::TypesPastTheEnd`.
        let degree = neighbors.sources().len().max(neighbors.destinations().len());
        send.pad_types(degree);
        recv.pad_types(degree);
    }
    // The displacements are zeros, which serve as `int`s too.
    let zeros: Vec<api::MPI_Aint> = vec![0; send.counts.len().max(recv.counts.len())];
    let displs = zeros.as_ptr();
    let source = send.buffer.source();
    let send_counts = send.counts.as_ptr();
    let send_types = send.types.as_ptr();
    let target = recv.buffer.target();
    let recv_counts = recv.counts.as_ptr();
    let recv_types = recv.types.as_ptr();
    post!(
        mode, comm, (source, send_counts, displs.cast(), send_types, target, recv_counts, displs.cast(), recv_types),
        [MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init],
        if peers == Peers::Neighbors => [MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init]
    )?;
    mode.keep((send, recv, zeros));
    Ok(())
}

/// The C arguments for sending, or those for receiving.
struct Arguments<T> {
    buffer: Span<T>,
    counts: Vec<c_int>,
    types: Vec<MPI_Datatype>,
    derived: Vec<Derived>,
}

impl<T: Pod> Arguments<T> {
    fn one_block_each(guard: &CallGuard, peers: usize, blocks: &BlocksIn<'_, T>) -> Result<Self> {
        let mut arguments = Self::new(blocks.buffer);
        for peer in 0..peers {
            arguments.add_peer(guard, [(blocks.block)(peer)])?;
        }
        Ok(arguments)
    }

    /// One message holds all the blocks for a rank. `neighbors` has the rank in each slot, and `order` gives the slots
    /// in the order in which their blocks travel.
    fn joined_by_rank(
        guard: &CallGuard,
        comm: &Communicator,
        neighbors: &[i32],
        order: &dyn Fn(usize) -> usize,
        blocks: &BlocksIn<'_, T>,
    ) -> Result<Self> {
        let slots = Vec::from_iter((0..neighbors.len()).map(order));
        let mut arguments = Self::new(blocks.buffer);
        for rank in 0..comm.size() {
            let of_this_rank = slots.iter().copied().filter(|slot| neighbors[*slot] == rank);
            arguments.add_peer(guard, of_this_rank.map(blocks.block))?;
        }
        Ok(arguments)
    }

    fn new(buffer: Span<T>) -> Self {
        Self { buffer, counts: Vec::new(), types: Vec::new(), derived: Vec::new() }
    }

    fn add_peer(&mut self, guard: &CallGuard, blocks: impl IntoIterator<Item = Range<usize>>) -> Result<()> {
        if let Some(derived) = Derived::parts::<T>(guard, blocks)? {
            self.counts.push(1);
            self.types.push(derived.raw());
            self.derived.push(derived);
        } else {
            self.counts.push(0);
            self.types.push(api::MPI_BYTE);
        }
        Ok(())
    }

    fn pad_types(&mut self, len: usize) {
        if self.types.len() < len {
            self.types.resize(len, api::MPI_BYTE);
        }
    }
}
