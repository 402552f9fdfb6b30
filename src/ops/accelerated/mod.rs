//! The blocking collectives of an accelerated communicator.
//!
//! An operation checks its arguments, asks [`Accelerated::find`] whether there is shared memory to go through, and then
//! whether the call suits it. Both answers depend only on what all ranks know. [`crate::shared_memory`] does the work
//! within a node, and this module adds the step between the nodes' leaders.

mod call;
mod moving;
mod reducing;
mod setup;

use std::sync::{MutexGuard, PoisonError};

use self::call::Call;
pub(crate) use self::reducing::Reducing;
use crate::comm::acceleration::{Accelerator, Collective};
use crate::comm::{Communicator, Nodes};
use crate::error::Result;
use crate::request::Mode;
use crate::shared_memory::{Disagreement, Label, Member, SharedHost};

/// Between nodes, a step begins only when the one before it has ended. A library overlaps them, so it gets the longer
/// broadcasts and gathers. This also bounds the buffers that a call allocates.
const LONGEST_BETWEEN_NODES: usize = 256 << 10;

/// One collective call on an accelerated communicator.
pub(crate) struct Accelerated<'a> {
    collective: Collective,
    rank: usize,
    size: usize,
    member: MutexGuard<'a, Member<SharedHost>>,
    nodes: Option<&'a Nodes>,
    /// How many steps this node has taken in the call.
    steps: u8,
}

impl<'a> Accelerated<'a> {
    /// `None` if the collective is to be the library's call. The caller has the communicator's turn.
    #[inline(always)]
    pub(crate) fn find<M: Mode>(comm: &'a Communicator, collective: Collective) -> Result<Option<Self>> {
        if !M::MAY_ACCELERATE {
            return Ok(None);
        }
        let Some(acceleration) = &comm.acceleration else { return Ok(None) };
        if !acceleration.wanted.contains(collective) {
            return Ok(None);
        }
        let accelerator = match acceleration.accelerator.get() {
            Some(accelerator) => accelerator,
            None => setup::set_up(comm, acceleration)?,
        };
        let Some(Accelerator { member, nodes, .. }) = accelerator else { return Ok(None) };
        Ok(Some(Self {
            collective,
            rank: comm.rank() as usize,
            size: comm.size() as usize,
            member: member.lock().unwrap_or_else(PoisonError::into_inner),
            nodes: nodes.as_ref(),
            steps: 0,
        }))
    }

    /// Passes on whether the call suits. If not, the node's ranks compare it first: one whose call differs may have
    /// gone the other way, and would wait for ever.
    fn takes(&mut self, call: Call, suits: bool) -> Result<bool> {
        if !suits {
            self.on_node(call, |member, label| member.barrier(label))?;
        }
        Ok(suits)
    }

    /// Takes a step with the other ranks of this node.
    #[inline]
    fn on_node(
        &mut self,
        call: Call,
        step: impl FnOnce(&mut Member<SharedHost>, Label) -> Result<(), Disagreement>,
    ) -> Result<()> {
        let call = call.at_step(self.steps);
        self.steps = self.steps.wrapping_add(1);
        step(&mut self.member, call.label()).map_err(|other| {
            let other_rank = self.nodes.map_or(other.rank, |nodes| nodes.members[nodes.own][other.rank]);
            call.disagreement(self.rank, Call::from_label(other.label), other_rank)
        })
    }
}
