//! Checks that several operations share.

use crate::base::blocks::{Blocks, BlocksError, Index};
use crate::comm::{Communicator, Neighbors};
use crate::data::Span;
use crate::error::{Error, MpiErrorClass, Result};

#[inline(always)]
pub(crate) fn root(operation: &'static str, comm: &Communicator, root: i32) -> Result<()> {
    if (root as u32) < comm.size() as u32 { Ok(()) } else { Err(bad_root(operation, root, comm.size())) }
}

#[cold]
#[inline]
fn bad_root(operation: &str, root: i32, size: i32) -> Error {
    Error::invalid(MpiErrorClass::Root, operation, format_args!("root is {root}, but there are {size} ranks"))
}

/// A buffer whose length the other arguments fix.
#[inline(always)]
pub(crate) fn length(operation: &'static str, buffer: &'static str, actual: usize, expected: usize) -> Result<()> {
    if actual == expected { Ok(()) } else { Err(bad_length(operation, buffer, actual, "", expected as u128)) }
}

/// The buffers of a reduction that goes element by element. `send` is `None` in place.
#[inline(always)]
pub(crate) fn equal_lengths<T>(send: Option<Span<T>>, recv: Span<T>) -> Result<()> {
    if send.is_none_or(|send| send.len == recv.len) { Ok(()) } else { Err(Error::InvalidBuffer) }
}

/// A block whose length is an argument of its own. With `i32` counts the caller asks for the named call.
#[inline]
pub(crate) fn own_block_fits<I: Index>(operation: &'static str, len: usize) -> Result<()> {
    if len <= i32::MAX as usize || I::as_ints(&[]).is_none() {
        return Ok(());
    }
    Err(Error::invalid(MpiErrorClass::Count, operation, format_args!("a block of {len} elements needs usize counts")))
}

/// A count for each rank, with no displacement. It gives their sum.
pub(crate) fn total_of_counts<I: Index>(operation: &'static str, comm: &Communicator, counts: &[I]) -> Result<usize> {
    let ranks = comm.size_usize();
    if counts.len() != ranks {
        return Err(bad_blocks(operation, "send", BlocksError::Counts { ranks, actual: counts.len() }));
    }
    if let Some(rank) = counts.iter().position(|count| count.exact() < 0) {
        let problem = format_args!("for send, rank {rank} has count {}, which is negative", counts[rank].exact());
        return Err(Error::invalid(MpiErrorClass::Count, operation, problem));
    }
    Ok(counts.iter().fold(0, |total: usize, count| total.saturating_add(count.widen())))
}

/// A buffer with a block for each rank. As in C, it may be longer.
#[inline(always)]
pub(crate) fn room(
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
pub(crate) fn block_of(operation: &'static str, len: usize, comm: &Communicator) -> Result<usize> {
    let ranks = comm.size() as usize;
    if len.is_multiple_of(ranks) {
        Ok(len / ranks)
    } else {
        Err(bad_length(operation, "data", len, "a multiple of ", ranks as u128))
    }
}

#[cold]
#[inline]
fn bad_length(operation: &str, buffer: &str, actual: usize, bound: &str, expected: u128) -> Error {
    let problem = format_args!("{buffer} has {actual} elements, but must have {bound}{expected}");
    Error::invalid(MpiErrorClass::Count, operation, problem)
}

/// The blocks of a buffer that MPI writes.
#[inline(always)]
pub(crate) fn written_blocks(
    operation: &'static str,
    buffer: &'static str,
    comm: &Communicator,
    blocks: Blocks<'_, impl Index>,
    len: usize,
) -> Result<()> {
    if blocks.is_ascending(comm.size_usize(), len) {
        return Ok(());
    }
    blocks.check_disjoint(comm.size_usize(), len).map_err(|error| bad_blocks(operation, buffer, error))
}

/// The blocks of a buffer that MPI only reads.
pub(crate) fn read_blocks(
    operation: &'static str,
    buffer: &'static str,
    comm: &Communicator,
    blocks: Blocks<'_, impl Index>,
    len: usize,
) -> Result<()> {
    blocks.check_inside(comm.size() as usize, len).map_err(|error| bad_blocks(operation, buffer, error))
}

#[inline]
pub(crate) fn neighbors<'a>(operation: &'static str, comm: &'a Communicator) -> Result<&'a Neighbors> {
    let problem = "the communicator has no neighbours; make one with `cart_create` or `dist_graph_create_adjacent`";
    comm.neighbors().ok_or_else(|| Error::invalid(MpiErrorClass::Topology, operation, problem))
}

/// A rank that is its own neighbour sends itself as much as it expects. `sent` and `received` give the length of
/// the block in a slot.
pub(crate) fn own_blocks<'a>(
    operation: &'static str,
    comm: &Communicator,
    neighbors: &'a Neighbors,
    sent: impl Fn(usize) -> usize,
    received: impl Fn(usize) -> usize,
) -> Result<()> {
    let own_slots = |ranks: &'a [i32]| (0..ranks.len()).filter(move |slot| ranks[*slot] == comm.rank());
    for (out, into) in own_slots(neighbors.destinations()).zip(own_slots(neighbors.sources())) {
        length(operation, "this rank's own block in recv", received(neighbors.opposite(into)), sent(out))?;
    }
    Ok(())
}

/// For a check of the blocks of a neighbourhood collective.
#[inline]
pub(crate) fn of_neighbors(
    operation: &'static str,
    buffer: &'static str,
    checked: Result<(), BlocksError>,
) -> Result<()> {
    checked.map_err(|error| match bad_blocks(operation, buffer, error) {
        Error::Mpi { class, code, message } => {
            Error::Mpi { class, code, message: message.replace("rank", "neighbour") }
        }
        other => other,
    })
}

#[cold]
#[inline]
fn bad_blocks(operation: &str, buffer: &str, error: BlocksError) -> Error {
    let class = match error {
        BlocksError::Counts { .. } | BlocksError::Displacements { .. } | BlocksError::Negative { .. } => {
            MpiErrorClass::Count
        }
        BlocksError::Outside { .. } | BlocksError::Overlap { .. } => MpiErrorClass::Buffer,
    };
    Error::invalid(class, operation, format_args!("for {buffer}, {error}"))
}
