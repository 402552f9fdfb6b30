//! Finding out which of a communicator's ranks share a node.

use super::words;
use crate::comm::{Communicator, Nodes};
use crate::error::Result;

impl Communicator {
    /// `node` is this communicator's [`Self::split_shared`]. Collective.
    pub(crate) fn find_nodes(&self, node: &Self) -> Result<Nodes> {
        let color = if node.rank() == 0 { 0 } else { Self::UNDEFINED };
        let leaders = self.split(color, self.rank())?;
        let mut own = [leaders.as_ref().map_or(0, |leaders| leaders.rank() as u64)];
        words::broadcast(node, &mut own)?;
        let node_of = words::allgather(self, own[0])?.into_iter().map(|node| node as usize).collect();
        Ok(Nodes::new(leaders, node_of, own[0] as usize))
    }
}
