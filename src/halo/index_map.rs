//! One rank's numbering of the indices that it owns and those that it wants.

use std::ops::Range;

use super::{Partition, refused};
use crate::Result;

/// A way for one rank to number indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IndexSpace {
    /// Those that it owns, ascending.
    Local,
    /// Those that it wants from others, by owner and then ascending.
    NonLocal,
    /// The local ones, and then the non-local ones.
    Combined,
}

/// What one rank owns, what it wants, and from whom.
#[derive(Clone, Debug)]
pub struct IndexMap {
    pub(super) partition: Partition,
    pub(super) rank: usize,
    /// The local and the global number of the first index in each range that the rank owns.
    own_starts: Vec<(usize, usize)>,
    targets: Vec<usize>,
    /// Where each target's indices end in the two lists.
    ends: Vec<usize>,
    globals: Vec<usize>,
    pub(super) on_owners: Vec<usize>,
}

impl IndexMap {
    /// `wanted` may be in any order, repeat itself, and hold indices that `rank` owns, which are left out.
    /// An index or a rank that the partition lacks is an error. It does not communicate.
    pub fn new(partition: &Partition, rank: usize, wanted: &[usize]) -> Result<Self> {
        let size = partition.size();
        let parts = partition.num_parts();
        if rank >= parts {
            return Err(refused("index map", format_args!("rank is {rank}, but the partition has {parts} parts")));
        }
        let mut globals = wanted.to_vec();
        globals.sort_unstable();
        globals.dedup();
        if let Some(global) = globals.last().filter(|global| **global >= size) {
            return Err(refused("index map", format_args!("index {global} is wanted, but there are only {size}")));
        }
        let mut remote = Vec::from_iter(partition.locate_ascending(globals).filter(|(owner, ..)| *owner != rank));
        remote.sort_by_key(|(owner, ..)| *owner);
        let runs = remote.chunk_by(|one, next| one.0 == next.0).scan(0, |end, run| {
            *end += run.len();
            Some((run[0].0, *end))
        });
        let (targets, ends) = runs.unzip();
        let (globals, on_owners) = remote.iter().map(|(_, global, local)| (global, local)).unzip();
        let starts = partition.ranges_of(rank).scan(0, |end, range| {
            *end += range.len();
            Some((*end - range.len(), range.start))
        });
        Ok(Self { partition: partition.clone(), rank, own_starts: starts.collect(), targets, ends, globals, on_owners })
    }

    /// How many indices the rank owns.
    pub fn local_size(&self) -> usize {
        self.partition.part_sizes()[self.rank]
    }

    /// How many it wants from others.
    pub fn non_local_size(&self) -> usize {
        self.globals.len()
    }

    /// The ranks that it wants something from, ascending.
    pub fn remote_target_ids(&self) -> &[usize] {
        &self.targets
    }

    /// The indices that it wants from the rank `target`, ascending.
    pub fn remote_global_idxs(&self, target: usize) -> &[usize] {
        &self.globals[self.block(target)]
    }

    /// The same indices, as `target` numbers them.
    pub fn remote_local_idxs(&self, target: usize) -> &[usize] {
        &self.on_owners[self.block(target)]
    }

    fn block(&self, target: usize) -> Range<usize> {
        let start = |position: usize| position.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.targets.binary_search(&target).map_or(0..0, |position| start(position)..self.ends[position])
    }

    /// A global index's number in `space`, if it is there.
    pub fn map_to_local(&self, global: usize, space: IndexSpace) -> Option<usize> {
        let (owner, local) = self.partition.locate(global)?;
        if owner == self.rank {
            return (space != IndexSpace::NonLocal).then_some(local);
        }
        let position = self.block(owner).start + self.remote_global_idxs(owner).binary_search(&global).ok()?;
        match space {
            IndexSpace::Local => None,
            IndexSpace::NonLocal => Some(position),
            IndexSpace::Combined => Some(self.local_size() + position),
        }
    }

    /// The global index that has this number in `space`, if there is one.
    pub fn map_to_global(&self, index: usize, space: IndexSpace) -> Option<usize> {
        match (space, index.checked_sub(self.local_size())) {
            (IndexSpace::NonLocal, _) => self.globals.get(index).copied(),
            (IndexSpace::Combined, Some(position)) => self.globals.get(position).copied(),
            (IndexSpace::Local, Some(_)) => None,
            (_, None) => {
                let (local, global) = self.own_starts[self.own_starts.partition_point(|start| start.0 <= index) - 1];
                Some(global + (index - local))
            }
        }
    }
}
