//! The route through shared memory, for the collectives of an accelerated communicator.
//!
//! Whether a call takes it depends only on what all ranks know. [`crate::shared_memory`] does the work within a node,
//! and this module adds the step between the nodes' leaders, which is a plain collective of theirs.

mod channel;
mod combination;
mod early;
mod exchange;
mod label;
mod moving;
mod nodes;
mod nonblocking;
mod overflow;
mod plans;
mod reducing;
mod setup;
mod words;

use std::cell::RefMut;

pub(crate) use channel::NodeChannel;
pub(super) use nonblocking::nonblocking;
pub(super) use plans::plan;

use super::description::Description;
use super::submit;
use crate::comm::acceleration::{Acceleration, Accelerator};
use crate::comm::{Communicator, Nodes};
use crate::error::Result;
use crate::request::{self, Kind};
use crate::shared_memory::{Disagreement, Label, MOST_BLOCKS, Member, SharedHost};

/// Between nodes, a step begins only when the one before it has ended. A library overlaps them, so it gets the longer
/// broadcasts and gathers. This also bounds the buffers that a call allocates.
const LONGEST_BETWEEN_NODES: usize = 256 << 10;

/// Makes the library's call for the description at hand.
type Library<'a> = &'a dyn Fn() -> Result<()>;

/// The communicator's acceleration, if it covers that kind.
#[inline]
pub(super) fn wanted(comm: &Communicator, kind: Kind) -> Option<&Acceleration> {
    let acceleration = comm.acceleration.as_deref()?;
    acceleration.wanted.contains(label::collective_of(kind)?).then_some(acceleration)
}

/// Carries out a collective that is [wanted]. The caller has the communicator's turn. Collective.
///
/// # Safety
/// The description is for `comm`, and nothing else uses its buffers.
#[inline]
pub(super) unsafe fn run(
    comm: &Communicator,
    acceleration: &Acceleration,
    operation: &'static request::Label,
    description: &Description<'_>,
    library: Library<'_>,
) -> Result<()> {
    let accelerator = match acceleration.accelerator.get() {
        Some(accelerator) => accelerator,
        None => match early::choose(comm, acceleration, description) {
            early::Route::Library => return library(),
            // SAFETY: the caller makes the same promise.
            early::Route::Gathered => return unsafe { early::reduce_gathered(comm, operation, description) },
            early::Route::SharedMemory => setup::set_up(comm, acceleration)?,
        },
    };
    let Some(accelerator) = accelerator.as_ref().filter(|accelerator| can_take(accelerator, comm, description.kind))
    else {
        return library();
    };
    // SAFETY: the caller has the turn.
    let mut accelerated = unsafe { Accelerated::new(comm, accelerator, operation, description) };
    if accelerated.suits(description) {
        // SAFETY: the caller makes the same promise.
        return unsafe { accelerated.run(description, library) };
    }
    // The node's ranks compare the call all the same. One whose call differs may have gone the other way, and would wait
    // for ever.
    accelerated.on_node(|member, label| member.barrier(label))?;
    library()
}

/// Whether any call of that kind goes through shared memory.
#[inline]
fn can_take(accelerator: &Accelerator, comm: &Communicator, kind: Kind) -> bool {
    use Kind::*;
    match kind {
        Allreduce | Reduce | Broadcast | Allgather | Allgatherv | Barrier => true,
        // In the others the leaders would have to carry every rank's data, or there is little to combine on a node.
        _ if accelerator.nodes.is_some() => false,
        _ if kind.is_among_neighbors() => accelerator.places_at_sources.is_some(),
        _ => comm.size_usize() <= MOST_BLOCKS,
    }
}

/// One collective call on an accelerated communicator.
struct Accelerated<'a> {
    operation: &'static request::Label,
    comm: &'a Communicator,
    rank: usize,
    size: usize,
    member: RefMut<'a, Member<SharedHost>>,
    nodes: Option<&'a Nodes>,
    places_at_sources: &'a [u64],
    /// That of this node's next step.
    label: Label,
}

impl<'a> Accelerated<'a> {
    /// # Safety
    /// This thread has the communicator's turn for as long as the result lives.
    #[inline]
    unsafe fn new(
        comm: &'a Communicator,
        accelerator: &'a Accelerator,
        operation: &'static request::Label,
        description: &Description<'_>,
    ) -> Self {
        Self {
            operation,
            comm,
            rank: comm.rank_usize(),
            size: comm.size_usize(),
            // SAFETY: the caller has the turn.
            member: unsafe { accelerator.member.borrow() },
            nodes: accelerator.nodes.as_ref(),
            places_at_sources: accelerator.places_at_sources.as_deref().unwrap_or_default(),
            label: label::of(description),
        }
    }

    #[inline]
    fn suits(&self, description: &Description<'_>) -> bool {
        let Description { kind, count, element, op, .. } = *description;
        let bytes = count * element.size;
        let Some(nodes) = self.nodes else { return true };
        match kind {
            Kind::Broadcast => bytes <= LONGEST_BETWEEN_NODES,
            Kind::Allgather => bytes * self.size <= LONGEST_BETWEEN_NODES,
            Kind::Allgatherv => description.received.lengths().sum::<usize>() * element.size <= LONGEST_BETWEEN_NODES,
            // Each node's values are combined first, which may change their order.
            Kind::Allreduce | Kind::Reduce => {
                reducing::fits_a_chunk(element) && (nodes.are_consecutive || op.commutes())
            }
            _ => true,
        }
    }

    /// # Safety
    /// The description is the one that this was made for, and nothing else uses its buffers.
    #[inline]
    unsafe fn run(&mut self, description: &Description<'_>, library: Library<'_>) -> Result<()> {
        // The label has the bytes of a call that only moves them.
        let is_short_or_spread = self.label[1] <= self.member.longest_short() as u64 || self.nodes.is_some();
        // SAFETY: the caller makes the same promise.
        unsafe {
            match description.kind {
                Kind::Barrier => self.barrier(description),
                Kind::Allreduce => self.allreduce(description),
                Kind::Reduce => self.reduce(description),
                Kind::Scan | Kind::Exscan => self.scan(description),
                Kind::ReduceScatter | Kind::ReduceScatterBlock => self.reduce_scatter(description),
                Kind::Broadcast if is_short_or_spread => self.broadcast(description),
                Kind::Allgather | Kind::Allgatherv if is_short_or_spread => self.allgather(description),
                Kind::Alltoall if is_short_or_spread => self.alltoall(description),
                Kind::Alltoall => self.long_alltoall(description, library),
                _ => self.exchange(description, library),
            }
        }
    }

    /// Takes a step with the other ranks of this node.
    #[inline]
    fn on_node<R>(
        &mut self,
        step: impl FnOnce(&mut Member<SharedHost>, Label) -> Result<R, Disagreement>,
    ) -> Result<R> {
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
