//! Which ranks share a node, and how nodes pass blocks to each other.

use std::ops::Range;

use bytemuck::Pod;

use crate::base::blocks::Blocks;
use crate::comm::Communicator;
use crate::error::Result;
use crate::ops::Allgatherv;

/// What a node's leader knows in a run on several nodes.
#[derive(Debug)]
pub(super) struct Leaders {
    /// The leaders of all nodes. A node is numbered by its leader's rank here.
    comm: Communicator,
    /// The backend's ranks on each leader's node.
    members: Vec<Vec<usize>>,
}

impl Leaders {
    /// Collective over `all`. A rank that is not a leader gets `None`.
    pub(super) fn find(all: &Communicator, node: &Communicator) -> Result<Option<Self>> {
        let color = if node.rank() == 0 { 0 } else { Communicator::UNDEFINED };
        let leaders = all.split(color, all.rank())?;
        let mut own_node = [0];
        if let Some(leaders) = &leaders {
            own_node = [leaders.rank()];
        }
        node.broadcast(&mut own_node, 0)?;
        let mut node_of = vec![0; all.size() as usize];
        all.allgather(&own_node, &mut node_of)?;

        let Some(comm) = leaders else { return Ok(None) };
        let mut members = vec![Vec::new(); comm.size() as usize];
        for (rank, node) in node_of.into_iter().enumerate() {
            members[node as usize].push(rank);
        }
        Ok(Some(Self { comm, members }))
    }

    /// Fills in other nodes' blocks, given that this node's are in `data`. All leaders give the same checked blocks.
    ///
    /// It takes one call if each node's blocks touch each other, and else one for each run of a node's blocks.
    pub(super) fn exchange<T: Pod>(&self, data: &mut [T], blocks: Blocks<'_, usize>) -> Result<()> {
        let runs_by_node =
            Vec::from_iter(self.members.iter().map(|ranks| runs(ranks.iter().map(|&rank| blocks.range(rank)))));
        let rounds = runs_by_node.iter().map(Vec::len).max().unwrap_or(0);
        for round in 0..rounds {
            // A node that has no run left sends nothing.
            let runs = runs_by_node.iter().map(|runs| runs.get(round).cloned().unwrap_or(0..0));
            let (counts, displs): (Vec<usize>, Vec<usize>) = runs.map(|run| (run.len(), run.start)).unzip();
            self.comm.run(Allgatherv::in_place(&mut *data, &counts, &displs))?;
        }
        Ok(())
    }
}

/// Sorts the blocks, and joins those that touch into runs.
fn runs(blocks: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut runs = Vec::from_iter(blocks.filter(|block| !block.is_empty()));
    runs.sort_unstable_by_key(|block| block.start);
    runs.dedup_by(|block, run| {
        let touches = run.end == block.start;
        if touches {
            run.end = block.end;
        }
        touches
    });
    runs
}
