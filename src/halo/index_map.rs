//! One rank's numbering of the indices that it owns and those that it wants.

use std::ops::Range;

use super::error::refused;
use super::partition::Partition;
use crate::error::Result;

/// A way for one rank to number indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IndexSpace {
    /// The indices that the rank owns, ascending.
    Local,
    /// The indices that the rank wants from others, by owner and then ascending.
    NonLocal,
    /// The local indices, and then the non-local ones.
    Combined,
}

/// Which indices one rank owns, which it wants, and from whom.
///
/// No method is collective or makes an MPI call.
#[derive(Clone, Debug)]
pub struct IndexMap {
    pub(super) partition: Partition,
    pub(super) rank: usize,
    /// Where each range that the rank owns starts.
    own_starts: Vec<RangeStart>,
    /// The owners of the non-local indices, ascending.
    targets: Vec<usize>,
    /// Where each target's indices end in `globals` and `on_owners`.
    ends: Vec<usize>,
    /// The non-local indices, by owner and then ascending.
    globals: Vec<usize>,
    /// The same indices, as their owners number them.
    pub(super) on_owners: Vec<usize>,
}

/// The local and the global number of a range's first index.
#[derive(Clone, Copy, Debug)]
struct RangeStart {
    local: usize,
    global: usize,
}

impl IndexMap {
    /// The map of the rank `rank`, which wants the global indices in `wanted`.
    ///
    /// `wanted` may be in any order and repeat itself. It may also hold indices that `rank` owns, which are left out.
    ///
    /// # Errors
    ///
    /// [`Error::Mpi`](crate::Error::Mpi) of class `Arg` if the partition has no part `rank`, or lacks one of the wanted
    /// indices.
    #[inline]
    pub fn new(partition: &Partition, rank: usize, wanted: &[usize]) -> Result<Self> {
        let size = partition.size();
        let parts = partition.num_parts();
        if rank >= parts {
            return Err(refused("index map", format_args!("rank is {rank}, but the partition has {parts} parts")));
        }
        let mut globals = wanted.to_vec();
        globals.sort_unstable();
        globals.dedup();
        if let Some(global) = globals.last()
            && *global >= size
        {
            return Err(refused("index map", format_args!("index {global} is wanted, but there are only {size}")));
        }

        let mut remote = Vec::from_iter(partition.locate_ascending(globals).filter(|index| index.owner != rank));
        // The sort is stable, so each owner's indices stay ascending.
        remote.sort_by_key(|index| index.owner);
        let mut targets = Vec::new();
        let mut ends = Vec::new();
        let mut end = 0;
        for of_one_owner in remote.chunk_by(|one, next| one.owner == next.owner) {
            end += of_one_owner.len();
            targets.push(of_one_owner[0].owner);
            ends.push(end);
        }
        let globals = remote.iter().map(|index| index.global).collect();
        let on_owners = remote.iter().map(|index| index.local).collect();

        let mut own_starts = Vec::new();
        let mut local = 0;
        for range in partition.ranges_of(rank) {
            own_starts.push(RangeStart { local, global: range.start });
            local += range.len();
        }
        Ok(Self { partition: partition.clone(), rank, own_starts, targets, ends, globals, on_owners })
    }

    /// How many indices the rank owns.
    #[inline]
    pub fn local_size(&self) -> usize {
        self.partition.part_sizes()[self.rank]
    }

    /// How many indices the rank wants from others.
    #[inline]
    pub fn non_local_size(&self) -> usize {
        self.globals.len()
    }

    /// The ranks that own the non-local indices, ascending.
    #[inline]
    pub fn remote_target_ids(&self) -> &[usize] {
        &self.targets
    }

    /// The global indices that the rank wants from the rank `target`, ascending. The slice is empty if there are none.
    #[inline]
    pub fn remote_global_idxs(&self, target: usize) -> &[usize] {
        &self.globals[self.block(target)]
    }

    /// The indices of [`Self::remote_global_idxs`], as `target` numbers them locally.
    #[inline]
    pub fn remote_local_idxs(&self, target: usize) -> &[usize] {
        &self.on_owners[self.block(target)]
    }

    /// Where `target`'s indices lie in `globals` and `on_owners`.
    #[inline]
    fn block(&self, target: usize) -> Range<usize> {
        let Ok(position) = self.targets.binary_search(&target) else { return 0..0 };
        let start = if position == 0 { 0 } else { self.ends[position - 1] };
        start..self.ends[position]
    }

    /// A global index's number in `space`, or `None` if `space` does not hold that index.
    #[inline]
    pub fn map_to_local(&self, global: usize, space: IndexSpace) -> Option<usize> {
        let (owner, local) = self.partition.locate(global)?;
        if owner == self.rank {
            return match space {
                IndexSpace::Local | IndexSpace::Combined => Some(local),
                IndexSpace::NonLocal => None,
            };
        }
        let position = self.block(owner).start + self.remote_global_idxs(owner).binary_search(&global).ok()?;
        match space {
            IndexSpace::Local => None,
            IndexSpace::NonLocal => Some(position),
            IndexSpace::Combined => Some(self.local_size() + position),
        }
    }

    /// The global index that has the number `index` in `space`, or `None` if `space` has too few indices.
    #[inline]
    pub fn map_to_global(&self, index: usize, space: IndexSpace) -> Option<usize> {
        if space == IndexSpace::NonLocal {
            return self.globals.get(index).copied();
        }
        if index < self.local_size() {
            let start = self.own_starts[self.own_starts.partition_point(|start| start.local <= index) - 1];
            return Some(start.global + (index - start.local));
        }
        if space == IndexSpace::Combined { self.globals.get(index - self.local_size()).copied() } else { None }
    }
}
