//! Who owns which index.

use std::ops::Range;
use std::sync::Arc;

use super::error::refused;
use crate::base::blocks::{per_rank_counts, prefix_displs};
use crate::base::digest;
use crate::comm::Communicator;
use crate::error::Result;

/// A part is a rank, and no machine has this many. A partition at the limit takes 1 GiB.
const MAX_PARTS: usize = 1 << 25;

/// Cuts the indices `0..size` into consecutive ranges, and gives each range to a part, which is a rank.
///
/// A part may own many ranges or none, and numbers its own indices in ascending order. A partition's memory grows with
/// the number of ranges and parts, not of indices, and clones share that memory.
///
/// Only [`Self::from_local_size`] is collective. No other method makes an MPI call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition(Arc<Ranges>);

#[derive(Debug, PartialEq, Eq)]
struct Ranges {
    bounds: Vec<usize>,
    owners: Vec<usize>,
    /// The owner's number for each range's first index.
    local_starts: Vec<usize>,
    part_sizes: Vec<usize>,
}

/// An index, with its owner.
pub(super) struct OwnedIndex {
    pub(super) owner: usize,
    pub(super) global: usize,
    /// The owner's number for the index.
    pub(super) local: usize,
}

impl Partition {
    /// Cuts `size` indices into one range for each part. The first `size % parts` parts get one index more than the
    /// rest.
    ///
    /// # Panics
    ///
    /// If there are indices but no parts, or more than 2^25 parts.
    #[track_caller]
    #[inline]
    pub fn uniform(parts: usize, size: usize) -> Self {
        assert!(parts > 0 || size == 0, "{size} indices cannot be cut into {parts} parts");
        assert!(
            parts <= MAX_PARTS,
            "{size} indices cannot be cut into {parts} parts: the limit is {MAX_PARTS}, and `parts` comes first"
        );
        Self::from_sizes(per_rank_counts(size, parts))
    }

    /// The partition in which index `i` belongs to the part `owners[i]`.
    ///
    /// # Errors
    ///
    /// [`Error::Mpi`](crate::Error::Mpi) of class `Arg` if an owner is not less than `parts`, or there are more than
    /// 2^25 parts.
    #[inline]
    pub fn from_mapping(owners: &[usize], parts: usize) -> Result<Self> {
        let (sizes, owners): (Vec<_>, Vec<_>) = owners.chunk_by(usize::eq).map(|run| (run.len(), run[0])).unzip();
        Self::from_ranges(&bounds_of(sizes), &owners, parts)
    }

    /// The partition in which part `p` owns `bounds[p]..bounds[p + 1]`.
    ///
    /// # Errors
    ///
    /// [`Error::Mpi`](crate::Error::Mpi) of class `Arg` if the bounds do not start with 0, if they ever fall, or if
    /// there are more than 2^25 parts.
    #[inline]
    pub fn from_bounds(bounds: &[usize]) -> Result<Self> {
        let parts = bounds.len().saturating_sub(1);
        Self::from_ranges(bounds, &Vec::from_iter(0..parts), parts)
    }

    /// The partition in which the range `bounds[r]..bounds[r + 1]` belongs to the part `owners[r]`.
    ///
    /// # Errors
    ///
    /// Those of [`Self::from_bounds`], and the same error if there is not one owner for each range, or an owner is not
    /// less than `parts`.
    #[inline]
    pub fn from_ranges(bounds: &[usize], owners: &[usize], parts: usize) -> Result<Self> {
        let problem = if parts > MAX_PARTS {
            format!("there are {parts} parts, but the limit is {} for MPI, and {MAX_PARTS} for a partition", i32::MAX)
        } else if bounds.first() != Some(&0) {
            "the bounds must start with 0".into()
        } else if bounds.len() != owners.len() + 1 {
            format!("there are {} owners for {} ranges", owners.len(), bounds.len() - 1)
        } else if let Some(pair) = bounds.windows(2).find(|pair| pair[0] > pair[1]) {
            format!("the bounds fall from {} to {}", pair[0], pair[1])
        } else if let Some(range) = owners.iter().position(|owner| *owner >= parts) {
            format!("index {} belongs to part {}, but there are {parts} parts", bounds[range], owners[range])
        } else {
            return Ok(Self::new(bounds.into(), owners.into(), parts));
        };
        Err(refused("partition", problem))
    }

    /// The partition with one range for each rank, in rank order, of the size that the rank gives. Collective: the
    /// sizes are gathered with `MPI_Allgather`.
    ///
    /// # Errors
    ///
    /// [`Error::Mpi`](crate::Error::Mpi) of class `Arg` on every rank if the sum of the sizes overflows, and the [usual
    /// errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn from_local_size(comm: &Communicator, local_size: usize) -> Result<Self> {
        let mut sizes = vec![0; comm.size() as usize];
        comm.allgather(&[local_size], &mut sizes)?;
        let total = sizes.iter().try_fold(0_usize, |total, size| total.checked_add(*size));
        if total.is_none() {
            return Err(refused("partition", "the sum of the sizes overflows"));
        }
        Ok(Self::from_sizes(sizes))
    }

    #[inline]
    fn from_sizes(sizes: Vec<usize>) -> Self {
        let parts = sizes.len();
        Self::new(bounds_of(sizes), Vec::from_iter(0..parts), parts)
    }

    #[inline]
    fn new(bounds: Vec<usize>, owners: Vec<usize>, parts: usize) -> Self {
        let mut part_sizes = vec![0; parts];
        let mut local_starts = Vec::with_capacity(owners.len());
        for (pair, owner) in bounds.windows(2).zip(&owners) {
            local_starts.push(part_sizes[*owner]);
            part_sizes[*owner] += pair[1] - pair[0];
        }
        Self(Arc::new(Ranges { bounds, owners, local_starts, part_sizes }))
    }

    /// The number of indices.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.bounds[self.0.owners.len()]
    }

    /// The number of parts, including those that own nothing.
    #[inline]
    pub fn num_parts(&self) -> usize {
        self.0.part_sizes.len()
    }

    /// Where each range starts, and then where the last one ends.
    #[inline]
    pub fn range_bounds(&self) -> &[usize] {
        &self.0.bounds
    }

    /// The owner of each range.
    #[inline]
    pub fn part_ids(&self) -> &[usize] {
        &self.0.owners
    }

    /// How many indices each part owns.
    #[inline]
    pub fn part_sizes(&self) -> &[usize] {
        &self.0.part_sizes
    }

    /// The part that owns a global index, and that part's number for the index. `None` if the index is not less than
    /// [`Self::size`].
    #[inline]
    pub fn locate(&self, index: usize) -> Option<(usize, usize)> {
        let range = self.0.bounds.partition_point(|bound| *bound <= index) - 1;
        Some((*self.0.owners.get(range)?, self.0.local_starts[range] + (index - self.0.bounds[range])))
    }

    /// [Locates](Self::locate) many indices in one pass. They must be ascending, and less than the size.
    #[inline]
    pub(super) fn locate_ascending(&self, indices: Vec<usize>) -> impl Iterator<Item = OwnedIndex> {
        let Ranges { bounds, owners, local_starts, .. } = &*self.0;
        let mut range = 0;
        indices.into_iter().map(move |index| {
            range += bounds[range + 1..].iter().take_while(|bound| **bound <= index).count();
            OwnedIndex { owner: owners[range], global: index, local: local_starts[range] + (index - bounds[range]) }
        })
    }

    /// The ranges that a part owns, ascending, without the empty ones.
    #[inline]
    pub fn ranges_of(&self, part: usize) -> impl Iterator<Item = Range<usize>> {
        self.ranges().filter(move |(owner, _)| *owner == part).map(|(_, range)| range)
    }

    /// Each range that is not empty, after its owner.
    #[inline]
    fn ranges(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let ranges = self.0.bounds.windows(2).map(|pair| pair[0]..pair[1]);
        self.0.owners.iter().copied().zip(ranges).filter(|(_, range)| !range.is_empty())
    }

    /// A hash that is the same for two partitions that give each index the same owner, however they are cut into
    /// ranges.
    #[inline]
    pub(super) fn digest(&self) -> u64 {
        let mut last_owner = None;
        let changes = self.ranges().filter(|(owner, _)| last_owner.replace(*owner) != Some(*owner));
        digest::of_numbers(changes.flat_map(|(owner, range)| [owner, range.start]).chain([self.size()]))
    }
}

#[inline]
fn bounds_of(mut sizes: Vec<usize>) -> Vec<usize> {
    sizes.push(0);
    prefix_displs(&sizes)
}
