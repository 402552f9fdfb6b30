//! An `MPI_Alltoallw` in which each block is one element of a datatype that holds its offset. It stands in for a
//! collective whose blocks differ on a library without large counts, and for one that mixes up its neighbours.

use std::ffi::c_int;
use std::ops::Range;

use super::Steps;
use crate::api::{self, MPI_Datatype};
use crate::comm::Communicator;
use crate::data::Derived;
use crate::engine::description::Description;
use crate::error::Result;
use crate::library::Defect;
use crate::request::Kind;
use crate::request::call::{Arrays, RawCall};

/// The blocks that make one message, in the order in which they travel.
type Message = Vec<Range<usize>>;

/// Whether the library may mix up the blocks of this communicator's neighbours.
pub(super) fn confuses_neighbors(comm: &Communicator) -> bool {
    Defect::RepeatedNeighbor.is_present() && comm.neighbors().is_some_and(|neighbors| neighbors.repeat())
}

pub(super) unsafe fn in_place_of(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let comm = steps.comm;
    let sent = |peer| description.block_for(peer);
    let received = |peer| description.block_from(peer);
    let (kind, sent, received) = match comm.neighbors().filter(|_| description.kind.is_among_neighbors()) {
        None => (Kind::Alltoallw, one_each(comm.size_usize(), &sent), one_each(comm.size_usize(), &received)),
        Some(neighbors) if confuses_neighbors(comm) || Defect::NeighborDegrees.is_present() => {
            let sent = joined_by_rank(comm, neighbors.destinations(), &|slot| slot, &sent);
            let received = joined_by_rank(comm, neighbors.sources(), &|slot| neighbors.opposite(slot), &received);
            (Kind::Alltoallw, sent, received)
        }
        Some(neighbors) => {
            let sent = one_each(neighbors.destinations().len(), &sent);
            (Kind::NeighborAlltoallw, sent, one_each(neighbors.sources().len(), &received))
        }
    };
    // SAFETY: the blocks are the description's.
    unsafe { exchange(steps, &Description { kind, ..*description }, &sent, &received) }
}

pub(super) unsafe fn in_place_of_allgatherv(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let Description { send, recv, received: blocks, element, .. } = *description;
    let rank = steps.comm.rank_usize();
    let own = blocks.range(rank);
    let is_in_place = |peer| peer == rank && send.is_none();
    // Open MPI takes equal addresses for `MPI_IN_PLACE`, so this receives only into what follows a first block.
    let skipped = if send.is_none() && own.start == 0 { own.len() } else { 0 };
    let sent = one_each(blocks.len(), &|peer| if is_in_place(peer) { 0..0 } else { 0..own.len() });
    let received = one_each(blocks.len(), &|peer| match blocks.range(peer) {
        block if is_in_place(peer) || block.is_empty() => 0..0,
        block => block.start - skipped..block.end - skipped,
    });
    let alltoallw = Description {
        kind: Kind::Alltoallw,
        send: send.or(Some(description.part(recv, own))),
        recv: recv.part(skipped * element.size..recv.len),
        ..*description
    };
    // SAFETY: the blocks lie in the buffers.
    unsafe { exchange(steps, &alltoallw, &sent, &received) }
}

fn one_each(peers: usize, block: &dyn Fn(usize) -> Range<usize>) -> Vec<Message> {
    (0..peers).map(|peer| vec![block(peer)]).collect()
}

/// One message for each rank. `neighbors` has the rank in each slot, and `order` gives the slots in the order in which
/// their blocks travel.
fn joined_by_rank(
    comm: &Communicator,
    neighbors: &[i32],
    order: &dyn Fn(usize) -> usize,
    block: &dyn Fn(usize) -> Range<usize>,
) -> Vec<Message> {
    let mut messages = vec![Message::new(); comm.size_usize()];
    for slot in (0..neighbors.len()).map(order) {
        if let Ok(rank) = usize::try_from(neighbors[slot]) {
            messages[rank].push(block(slot));
        }
    }
    messages
}

/// # Safety
/// As for [`Steps::take`], and the blocks lie in the buffers.
unsafe fn exchange(
    steps: &mut Steps<'_>,
    description: &Description<'_>,
    sent: &[Message],
    received: &[Message],
) -> Result<()> {
    let sent = Types::of(steps, description, sent)?;
    let received = Types::of(steps, description, received)?;
    // The displacements are zeros, which serve as `int`s too.
    let zeros: Vec<api::MPI_Aint> = vec![0; sent.counts.len().max(received.counts.len())];
    let arrays =
        |side: &Types| Arrays { types: side.types.as_ptr(), ..Arrays::new(side.counts.as_ptr(), zeros.as_ptr()) };
    // SAFETY: the caller vouches for the blocks, and the arrays and the datatypes are kept.
    unsafe {
        steps.call(RawCall { sent: arrays(&sent), received: arrays(&received), ..description.to_call(steps.comm) })
    }?;
    steps.keep((sent, received, zeros));
    Ok(())
}

/// The C arguments for sending, or those for receiving.
#[derive(Default)]
struct Types {
    counts: Vec<c_int>,
    types: Vec<MPI_Datatype>,
    derived: Vec<Derived>,
}

impl Types {
    fn of(steps: &Steps<'_>, description: &Description<'_>, messages: &[Message]) -> Result<Self> {
        let mut all = Self::default();
        for blocks in messages {
            let derived = Derived::parts(steps.guard, description.datatype, description.element.size, blocks)?;
            all.counts.push(derived.is_some().into());
            all.types.push(derived.as_ref().map_or(api::MPI_BYTE, Derived::raw));
            all.derived.extend(derived);
        }
        if let Some(neighbors) = steps.comm.neighbors() {
            // For `Defect::TypesPastTheEnd`.
            let degree = neighbors.sources().len().max(neighbors.destinations().len());
            all.types.resize(degree.max(messages.len()), api::MPI_BYTE);
        }
        Ok(all)
    }
}
