//! The plain collectives by which ranks set acceleration up.

use crate::comm::{Communicator, Neighbors};
use crate::data::{Buffer, ReduceOp};
use crate::engine::description::Description;
use crate::engine::submit;
use crate::error::Result;
use crate::request::{Kind, Label};

pub(super) fn allreduce(comm: &Communicator, mut words: &mut [u64], op: ReduceOp) -> Result<()> {
    const LABEL: &Label = &Label::of_collective("allreduce", Kind::Allreduce);
    let words = words.span();
    // SAFETY: the words stay borrowed.
    unsafe {
        submit::run(comm, LABEL, Ok(&Description::reduction(LABEL.kind, None, words, words.len, (op, LABEL.name))?))
    }?;
    Ok(())
}

/// From rank 0.
pub(super) fn broadcast(comm: &Communicator, mut words: &mut [u64]) -> Result<()> {
    const LABEL: &Label = &Label::of_collective("broadcast", Kind::Broadcast);
    let words = words.span();
    // SAFETY: the words stay borrowed.
    unsafe { submit::run(comm, LABEL, Ok(&Description::new(LABEL.kind, None, words, words.len)?)) }?;
    Ok(())
}

pub(super) fn allgather(comm: &Communicator, own: u64) -> Result<Vec<u64>> {
    const LABEL: &Label = &Label::of_collective("allgather", Kind::Allgather);
    let mut all = vec![own; comm.size_usize()];
    // SAFETY: there is a word for each rank, and this rank's is in its place.
    unsafe { submit::run(comm, LABEL, Ok(&Description::new(LABEL.kind, None, all.span(), 1)?)) }?;
    Ok(all)
}

/// For each source, which of that rank's destinations this one is.
pub(super) fn places_at_sources(comm: &Communicator, neighbors: &Neighbors) -> Result<Vec<u64>> {
    const LABEL: &Label = &Label::of_collective("neighbor_alltoall", Kind::NeighborAlltoall);
    let mut places = Vec::from_iter(0..neighbors.destinations().len() as u64);
    let mut arrived = vec![0; neighbors.sources().len()];
    // SAFETY: there is a word for each neighbour.
    unsafe { submit::run(comm, LABEL, Ok(&Description::new(LABEL.kind, Some(places.span()), arrived.span(), 1)?)) }?;
    Ok(arrived)
}
