//! Plans of an allreduce or a barrier on one node. Each has a channel of its own, since plans may start in any order.

use super::channel::NodeChannel;
use super::combination::{Combination, all_can_read_all};
use super::{Accelerated, setup, wanted};
use crate::comm::Communicator;
use crate::data::Span;
use crate::engine::description::Description;
use crate::error::Result;
use crate::lifecycle::CallGuard;
use crate::request::{Kind, Label, OwnWork};

/// The work of a plan's rounds, unless they are to be the library's. The caller has the communicator's turn. Collective.
///
/// # Safety
/// The description is for `comm`. Its buffers and its closure outlive the result, and are left alone during rounds.
pub(in crate::engine) unsafe fn plan(
    comm: &Communicator,
    operation: &'static Label,
    description: &Description<'_>,
) -> Result<Option<Box<dyn OwnWork>>> {
    let Description { kind, send, recv, .. } = *description;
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
    // SAFETY: the caller has the turn.
    let mut comparison = unsafe { Accelerated::new(comm, accelerator, operation, description) };
    // No blocking call matches it.
    comparison.label[2] ^= 1 << u32::BITS;
    comparison.on_node(|member, label| member.barrier(label))?;

    if !all_can_read_all(comm, description) {
        return Ok(None);
    }
    let combination = Combination::of(comm, description)?;
    let others = Vec::from_iter((0..comm.size_usize()).filter(|rank| *rank != comm.rank_usize()));
    // SAFETY: the ranks have compared their lengths, and each is a partner of all.
    let Some(node) = (unsafe { NodeChannel::open(comm, recv.len, &others) })? else { return Ok(None) };
    Ok(Some(Box::new(Planned { node, input: send.unwrap_or(recv), combination })))
}

struct Planned {
    node: NodeChannel,
    input: Span<u8>,
    /// `None` for a barrier.
    combination: Option<Combination>,
}

impl OwnWork for Planned {
    fn start(&mut self, _: &CallGuard) {
        // SAFETY: the input is initialised, and the plan lends no buffer during a round.
        self.node.channel.fill(self.input.len, 0, unsafe { self.input.bytes() });
        self.node.channel.start([0; 3]);
    }

    fn advance(&mut self, guard: &CallGuard, waits: bool) -> Option<Result<()>> {
        if !self.node.advance(guard, waits) {
            return None;
        }
        let len = self.input.len;
        if let Some(combination) = &mut self.combination {
            // SAFETY: a slot is aligned for the elements, and the plan lends no buffer during a round.
            unsafe { combination.finish(|rank| self.node.channel.arrived(rank, len, 0..len)) };
        }
        Some(Ok(()))
    }
}
