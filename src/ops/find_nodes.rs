//! Finding out which of a communicator's ranks share a node.

use crate::comm::{Communicator, Nodes};
use crate::error::Result;

impl Communicator {
    /// `node` is this communicator's [`Self::split_shared`]. Collective.
    pub(crate) fn find_nodes(&self, node: &Self) -> Result<Nodes> {
        let color = if node.rank() == 0 { 0 } else { Self::UNDEFINED };
        let leaders = self.split(color, self.rank())?;
        let mut own = [leaders.as_ref().map_or(0, |leaders| leaders.rank() as usize)];
        node.broadcast(&mut own, 0)?;
        let mut node_of = vec![0; self.size() as usize];
        self.allgather(&own, &mut node_of)?;
        Ok(Nodes::new(leaders, node_of, own[0]))
    }
}
