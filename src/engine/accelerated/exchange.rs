//! The collectives of one node that are an exchange of blocks. Each asks of its caller what `Accelerated::run` does.

use std::ops::Range;

use super::{Accelerated, Library};
use crate::comm::Communicator;
use crate::engine::description::Description;
use crate::error::{Error, MpiErrorClass, Result};
use crate::request::Kind;
use crate::shared_memory::{Flow, Overflow, Way};

fn in_bytes(description: &Description<'_>, Range { start, end }: Range<usize>) -> Range<usize> {
    start * description.element.size..end * description.element.size
}

impl Accelerated<'_> {
    pub(super) unsafe fn exchange(&mut self, description: &Description<'_>, library: Library<'_>) -> Result<()> {
        if description.kind.is_among_neighbors() {
            self.list_neighbors_blocks(description);
        } else {
            self.list_blocks(description);
        }
        // SAFETY: what the ranks send is initialised, and each step has ended before the next takes the buffers.
        let buffers = || unsafe { (description.send.map(|send| send.bytes()), description.recv.bytes_mut()) };
        let (send, recv) = buffers();
        let class = self.on_node(|member, label| member.begin_exchange(label, description.kind as u8, send, recv))?;
        if let Some(class) = class {
            let attempt = self.on_node(|member, label| member.attempt(label, class, member.exchange.bytes()))?;
            let mut by_the_library = Ok(());
            if attempt.way == Way::Library && self.is_exact(description.kind)? {
                by_the_library = library();
            } else {
                let (send, recv) = buffers();
                self.on_node(|member, label| match attempt.way {
                    Way::Direct => member.exchange_directly(label, send, recv),
                    _ => member.exchange_in_pieces(label, send, recv),
                })?;
            }
            self.on_node(|member, label| member.conclude(label, attempt))?;
            by_the_library?;
        }
        let Some(Overflow { rank, sent, room }) = self.member.exchange.overflow else { return Ok(()) };
        let problem = format_args!("rank {rank} has sent {sent} bytes, but this rank has room for {room}");
        Err(Error::invalid(MpiErrorClass::Truncate, self.operation.name, problem))
    }

    /// Whether every block is as long as its place. The labels have shown that for counts that all ranks know.
    fn is_exact(&mut self, kind: Kind) -> Result<bool> {
        Ok(!kind.has_local_counts() || self.on_node(|member, label| member.exchange_is_exact(label))?)
    }

    fn list_blocks(&mut self, description: &Description<'_>) {
        let Description { kind, count, sent, received, .. } = *description;
        let Self { rank, size, .. } = *self;
        let root = description.peer as usize;
        let exchange = &mut self.member.exchange;
        let is_uneven = kind.has_displacements();
        let only_block = in_bytes(description, 0..count);
        let nth_block = |peer: usize| in_bytes(description, peer * count..(peer + 1) * count);
        let block_for = |peer| if is_uneven { in_bytes(description, sent.range(peer)) } else { nth_block(peer) };
        let block_from = |peer| if is_uneven { in_bytes(description, received.range(peer)) } else { nth_block(peer) };
        // Each rank begins with the next, so that they do not all turn to one at once.
        let peers = (rank + 1..size).chain(0..rank);
        let index_at = |sender: usize| if sender < rank { rank - sender - 1 } else { rank + size - sender - 1 };
        match kind {
            Kind::Broadcast => {
                exchange.reset(Flow::FromRoot(root));
                if rank == root { exchange.send(only_block) } else { exchange.receive(root, 0, only_block) }
            }
            Kind::Gather | Kind::Gatherv => {
                exchange.reset(Flow::ToRoot { root, are_equal: !is_uneven });
                if rank != root {
                    return exchange.send(only_block);
                }
                exchange.copy_own(only_block, block_from(rank).start);
                peers.for_each(|peer| exchange.receive(peer, 0, block_from(peer)));
            }
            Kind::Scatter | Kind::Scatterv => {
                exchange.reset(Flow::FromRoot(root));
                if rank != root {
                    return exchange.receive(root, index_at(root), only_block);
                }
                exchange.copy_own(block_for(rank), 0);
                peers.for_each(|peer| exchange.send(block_for(peer)));
            }
            Kind::Allgather | Kind::Allgatherv => {
                exchange.reset(Flow::Any);
                let place = block_from(rank);
                exchange.copy_own(0..place.len(), place.start);
                exchange.send(if description.send.is_some() { 0..place.len() } else { place });
                peers.for_each(|peer| exchange.receive(peer, 0, block_from(peer)));
            }
            _ => {
                exchange.reset(Flow::Any);
                exchange.copy_own(block_for(rank), block_from(rank).start);
                for peer in peers {
                    exchange.send(block_for(peer));
                    exchange.receive(peer, index_at(peer), block_from(peer));
                }
            }
        }
    }

    fn list_neighbors_blocks(&mut self, description: &Description<'_>) {
        let neighbors = self.comm.neighbors().expect("the operation has checked for them");
        let rank = self.comm.rank();
        let exchange = &mut self.member.exchange;
        let block_for = |place| in_bytes(description, description.block_for(place));
        let is_another_rank = |peer: i32| peer != rank && peer != Communicator::PROC_NULL;
        let all_get_one_block = matches!(description.kind, Kind::NeighborAllgather | Kind::NeighborAllgatherv);
        exchange.reset(Flow::Any);
        if !all_get_one_block {
            for (place, destination) in neighbors.destinations().iter().enumerate() {
                exchange.send(if is_another_rank(*destination) { block_for(place) } else { 0..0 });
            }
        } else if neighbors.destinations().iter().copied().any(is_another_rank) {
            exchange.send(block_for(0));
        }
        for (index, source) in neighbors.sources().iter().enumerate() {
            let place = in_bytes(description, description.block_from(index));
            let at_source = if all_get_one_block { 0 } else { self.places_at_sources[index] as usize };
            if *source == rank {
                exchange.copy_own(block_for(at_source), place.start);
            } else if is_another_rank(*source) {
                exchange.receive(*source as usize, at_source, place);
            }
        }
    }
}
