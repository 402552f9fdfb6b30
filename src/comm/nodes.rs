//! Which of a communicator's ranks share a node.

use super::communicator::Communicator;

/// A node's leader is its lowest rank. The nodes are numbered in the order of their leaders.
#[derive(Debug)]
pub(crate) struct Nodes {
    /// On a leader, the communicator of all the leaders.
    pub(crate) leaders: Option<Communicator>,
    /// The ranks on each node, in ascending order.
    pub(crate) members: Vec<Vec<usize>>,
    /// The node of each rank.
    node_of: Vec<usize>,
    /// Whether each node's ranks follow each other, so that the order of the nodes is that of the ranks.
    pub(crate) are_consecutive: bool,
    /// This rank's node.
    pub(crate) own: usize,
}

/// Where a rank is.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) node: usize,
    pub(crate) rank_in_node: usize,
}

impl Nodes {
    pub(crate) fn new(leaders: Option<Communicator>, node_of: Vec<usize>, own: usize) -> Self {
        let mut members = vec![Vec::new(); node_of.iter().max().map_or(0, |last| last + 1)];
        for (rank, node) in node_of.iter().enumerate() {
            members[*node].push(rank);
        }
        Self { leaders, members, are_consecutive: node_of.is_sorted(), node_of, own }
    }

    pub(crate) fn place_of(&self, rank: usize) -> Place {
        let node = self.node_of[rank];
        Place { node, rank_in_node: self.members[node].partition_point(|member| *member < rank) }
    }
}
