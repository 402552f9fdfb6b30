//! The counts and displacements of a v-collective, and their checks. The backends share them with the safe layer.

use std::fmt;
use std::ops::Range;

use super::scratch::Scratch;

mod sealed {
    pub trait Sealed: bytemuck::Pod + Default {
        /// A negative value becomes one that no slice is as long as.
        fn widen(self) -> usize;
        fn exact(self) -> i128;
        fn as_ints(values: &[Self]) -> Option<&[i32]>;
    }
}

/// The type of a v-collective's counts and displacements: `i32` as in C, or `usize` for no limit on either.
pub trait Index: sealed::Sealed {}

impl Index for i32 {}
impl sealed::Sealed for i32 {
    #[inline(always)]
    fn widen(self) -> usize {
        self as usize
    }

    fn exact(self) -> i128 {
        self.into()
    }

    #[inline(always)]
    fn as_ints(values: &[Self]) -> Option<&[i32]> {
        Some(values)
    }
}

impl Index for usize {}
impl sealed::Sealed for usize {
    #[inline(always)]
    fn widen(self) -> usize {
        self
    }

    fn exact(self) -> i128 {
        self as i128
    }

    #[inline(always)]
    fn as_ints(_: &[Self]) -> Option<&[i32]> {
        None
    }
}

/// One block of a buffer for each rank.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocks<'a, I> {
    pub(crate) counts: &'a [I],
    pub(crate) displs: &'a [I],
}

/// What is wrong with some [`Blocks`].
#[derive(Debug)]
pub(crate) enum BlocksError {
    Counts { ranks: usize, actual: usize },
    Displacements { ranks: usize, actual: usize },
    Negative { rank: usize, count: i128, displacement: i128 },
    Outside { rank: usize, end: i128, len: usize },
    Overlap { earlier: usize, end: usize, later: usize, start: usize },
}

impl fmt::Display for BlocksError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Counts { ranks, actual } => write!(f, "there are {actual} counts for {ranks} ranks"),
            Self::Displacements { ranks, actual } => write!(f, "there are {actual} displacements for {ranks} ranks"),
            Self::Negative { rank, count, displacement } => {
                write!(f, "rank {rank} has count {count} and displacement {displacement}, and neither may be negative")
            }
            Self::Outside { rank, end, len } => {
                write!(f, "rank {rank}'s block ends at {end}, but the buffer has {len} elements")
            }
            Self::Overlap { earlier, end, later, start } => {
                write!(f, "rank {later}'s block starts at {start}, before rank {earlier}'s ends at {end}")
            }
        }
    }
}

impl<I: Index> Blocks<'_, I> {
    /// For an argument that MPI does not use on this rank.
    pub(crate) const NONE: Self = Self { counts: &[], displs: &[] };

    /// Whether the blocks pass [`Self::check_disjoint`] in the usual way: one after another, with the first at 0.
    #[inline(always)]
    pub(crate) fn is_ascending(self, ranks: usize, len: usize) -> bool {
        if self.counts.len() != ranks || self.displs.len() != ranks || ranks == 0 || self.displs[0].widen() != 0 {
            return false;
        }
        let mut end = self.counts[0].widen();
        for rank in 1..ranks {
            let start = self.displs[rank];
            if start.widen() < end {
                return false;
            }
            end = start.widen().wrapping_add(self.counts[rank].widen());
            if end < start.widen() {
                return false;
            }
        }
        end <= len
    }

    /// Checks that there is a block for each rank, inside `len` elements, and that no two overlap.
    /// An empty block's displacement is never used, so it may be anything.
    pub(crate) fn check_disjoint(self, ranks: usize, len: usize) -> Result<(), BlocksError> {
        self.check_inside(ranks, len)?;
        let mut order = Scratch::collect(0..ranks);
        order.sort_unstable_by_key(|&rank| self.range(rank).start);
        let mut last_filled = None;
        for &later in order.iter() {
            if self.range(later).is_empty() {
                continue;
            }
            if let Some(earlier) = last_filled {
                let end = self.range(earlier).end;
                let start = self.range(later).start;
                if start < end {
                    return Err(BlocksError::Overlap { earlier, end, later, start });
                }
            }
            last_filled = Some(later);
        }
        Ok(())
    }

    /// Like [`Self::check_disjoint`], for blocks that are only read and so may overlap.
    pub(crate) fn check_inside(self, ranks: usize, len: usize) -> Result<(), BlocksError> {
        if self.counts.len() != ranks {
            return Err(BlocksError::Counts { ranks, actual: self.counts.len() });
        }
        if self.displs.len() != ranks {
            return Err(BlocksError::Displacements { ranks, actual: self.displs.len() });
        }
        for rank in 0..ranks {
            let count = self.counts[rank].exact();
            let displacement = self.displs[rank].exact();
            if count == 0 {
                continue;
            }
            if count < 0 || displacement < 0 {
                return Err(BlocksError::Negative { rank, count, displacement });
            }
            let end = displacement + count;
            if end > len as i128 {
                return Err(BlocksError::Outside { rank, end, len });
            }
        }
        Ok(())
    }

    /// The length of a checked block.
    #[inline(always)]
    pub(crate) fn count(self, rank: usize) -> usize {
        self.counts[rank].widen()
    }

    /// Where a checked block lies. An empty one is put at 0.
    #[inline(always)]
    pub(crate) fn range(self, rank: usize) -> Range<usize> {
        let start = if self.count(rank) == 0 { 0 } else { self.displs[rank].widen() };
        start..start + self.count(rank)
    }
}

/// The displacements that put blocks of these lengths one after another. It makes no MPI call.
///
/// ```
/// assert_eq!(cobre_mpi::backend::prefix_displs(&[4, 0, 3]), [0, 4, 4]);
/// ```
#[must_use]
pub fn prefix_displs(counts: &[usize]) -> Vec<usize> {
    let mut displs = Vec::with_capacity(counts.len());
    let mut end = 0_usize;
    for count in counts {
        displs.push(end);
        end = end.saturating_add(*count);
    }
    displs
}

/// Shares `total` items among the ranks. The first `total % num_ranks` get one more than the rest.
/// It makes no MPI call.
///
/// ```
/// assert_eq!(cobre_mpi::backend::per_rank_counts(10, 4), [3, 3, 2, 2]);
/// ```
#[must_use]
pub fn per_rank_counts(total: usize, num_ranks: usize) -> Vec<usize> {
    (0..num_ranks).map(|rank| total.saturating_sub(rank).div_ceil(num_ranks)).collect()
}
