//! The rows of the blocking collectives.

use std::ffi::{c_int, c_void};

use super::case::{Case, ring_neighbors, root_of_call};
use super::timing::{Buffers, Contender, Result, contender};
use crate::api::{self, MPI_Comm, MPI_DOUBLE as DOUBLE, MPI_SUM as SUM};
use crate::comm::Communicator;
use crate::comm::acceleration::{Collective, Collectives};
use crate::data::ReduceOp::Sum;

/// How many blocks a buffer has.
#[derive(Clone, Copy, PartialEq)]
enum Blocks {
    None,
    One,
    Ranks,
    Neighbors,
}

/// A call's arguments besides its buffers.
struct Arguments {
    comm: Communicator,
    counts: Vec<c_int>,
    displs: Vec<c_int>,
}

/// The same as C takes them, with the buffers.
#[derive(Clone, Copy)]
struct InC {
    send: *mut c_void,
    recv: *mut c_void,
    count: c_int,
    counts: *const c_int,
    displs: *const c_int,
    root: c_int,
    comm: MPI_Comm,
}

fn prepare(comm: &Communicator, len: usize, [sent, received]: [Blocks; 2]) -> Result<(Buffers, Arguments)> {
    let neighbors = ring_neighbors(comm);
    let mut comm = comm.clone();
    if received == Blocks::Neighbors {
        let wanted = if comm.is_accelerated() { Collectives::ALL } else { Collectives::NONE };
        comm = comm.dist_graph_create_adjacent(&neighbors, &neighbors, false)?.accelerate(wanted)?;
    }
    let count = |blocks| match blocks {
        Blocks::None => 0,
        Blocks::One => 1,
        Blocks::Ranks => comm.size_usize(),
        Blocks::Neighbors => neighbors.len(),
    };
    let blocks = count(sent).max(count(received));
    let counts = vec![len as c_int; blocks];
    let displs = (0..blocks).map(|block| (block * len) as c_int).collect();
    Ok((Buffers::new(len * count(sent), len * count(received)), Arguments { comm, counts, displs }))
}

fn in_c(
    (buffers, arguments): (Buffers, Arguments),
    call: impl Fn(InC) -> std::result::Result<(), api::Error> + 'static,
) -> Box<dyn Contender> {
    contender(buffers, move |buffers, number| {
        let Arguments { comm, counts, displs } = &arguments;
        Ok(call(InC {
            send: buffers.send.as_mut_ptr().cast(),
            recv: buffers.recv.as_mut_ptr().cast(),
            count: counts[0],
            counts: counts.as_ptr(),
            displs: displs.as_ptr(),
            root: root_of_call(number, comm.size()),
            comm: comm.as_raw(),
        })?)
    })
}

/// Each row has a collective, the blocks that it sends and receives, its C call, and its method.
macro_rules! cases {
    (
        $c:ident, $comm:ident, $send:ident, $recv:ident, $counts:ident, $displs:ident, $root:ident;
        $($collective:ident, $sent:ident, $received:ident: $in_c:expr, $in_rust:expr;)*
    ) => {
        pub(super) const CASES: &[Case] = &[$({
            const BLOCKS: [Blocks; 2] = [Blocks::$sent, Blocks::$received];
            let case = Case::new(
                Collective::$collective.name(),
                // SAFETY: MPI is running on this thread, and the buffers have the blocks that the row names.
                &[|comm, len| Ok(in_c(prepare(comm, len, BLOCKS)?, |$c| unsafe { $in_c }))],
                |comm, len| {
                    let (buffers, arguments) = prepare(comm, len, BLOCKS)?;
                    #[allow(unused_variables, reason = "each call takes some of them")]
                    Ok(contender(buffers, move |Buffers { send: $send, recv: $recv }, number| {
                        let Arguments { comm: $comm, counts: $counts, displs: $displs } = &arguments;
                        let $root = root_of_call(number, $comm.size());
                        Ok($in_rust?)
                    }))
                },
            );
            let case = Case { collective: Some(Collective::$collective), ..case };
            match BLOCKS {
                _ if matches!(Collective::$collective, Collective::Barrier) => case.without_data(),
                [Blocks::Ranks, _] | [_, Blocks::Ranks] => case.with_a_block_for_each_rank(),
                _ => case,
            }
        }),*];
    };
}

cases! { c, comm, send, recv, counts, displs, root;
    Allreduce, One, One:
        api::MPI_Allreduce(c.send, c.recv, c.count, DOUBLE, SUM, c.comm),
        comm.allreduce(send, recv, Sum);
    Reduce, One, One:
        api::MPI_Reduce(c.send, c.recv, c.count, DOUBLE, SUM, c.root, c.comm),
        comm.reduce(send, recv, Sum, root);
    Broadcast, One, None:
        api::MPI_Bcast(c.send, c.count, DOUBLE, c.root, c.comm),
        comm.broadcast(send, root);
    Allgather, One, Ranks:
        api::MPI_Allgather(c.send, c.count, DOUBLE, c.recv, c.count, DOUBLE, c.comm),
        comm.allgather(send, recv);
    Allgatherv, One, Ranks:
        api::MPI_Allgatherv(c.send, c.count, DOUBLE, c.recv, c.counts, c.displs, DOUBLE, c.comm),
        comm.allgatherv(send, recv, counts, displs);
    Alltoall, Ranks, Ranks:
        api::MPI_Alltoall(c.send, c.count, DOUBLE, c.recv, c.count, DOUBLE, c.comm),
        comm.alltoall(send, recv);
    Barrier, One, None:
        api::MPI_Barrier(c.comm),
        comm.barrier();
    Gather, One, Ranks:
        api::MPI_Gather(c.send, c.count, DOUBLE, c.recv, c.count, DOUBLE, c.root, c.comm),
        comm.gather(send, recv, root);
    Gatherv, One, Ranks:
        api::MPI_Gatherv(c.send, c.count, DOUBLE, c.recv, c.counts, c.displs, DOUBLE, c.root, c.comm),
        comm.gatherv(send, recv, counts, displs, root);
    Scatter, Ranks, One:
        api::MPI_Scatter(c.send, c.count, DOUBLE, c.recv, c.count, DOUBLE, c.root, c.comm),
        comm.scatter(send, recv, root);
    Scatterv, Ranks, One:
        api::MPI_Scatterv(c.send, c.counts, c.displs, DOUBLE, c.recv, c.count, DOUBLE, c.root, c.comm),
        comm.scatterv(send, counts, displs, recv, root);
    Alltoallv, Ranks, Ranks:
        api::MPI_Alltoallv(c.send, c.counts, c.displs, DOUBLE, c.recv, c.counts, c.displs, DOUBLE, c.comm),
        comm.alltoallv(send, counts, displs, recv, counts, displs);
    Scan, One, One:
        api::MPI_Scan(c.send, c.recv, c.count, DOUBLE, SUM, c.comm),
        comm.scan(send, recv, Sum);
    Exscan, One, One:
        api::MPI_Exscan(c.send, c.recv, c.count, DOUBLE, SUM, c.comm),
        comm.exscan(send, recv, Sum);
    ReduceScatter, Ranks, One:
        api::MPI_Reduce_scatter(c.send, c.recv, c.counts, DOUBLE, SUM, c.comm),
        comm.reduce_scatter(send, recv, counts, Sum);
    ReduceScatterBlock, Ranks, One:
        api::MPI_Reduce_scatter_block(c.send, c.recv, c.count, DOUBLE, SUM, c.comm),
        comm.reduce_scatter_block(send, recv, Sum);
    NeighborAllgather, One, Neighbors:
        api::MPI_Neighbor_allgather(c.send, c.count, DOUBLE, c.recv, c.count, DOUBLE, c.comm),
        comm.neighbor_allgather(send, recv);
    NeighborAllgatherv, One, Neighbors:
        api::MPI_Neighbor_allgatherv(c.send, c.count, DOUBLE, c.recv, c.counts, c.displs, DOUBLE, c.comm),
        comm.neighbor_allgatherv(send, recv, counts, displs);
    NeighborAlltoall, Neighbors, Neighbors:
        api::MPI_Neighbor_alltoall(c.send, c.count, DOUBLE, c.recv, c.count, DOUBLE, c.comm),
        comm.neighbor_alltoall(send, recv);
    NeighborAlltoallv, Neighbors, Neighbors:
        api::MPI_Neighbor_alltoallv(c.send, c.counts, c.displs, DOUBLE, c.recv, c.counts, c.displs, DOUBLE, c.comm),
        comm.neighbor_alltoallv(send, counts, displs, recv, counts, displs);
}
