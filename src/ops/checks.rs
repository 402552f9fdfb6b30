//! Checks that several operations share.

use crate::blocks::{Blocks, Fault, Index};
use crate::{Communicator, Error, MpiErrorClass, Neighbors, Result};

#[inline(always)]
pub(super) fn root(operation: &'static str, comm: &Communicator, root: i32) -> Result<()> {
    if (root as u32) < comm.size() as u32 { Ok(()) } else { Err(bad_root(operation, root, comm.size())) }
}

#[cold]
fn bad_root(operation: &str, root: i32, size: i32) -> Error {
    Error::invalid(MpiErrorClass::Root, operation, format_args!("root is {root}, but there are {size} ranks"))
}

/// A buffer whose length the other arguments fix.
#[inline(always)]
pub(super) fn length(operation: &'static str, buffer: &'static str, actual: usize, expected: usize) -> Result<()> {
    if actual == expected { Ok(()) } else { Err(bad_length(operation, buffer, actual, "", expected as u128)) }
}

/// A buffer with a block for each rank. As in C, it may be longer.
#[inline(always)]
pub(super) fn room(
    operation: &'static str,
    buffer: &'static str,
    actual: usize,
    block: usize,
    ranks: i32,
) -> Result<()> {
    let needed = block as u128 * ranks as u32 as u128;
    if actual as u128 >= needed { Ok(()) } else { Err(bad_length(operation, buffer, actual, "at least ", needed)) }
}

/// The length of each rank's block, in a buffer that is nothing but those blocks.
#[inline(always)]
pub(super) fn block_of(operation: &'static str, len: usize, comm: &Communicator) -> Result<usize> {
    let ranks = comm.size() as usize;
    if len.is_multiple_of(ranks) {
        Ok(len / ranks)
    } else {
        Err(bad_length(operation, "data", len, "a multiple of ", ranks as u128))
    }
}

#[cold]
fn bad_length(operation: &str, buffer: &str, actual: usize, bound: &str, expected: u128) -> Error {
    let problem = format_args!("{buffer} has {actual} elements, but must have {bound}{expected}");
    Error::invalid(MpiErrorClass::Count, operation, problem)
}

/// The blocks of a buffer that MPI writes.
pub(super) fn written_blocks(
    operation: &'static str,
    buffer: &'static str,
    comm: &Communicator,
    blocks: Blocks<'_, impl Index>,
    len: usize,
) -> Result<()> {
    blocks.check_disjoint(comm.size() as usize, len).map_err(|fault| bad_blocks(operation, buffer, fault))
}

/// The blocks of a buffer that MPI only reads.
pub(super) fn read_blocks(
    operation: &'static str,
    buffer: &'static str,
    comm: &Communicator,
    blocks: Blocks<'_, impl Index>,
    len: usize,
) -> Result<()> {
    blocks.check_inside(comm.size() as usize, len).map_err(|fault| bad_blocks(operation, buffer, fault))
}

pub(super) fn neighbors<'a>(operation: &'static str, comm: &'a Communicator) -> Result<&'a Neighbors> {
    let problem = "the communicator has no neighbours; make one with `cart_create` or `dist_graph_create_adjacent`";
    comm.neighbors().ok_or_else(|| Error::invalid(MpiErrorClass::Topology, operation, problem))
}

/// A rank that is its own neighbour sends itself as much as it expects. Both give the length in a slot.
pub(super) fn own_blocks(
    operation: &'static str,
    comm: &Communicator,
    neighbors: &Neighbors,
    sent: impl Fn(usize) -> usize,
    received: impl Fn(usize) -> usize,
) -> Result<()> {
    let own = |ranks| (0..).zip(ranks).filter(|(_, rank): &(usize, &i32)| **rank == comm.rank()).map(|(slot, _)| slot);
    own(neighbors.destinations()).zip(own(neighbors.sources())).try_for_each(|(out, into)| {
        // On a grid, what leaves by one side arrives by the other.
        length(operation, "this rank's own block in recv", received(into ^ usize::from(neighbors.repeat())), sent(out))
    })
}

/// For a check of the blocks of a neighbourhood collective.
pub(super) fn of_neighbors(operation: &'static str, buffer: &'static str, checked: Result<(), Fault>) -> Result<()> {
    checked.map_err(|fault| match bad_blocks(operation, buffer, fault) {
        Error::Mpi { class, code, message } => {
            Error::Mpi { class, code, message: message.replace("rank", "neighbour") }
        }
        other => other,
    })
}

#[cold]
fn bad_blocks(operation: &str, buffer: &str, fault: Fault) -> Error {
    let class = match fault {
        Fault::Counts { .. } | Fault::Displacements { .. } | Fault::Negative { .. } => MpiErrorClass::Count,
        Fault::Outside { .. } | Fault::Overlap { .. } => MpiErrorClass::Buffer,
    };
    Error::invalid(class, operation, format_args!("for {buffer}, {fault}"))
}
