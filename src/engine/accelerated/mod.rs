//! The route through shared memory, for the blocking collectives of an accelerated communicator.
//!
//! Whether a call takes it depends only on what all ranks know. [`crate::shared_memory`] does the work within a node,
//! and this module adds the step between the nodes' leaders, which is a plain collective of theirs.

mod label;
mod moving;
mod nodes;
mod reducing;
mod setup;
mod words;

use std::sync::{MutexGuard, PoisonError};

use super::description::Description;
use super::submit;
use crate::comm::acceleration::Accelerator;
use crate::comm::{Communicator, Nodes};
use crate::error::Result;
use crate::library;
use crate::request::{self, Kind};
use crate::shared_memory::{CHUNK, Disagreement, Label, Member, SharedHost};

/// Between nodes, a step begins only when the one before it has ended. A library overlaps them, so it gets the longer
/// broadcasts and gathers. This also bounds the buffers that a call allocates.
const LONGEST_BETWEEN_NODES: usize = 256 << 10;

/// One collective call on an accelerated communicator.
pub(super) struct Accelerated<'a> {
    operation: &'static request::Label,
    rank: usize,
    size: usize,
    member: MutexGuard<'a, Member<SharedHost>>,
    nodes: Option<&'a Nodes>,
    /// That of this node's next step.
    label: Label,
}

impl<'a> Accelerated<'a> {
    /// `None` if the collective is to be the library's call. The caller has the communicator's turn. Collective.
    #[inline]
    pub(super) fn find(
        comm: &'a Communicator,
        operation: &'static request::Label,
        description: &Description<'_>,
    ) -> Result<Option<Self>> {
        let Some(acceleration) = &comm.acceleration else { return Ok(None) };
        let is_wanted = |(kind, collective)| kind == description.kind && acceleration.wanted.contains(collective);
        if !label::COLLECTIVES.into_iter().any(is_wanted) {
            return Ok(None);
        }
        let accelerator = match acceleration.accelerator.get() {
            Some(accelerator) => accelerator,
            None => setup::set_up(comm, acceleration)?,
        };
        let Some(Accelerator { member, nodes, .. }) = accelerator else { return Ok(None) };
        let mut accelerated = Self {
            operation,
            rank: comm.rank_usize(),
            size: comm.size_usize(),
            member: member.lock().unwrap_or_else(PoisonError::into_inner),
            nodes: nodes.as_ref(),
            label: label::of(description),
        };
        if accelerated.suits(description) {
            return Ok(Some(accelerated));
        }
        // The node's ranks compare the call all the same. One whose call differs may have gone the other way, and would
        // wait for ever.
        accelerated.on_node(|member, label| member.barrier(label))?;
        Ok(None)
    }

    #[inline]
    fn suits(&self, description: &Description<'_>) -> bool {
        let Description { kind, count, element, op, .. } = *description;
        let bytes = count * element.size;
        let Some(nodes) = self.nodes else {
            return kind != Kind::Alltoall
                || (self.size <= CHUNK && library::accelerated_alltoall_pays(self.size, bytes));
        };
        match kind {
            Kind::Broadcast => bytes <= LONGEST_BETWEEN_NODES,
            Kind::Allgather => bytes * self.size <= LONGEST_BETWEEN_NODES,
            Kind::Allgatherv => description.received.lengths().sum::<usize>() * element.size <= LONGEST_BETWEEN_NODES,
            // Each node's values are combined first, which may change their order.
            Kind::Allreduce | Kind::Reduce => {
                reducing::fits_a_chunk(element) && (nodes.are_consecutive || op.commutes())
            }
            // The leaders of an alltoall would have to carry every rank's data.
            _ => kind == Kind::Barrier,
        }
    }

    /// # Safety
    /// The description is the one that this was found for, and nothing else uses its buffers.
    #[inline]
    pub(super) unsafe fn run(mut self, description: &Description<'_>) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe {
            match description.kind {
                Kind::Allreduce => self.allreduce(description),
                Kind::Reduce => self.reduce(description),
                Kind::Broadcast => self.broadcast(description),
                Kind::Allgather | Kind::Allgatherv => self.allgather(description),
                Kind::Alltoall => self.alltoall(description),
                _ => self.barrier(description),
            }
        }
    }

    /// Takes a step with the other ranks of this node.
    #[inline]
    fn on_node(&mut self, step: impl FnOnce(&mut Member<SharedHost>, Label) -> Result<(), Disagreement>) -> Result<()> {
        let own = self.label;
        self.label[0] = own[0].wrapping_add(label::STEP);
        step(&mut self.member, own).map_err(|other| {
            let other_rank = self.nodes.map_or(other.rank, |nodes| nodes.members[nodes.own][other.rank]);
            label::disagreement(self.rank, own, other_rank, other.label)
        })
    }

    /// Takes the step between the nodes, if this rank is a leader.
    ///
    /// # Safety
    /// The description is for the leaders, and nothing else uses its buffers.
    unsafe fn between(&self, nodes: &Nodes, description: Description<'_>) -> Result<()> {
        if let Some(leaders) = &nodes.leaders {
            // SAFETY: the caller makes the same promise.
            unsafe { submit::run(leaders, self.operation, Ok(&description)) }?;
        }
        Ok(())
    }
}
