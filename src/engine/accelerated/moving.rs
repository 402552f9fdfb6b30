//! The accelerated collectives that move data, and the barrier. Each asks of its caller what `Accelerated::run` does.

use std::ops::Range;

use super::{Accelerated, Library};
use crate::base::blocks::{Blocks, prefix_displs};
use crate::base::copy::{self, Byte};
use crate::comm::Nodes;
use crate::data::{Element, Temporary};
use crate::engine::description::Description;
use crate::error::Result;
use crate::request::Kind;
use crate::shared_memory::{Buffers, LEADER};

impl Accelerated<'_> {
    pub(super) unsafe fn barrier(&mut self, description: &Description<'_>) -> Result<()> {
        self.on_node(|member, label| member.barrier(label))?;
        let Some(nodes) = self.nodes else { return Ok(()) };
        // SAFETY: it has no buffers.
        unsafe { self.between(nodes, *description) }?;
        self.on_node(|member, label| member.broadcast(label, LEADER, &mut []))
    }

    pub(super) unsafe fn broadcast(&mut self, description: &Description<'_>) -> Result<()> {
        let Description { recv: data, peer: root, .. } = *description;
        // SAFETY: the root's buffer is initialised, and each step has ended before the next uses the buffer.
        unsafe {
            let Some(nodes) = self.nodes else {
                return self.on_node(|member, label| member.broadcast(label, root as usize, data.bytes_mut()));
            };
            let root = nodes.place_of(root as usize);
            if root.node == nodes.own {
                self.on_node(|member, label| member.broadcast(label, root.rank_in_node, data.bytes_mut()))?;
            }
            self.between(nodes, Description::new(Kind::Broadcast, None, data, data.len)?.with_root(root.node as i32))?;
            if root.node != nodes.own {
                self.on_node(|member, label| member.broadcast(label, LEADER, data.bytes_mut()))?;
            }
        }
        Ok(())
    }

    pub(super) unsafe fn allgather(&mut self, description: &Description<'_>) -> Result<()> {
        let size = description.element.size;
        let bytes = description.count * size;
        let block = |rank: usize| match description.kind {
            Kind::Allgather => rank * bytes..(rank + 1) * bytes,
            _ => {
                let Range { start, end } = description.received.range(rank);
                start * size..end * size
            }
        };
        // SAFETY: what the ranks send is initialised.
        let (send, recv) = unsafe { (description.send.map(|send| send.bytes()), description.recv.bytes_mut()) };
        match self.nodes {
            None => self.on_node(|member, label| member.allgather(label, send, recv, &block)),
            Some(nodes) => self.allgather_between(nodes, send, recv, &block),
        }
    }

    /// Gathers into a buffer in which each node's blocks follow each other, and copies them out of that.
    fn allgather_between(
        &mut self,
        nodes: &Nodes,
        send: Option<&[Byte]>,
        recv: &mut [Byte],
        block: &dyn Fn(usize) -> Range<usize>,
    ) -> Result<()> {
        let lengths_on = |node: usize| nodes.members[node].iter().map(|rank| block(*rank).len());
        let totals = Vec::from_iter((0..nodes.members.len()).map(|node| lengths_on(node).sum::<usize>()));
        let of_nodes = Blocks { counts: &totals, displs: &prefix_displs(&totals) };
        let lengths = Vec::from_iter(lengths_on(nodes.own));
        let of_members = Blocks { counts: &lengths, displs: &prefix_displs(&lengths) };
        let packed = Temporary::zeroed(Element::of::<u8>(), totals.iter().sum());

        let own = send.unwrap_or_else(|| &recv[block(self.rank)]);
        // SAFETY: the buffer is ours, and each step has ended before the next uses it.
        let mut rest = unsafe {
            let of_this_node = packed.span.part(of_nodes.range(nodes.own)).bytes_mut();
            self.on_node(|member, label| {
                member.allgather(label, Some(own), of_this_node, &|rank| of_members.range(rank))
            })?;
            self.between(nodes, Description::new(Kind::Allgatherv, None, packed.span, 0)?.with_received(of_nodes))?;
            self.on_node(|member, label| member.broadcast(label, LEADER, packed.span.bytes_mut()))?;
            packed.span.bytes()
        };
        for rank in nodes.members.iter().flatten() {
            let (next, later) = rest.split_at(block(*rank).len());
            copy::cached(next, &mut recv[block(*rank)]);
            rest = later;
        }
        Ok(())
    }

    pub(super) unsafe fn alltoall(&mut self, description: &Description<'_>) -> Result<()> {
        // SAFETY: what the ranks send is initialised.
        let buffers = unsafe { Buffers::new(description.send.map(|send| send.bytes()), description.recv.bytes_mut()) };
        self.on_node(|member, label| member.alltoall(label, buffers))
    }

    /// In place, a block must leave before the one that replaces it comes, which an exchange does not ensure.
    pub(super) unsafe fn long_alltoall(&mut self, description: &Description<'_>, library: Library<'_>) -> Result<()> {
        if description.send.is_none() {
            // Ranks that differ in this then disagree.
            self.label[2] += 1;
            // SAFETY: the caller makes the same promise.
            return unsafe { self.alltoall(description) };
        }
        // SAFETY: likewise.
        unsafe { self.exchange(description, library) }
    }
}
