//! The accelerated collectives that move data, and the barrier.

use std::ops::Range;

use super::call::Call;
use super::{Accelerated, LONGEST_BETWEEN_NODES};
use crate::base::blocks::{Blocks, prefix_displs};
use crate::base::copy::{self, Byte};
use crate::comm::Nodes;
use crate::data::{BufferMut, RawBuffer};
use crate::error::Result;
use crate::library;
use crate::ops::collective::allgatherv::Allgatherv;
use crate::ops::collective::broadcast::Broadcast;
use crate::shared_memory::{Buffers, CHUNK, LEADER};

impl Accelerated<'_> {
    pub(crate) fn barrier(mut self) -> Result<()> {
        let call = Call::moving(self.collective, 0);
        self.on_node(call, |member, label| member.barrier(label))?;
        let Some(nodes) = self.nodes else { return Ok(()) };
        if let Some(leaders) = &nodes.leaders {
            leaders.barrier()?;
        }
        self.on_node(call, |member, label| member.broadcast(label, LEADER, &mut []))
    }

    /// Whether a broadcast of this many bytes is accelerated.
    pub(crate) fn takes_broadcast(&mut self, bytes: usize, root: usize) -> Result<bool> {
        self.takes(Call::moving(self.collective, bytes).with_root(root), self.can_move(bytes))
    }

    /// Whether an allgather that fills this many bytes is accelerated.
    pub(crate) fn takes_allgather(&mut self, bytes: usize) -> Result<bool> {
        self.takes(Call::moving(self.collective, bytes), self.can_move(bytes))
    }

    fn can_move(&self, bytes: usize) -> bool {
        self.nodes.is_none() || bytes <= LONGEST_BETWEEN_NODES
    }

    pub(crate) fn broadcast(mut self, data: &mut [Byte], root: usize) -> Result<()> {
        let call = Call::moving(self.collective, data.len()).with_root(root);
        let Some(nodes) = self.nodes else {
            return self.on_node(call, |member, label| member.broadcast(label, root, data));
        };
        let root = nodes.place_of(root);
        if root.node == nodes.own {
            self.on_node(call, |member, label| member.broadcast(label, root.rank_in_node, data))?;
        }
        if let Some(leaders) = &nodes.leaders {
            leaders.run(Broadcast::new(as_buffer(data), root.node as i32))?;
        }
        if root.node != nodes.own {
            self.on_node(call, |member, label| member.broadcast(label, LEADER, data))?;
        }
        Ok(())
    }

    /// `block` tells where in `recv` a rank's block lies. `send` is `None` in place.
    pub(crate) fn allgather(
        mut self,
        send: Option<&[Byte]>,
        recv: &mut [Byte],
        block: &dyn Fn(usize) -> Range<usize>,
    ) -> Result<()> {
        let call = Call::gathering(self.collective, (0..self.size).map(|rank| block(rank).len()));
        match self.nodes {
            None => self.on_node(call, |member, label| member.allgather(label, send, recv, block)),
            Some(nodes) => self.allgather_between(nodes, call, send, recv, block),
        }
    }

    /// Gathers into a buffer in which each node's blocks follow each other, and copies them out of that.
    fn allgather_between(
        &mut self,
        nodes: &Nodes,
        call: Call,
        send: Option<&[Byte]>,
        recv: &mut [Byte],
        block: &dyn Fn(usize) -> Range<usize>,
    ) -> Result<()> {
        let lengths_on = |node: usize| nodes.members[node].iter().map(|rank| block(*rank).len());
        let totals = Vec::from_iter((0..nodes.members.len()).map(|node| lengths_on(node).sum::<usize>()));
        let of_nodes = Blocks { counts: &totals, displs: &prefix_displs(&totals) };
        let lengths = Vec::from_iter(lengths_on(nodes.own));
        let of_members = Blocks { counts: &lengths, displs: &prefix_displs(&lengths) };
        // If the nodes disagree on the counts, MPI may leave a part of it unwritten.
        let mut packed = vec![Byte::new(0); totals.iter().sum()];

        let own = send.unwrap_or_else(|| &recv[block(self.rank)]);
        let of_this_node = &mut packed[of_nodes.range(nodes.own)];
        self.on_node(call, |member, label| {
            member.allgather(label, Some(own), of_this_node, &|rank| of_members.range(rank))
        })?;
        if let Some(leaders) = &nodes.leaders {
            leaders.run(Allgatherv::in_place(as_buffer(&mut packed), of_nodes.counts, of_nodes.displs))?;
        }
        self.on_node(call, |member, label| member.broadcast(label, LEADER, &mut packed))?;

        let mut rest = &packed[..];
        for rank in nodes.members.iter().flatten() {
            let (next, later) = rest.split_at(block(*rank).len());
            copy::cached(next, &mut recv[block(*rank)]);
            rest = later;
        }
        Ok(())
    }

    /// Whether an alltoall in which each rank sends this many bytes is accelerated. Between nodes, its leaders would
    /// have to carry every rank's data.
    pub(crate) fn takes_alltoall(&mut self, bytes: usize) -> Result<bool> {
        let pays = library::accelerated_alltoall_pays(self.size, bytes / self.size);
        self.takes(Call::moving(self.collective, bytes), self.nodes.is_none() && self.size <= CHUNK && pays)
    }

    pub(crate) fn alltoall(mut self, buffers: Buffers<'_>) -> Result<()> {
        let call = Call::moving(self.collective, buffers.input().len());
        self.on_node(call, |member, label| member.alltoall(label, buffers))
    }
}

/// Lends bytes to one blocking MPI call.
fn as_buffer(bytes: &mut [Byte]) -> impl BufferMut<Item = u8> {
    // SAFETY: the buffer holds the borrow for as long as it lives.
    unsafe { RawBuffer::new(bytes.as_mut_ptr().cast(), bytes.len(), bytes) }
}
