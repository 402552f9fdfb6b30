//! Which ranks share a node, and how nodes pass blocks to each other.

use std::ops::Range;

use bytemuck::Pod;

use crate::blocks::Blocks;
use crate::ops::Allgatherv;
use crate::{Communicator, Result};

/// What a leader knows in a run on several nodes.
#[derive(Debug)]
pub(super) struct Leaders {
    comm: Communicator,
    /// The backend's ranks on each leader's node.
    members: Vec<Vec<usize>>,
}

impl Leaders {
    /// Collective over `all`. Followers get `None`.
    pub(super) fn find(all: &Communicator, node: &Communicator) -> Result<Option<Self>> {
        let comm = all.split(if node.rank() == 0 { 0 } else { Communicator::UNDEFINED }, all.rank())?;
        let mut own_node = [comm.as_ref().map_or(0, Communicator::rank)];
        node.broadcast(&mut own_node, 0)?;
        let mut node_of = vec![0; all.size() as usize];
        all.allgather(&own_node, &mut node_of)?;
        Ok(comm.map(|comm| {
            let mut members = vec![Vec::new(); comm.size() as usize];
            node_of.iter().enumerate().for_each(|(rank, node)| members[*node as usize].push(rank));
            Self { comm, members }
        }))
    }

    /// Fills in other nodes' blocks, given that this node's are in `data`. All leaders give the same checked blocks.
    ///
    /// It takes one call if each node's blocks touch each other, and else one for each run of a node's blocks.
    pub(super) fn exchange<T: Pod>(&self, data: &mut [T], blocks: Blocks<'_, usize>) -> Result<()> {
        let runs = Vec::from_iter(self.members.iter().map(|ranks| runs(ranks.iter().map(|&rank| blocks.range(rank)))));
        for turn in 0..runs.iter().map(Vec::len).max().unwrap_or(0) {
            let of_each_node = runs.iter().map(|runs| runs.get(turn).map_or((0, 0), |run| (run.len(), run.start)));
            let (counts, displs): (Vec<usize>, Vec<usize>) = of_each_node.unzip();
            self.comm.run(Allgatherv::in_place(&mut *data, &counts, &displs))?;
        }
        Ok(())
    }
}

/// Joins the blocks that touch.
fn runs(blocks: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut runs = Vec::from_iter(blocks.filter(|block| !block.is_empty()));
    runs.sort_unstable_by_key(|block| block.start);
    runs.dedup_by(|block, run| (run.end == block.start).then(|| run.end = block.end).is_some());
    runs
}
