//! How nodes pass the blocks of a shared region to each other.

use std::ops::Range;

use crate::base::blocks::Blocks;
use crate::base::plain::Plain;
use crate::comm::Nodes;
use crate::error::Result;
use crate::ops::Allgatherv;

/// On a leader, fills in other nodes' blocks, given that this node's are in `data`. All leaders give the same checked
/// blocks.
///
/// It takes one call if each node's blocks touch each other, and else one for each run of a node's blocks.
pub(super) fn exchange<T: Plain>(nodes: &Nodes, data: &mut [T], blocks: Blocks<'_, usize>) -> Result<()> {
    let Some(leaders) = &nodes.leaders else { return Ok(()) };
    let runs_by_node =
        Vec::from_iter(nodes.members.iter().map(|ranks| runs(ranks.iter().map(|&rank| blocks.range(rank)))));
    let rounds = runs_by_node.iter().map(Vec::len).max().unwrap_or(0);
    for round in 0..rounds {
        // A node that has no run left sends nothing.
        let runs = runs_by_node.iter().map(|runs| runs.get(round).cloned().unwrap_or(0..0));
        let (counts, displs): (Vec<usize>, Vec<usize>) = runs.map(|run| (run.len(), run.start)).unzip();
        leaders.run(Allgatherv::in_place(&mut *data, &counts, &displs))?;
    }
    Ok(())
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
