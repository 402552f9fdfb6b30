//! The collectives among neighbours.

use std::ffi::c_int;

use super::super::generated::types::*;
use super::collectives::Blocks::{self, Equal, Varying, Wide};
use super::collectives::{Data, Ints, collectives};
use super::communicators::topology_of;
use super::errors::{Code, failure};
use super::state::Topology;

/// Fills each slot of `recv` from the slot of `send` that leads to it. In a gather, `send` has only one block.
unsafe fn exchange(comm: MPI_Comm, is_a_gather: bool, send: Blocks, recv: Blocks) -> Code {
    let copy = |from, to| send.block(if is_a_gather { 0 } else { from })?.copy_to(&recv.block(to)?);
    match topology_of(comm)? {
        Topology::None => return Err(failure(MPI_ERR_TOPOLOGY)),
        Topology::Graph(edges) => (0..edges as usize).try_for_each(|edge| copy(edge, edge))?,
        Topology::Grid(periods) => {
            // What leaves on one side comes back on the other.
            for slot in (0..2 * periods.len()).filter(|slot| periods[slot / 2] != 0) {
                copy(slot, slot ^ 1)?;
            }
        }
    }
    Ok(())
}

collectives! {
    MPI_Neighbor_allgather, MPI_Ineighbor_allgather(
        send: Data, sent: c_int, from: MPI_Datatype, recv: Data, count: c_int, to: MPI_Datatype
    ) |comm| exchange(comm, true, Equal(send, sent, from), Equal(recv, count, to));

    MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv(
        send: Data, sent: c_int, from: MPI_Datatype, recv: Data, counts: Ints, displs: Ints, to: MPI_Datatype
    ) |comm| exchange(comm, true, Equal(send, sent, from), Varying(recv, counts, displs, to));

    MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall(
        send: Data, sent: c_int, from: MPI_Datatype, recv: Data, count: c_int, to: MPI_Datatype
    ) |comm| exchange(comm, false, Equal(send, sent, from), Equal(recv, count, to));

    MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv(
        send: Data, sent: Ints, starts: Ints, from: MPI_Datatype, recv: Data, counts: Ints, displs: Ints, to: MPI_Datatype
    ) |comm| exchange(comm, false, Varying(send, sent, starts, from), Varying(recv, counts, displs, to));

    MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw(
        send: Data, sent: Ints, starts: *const MPI_Aint, from: *const MPI_Datatype,
        recv: Data, counts: Ints, displs: *const MPI_Aint, to: *const MPI_Datatype
    ) |comm| exchange(comm, false, Wide(send, sent, starts, from), Wide(recv, counts, displs, to));
}
