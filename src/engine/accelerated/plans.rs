//! Plans of an allreduce or a barrier on one node. Each has a channel of its own, since plans may start in any order.

use super::channel::NodeChannel;
use super::reducing::fits_a_chunk;
use super::{Accelerated, setup, wanted};
use crate::base::copy::Byte;
use crate::comm::Communicator;
use crate::data::{Combiner, Operands, Span};
use crate::engine::description::Description;
use crate::error::Result;
use crate::lifecycle::CallGuard;
use crate::request::{Kind, Label, OwnWork};
use crate::shared_memory::{Fold, Scratch};

/// No rank can count on another to combine a share, so each reads every rank's values. That pays if it reads at most
/// this many bytes, with a cache line at least from each. Two ranks read no more than they would by sharing.
const MOST_BYTES_READ: usize = 32 << 10;
const CACHE_LINE: usize = 64;

/// The work of a plan's rounds, unless they are to be the library's. The caller has the communicator's turn. Collective.
///
/// # Safety
/// The description is for `comm`. Its buffers and its closure outlive the result, and are left alone during rounds.
pub(in crate::engine) unsafe fn plan(
    comm: &Communicator,
    operation: &'static Label,
    description: &Description<'_>,
) -> Result<Option<Box<dyn OwnWork>>> {
    let Description { kind, send, recv, element, op, .. } = *description;
    let Some(acceleration) = wanted(comm, kind).filter(|_| matches!(kind, Kind::Allreduce | Kind::Barrier)) else {
        return Ok(None);
    };
    let accelerator = match acceleration.accelerator.get() {
        Some(accelerator) => accelerator,
        None => setup::set_up(comm, acceleration)?,
    };
    let Some(accelerator) = accelerator.as_ref().filter(|accelerator| accelerator.nodes.is_none()) else {
        return Ok(None);
    };
    let mut comparison = Accelerated::new(comm, accelerator, operation, description);
    // No blocking call matches it.
    comparison.label[2] ^= 1 << u32::BITS;
    comparison.on_node(|member, label| member.barrier(label))?;

    let others = Vec::from_iter((0..comm.size_usize()).filter(|rank| *rank != comm.rank_usize()));
    let reads_too_much = others.len() > 1 && recv.len.max(CACHE_LINE) > MOST_BYTES_READ / others.len();
    if reads_too_much || !fits_a_chunk(element) {
        return Ok(None);
    }
    let combiner = if kind == Kind::Allreduce { Some(Combiner::new(op)?) } else { None };
    // SAFETY: the ranks have compared their lengths, and each is a partner of all.
    let Some(node) = (unsafe { NodeChannel::open(comm, recv.len, &others) })? else { return Ok(None) };
    let rank = comm.rank_usize();
    Ok(Some(Box::new(Planned {
        node,
        rank,
        send,
        recv,
        combiner,
        element_size: element.size,
        scratch: Scratch::default(),
    })))
}

struct Planned {
    node: NodeChannel,
    rank: usize,
    send: Option<Span<u8>>,
    recv: Span<u8>,
    /// `None` for a barrier.
    combiner: Option<Combiner>,
    element_size: usize,
    scratch: Scratch,
}

impl OwnWork for Planned {
    fn start(&mut self) {
        // SAFETY: the input is initialised, and the plan lends no buffer during a round.
        let input = unsafe { self.send.unwrap_or(self.recv).bytes() };
        self.node.channel.fill(input.len(), 0, input);
        self.node.channel.start([0; 3]);
    }

    fn advance(&mut self, guard: &CallGuard, waits: bool) -> Option<Result<()>> {
        if !self.node.advance(guard, waits) {
            return None;
        }
        let Self { node, rank, send, recv, combiner: Some(combiner), element_size, scratch } = self else {
            return Some(Ok(()));
        };
        // SAFETY: the operands are all that a rank has put out, which are whole elements, and as aligned as a slot.
        let combine = |earlier: &[Byte], later: &[Byte], result: &mut [Byte]| unsafe {
            combiner.combine(Operands { earlier, later, result }, *element_size);
        };
        // SAFETY: the plan lends no buffer during a round.
        let (input, result) = unsafe { (send.map(|send| send.bytes()), recv.bytes_mut()) };
        let values =
            |each| input.filter(|_| each == *rank).unwrap_or_else(|| node.channel.arrived(each, recv.len, 0..recv.len));
        Fold { element_size: *element_size, combine: &combine }.all(node.size(), values, result, scratch);
        Some(Ok(()))
    }
}
