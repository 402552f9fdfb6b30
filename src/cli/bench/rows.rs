//! The row of a halo exchange of scattered rows. Each rank wants about every third of its neighbours' elements.

use std::ffi::c_int;

use super::case::{Case, ring_neighbors};
use super::timing::{Buffers, Contender, Result, contender};
use crate::api::{self, MPI_DOUBLE as DOUBLE};
use crate::comm::Communicator;
use crate::halo::{CollectiveCommunicator, IndexMap, NeighborhoodCommunicator, Partition, RowGatherer};

const SPREAD: usize = 3;

pub(super) const CASE: Case = Case {
    blocks: |_| SPREAD,
    ..Case::new("row_gather", &[packed_in_c], |comm, len| {
        let (map, pattern) = pattern(comm, len)?;
        let mut gatherer = RowGatherer::new(pattern, &map)?;
        Ok(contender(Buffers::new(map.local_size(), map.non_local_size()), move |Buffers { send, recv }, _| {
            Ok(gatherer.gather(send, 1, recv)?)
        }))
    })
};

/// One of each run of [`SPREAD`] elements, in no regular order.
fn wanted(len: usize) -> impl Iterator<Item = usize> {
    (0..len).map(|run| run * SPREAD + run.count_ones() as usize % SPREAD)
}

fn pattern(comm: &Communicator, len: usize) -> Result<(IndexMap, NeighborhoodCommunicator)> {
    let share = SPREAD * len;
    let partition = Partition::uniform(comm.size_usize(), share * comm.size_usize());
    let of_neighbor = |neighbor: i32| wanted(len).map(move |index| neighbor as usize * share + index);
    let indices = Vec::from_iter(ring_neighbors(comm).into_iter().flat_map(of_neighbor));
    let map = IndexMap::new(&partition, comm.rank_usize(), &indices)?;
    let pattern = NeighborhoodCommunicator::new(comm, &map)?;
    Ok((map, pattern))
}

/// Receives, then packing by hand and sends, then one wait. A derived datatype of single elements is far slower.
fn packed_in_c(comm: &Communicator, len: usize) -> Result<Box<dyn Contender>> {
    let (map, pattern) = pattern(comm, len)?;
    let peers = Vec::from_iter(pattern.recv_peers().iter().map(|peer| *peer as c_int));
    let indices = Vec::from_iter(wanted(len).map(|index| index as u32));
    let mut packed = vec![0.0; len * peers.len()];
    let mut requests = vec![api::MPI_REQUEST_NULL; 2 * peers.len()];
    let comm = comm.as_raw();
    Ok(contender(Buffers::new(map.local_size(), map.non_local_size()), move |Buffers { send, recv }, _| {
        let (receives, sends) = requests.split_at_mut(peers.len());
        let count = len as c_int;
        // SAFETY: MPI is running on this thread, each block has `count` doubles, the indices lie in `send`, and the
        // requests are complete before the buffers are used again.
        unsafe {
            for ((peer, block), request) in peers.iter().zip(recv.chunks_mut(len)).zip(receives) {
                api::MPI_Irecv(block.as_mut_ptr().cast(), count, DOUBLE, *peer, 0, comm, request)?;
            }
            for ((peer, block), request) in peers.iter().zip(packed.chunks_mut(len)).zip(sends) {
                for (place, index) in block.iter_mut().zip(&indices) {
                    *place = *send.get_unchecked(*index as usize);
                }
                api::MPI_Isend(block.as_ptr().cast(), count, DOUBLE, *peer, 0, comm, request)?;
            }
            Ok(api::MPI_Waitall(requests.len() as c_int, requests.as_mut_ptr(), api::MPI_STATUSES_IGNORE)?)
        }
    }))
}
