//! How a grid's cells are shared out. It is only arithmetic, and keeps nothing for each rank.

use std::array;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub(super) struct Split<const N: usize> {
    pub(super) shape: [usize; N],
    /// How many ranks share each axis. They are numbered with the last axis running fastest, and any further ones have no
    /// cells.
    pub(super) ranks: [usize; N],
    pub(super) periodic: [bool; N],
    pub(super) ghosts: [usize; N],
    pub(super) has_corners: bool,
}

impl<const N: usize> Split<N> {
    /// The indices along an axis of the ranks at that coordinate. The first ones get one more.
    pub(super) fn share(&self, axis: usize, coordinate: usize) -> Range<usize> {
        let len = self.shape[axis];
        let ranks = self.ranks[axis];
        let start_of = |coordinate: usize| len / ranks * coordinate + coordinate.min(len % ranks);
        start_of(coordinate)..start_of(coordinate + 1)
    }

    /// The coordinate whose share has that index, which lies in the grid.
    pub(super) fn coordinate_of(&self, axis: usize, index: usize) -> usize {
        let shorter = self.shape[axis] / self.ranks[axis];
        let longer_ones = self.shape[axis] % self.ranks[axis];
        match index.checked_sub(longer_ones * (shorter + 1)) {
            None => index / (shorter + 1),
            Some(rest) => longer_ones + rest / shorter,
        }
    }

    pub(super) fn rank_at(&self, coordinates: [usize; N]) -> usize {
        (0..N).fold(0, |rank, axis| rank * self.ranks[axis] + coordinates[axis])
    }

    pub(super) fn coordinates(&self, rank: usize) -> Option<[usize; N]> {
        (rank < self.ranks.iter().product()).then(|| digits(rank, self.ranks))
    }

    pub(super) fn box_of(&self, rank: usize) -> [Range<usize>; N] {
        let coordinates = self.coordinates(rank);
        array::from_fn(|axis| coordinates.map_or(0..0, |coordinates| self.share(axis, coordinates[axis])))
    }

    /// The dimensions of a rank's array, with its ghosts.
    pub(super) fn dims_of(&self, rank: usize) -> [usize; N] {
        let own = self.box_of(rank);
        array::from_fn(|axis| own[axis].len() + 2 * self.ghosts[axis])
    }
}

/// The indices of the cell with that number, in an array with those dimensions.
pub(super) fn digits<const N: usize>(mut number: usize, dims: [usize; N]) -> [usize; N] {
    let mut indices = [0; N];
    for axis in (0..N).rev() {
        indices[axis] = number % dims[axis];
        number /= dims[axis];
    }
    indices
}

/// Shares out `size` ranks over the axes for which `wanted` is 0, and keeps the other numbers. `None` if none would do.
///
/// It takes the split in which the largest box has the fewest cells, counting a layer of ghosts where an axis is split.
/// Among equals it splits the earlier axes, whose faces have longer runs.
pub(super) fn choose_ranks<const N: usize>(shape: [usize; N], wanted: [usize; N], size: usize) -> Option<[usize; N]> {
    let fixed = wanted.iter().try_fold(1_usize, |product, ranks| product.checked_mul((*ranks).max(1)))?;
    if !wanted.contains(&0) {
        return (fixed <= size).then_some(wanted);
    }
    let divisors =
        Vec::from_iter((1..=size.isqrt()).filter(|low| size.is_multiple_of(*low)).flat_map(|low| [low, size / low]));
    // Each is a split of the axes so far, with the ranks that are left for the others.
    let mut splits = Vec::from_iter(size.is_multiple_of(fixed).then(|| (wanted, size / fixed)));
    for axis in (0..N).filter(|axis| wanted[*axis] == 0) {
        let mut longer = Vec::new();
        for (mut ranks, left) in splits {
            for divisor in divisors.iter().filter(|divisor| left.is_multiple_of(**divisor)) {
                ranks[axis] = *divisor;
                longer.push((ranks, left / divisor));
            }
        }
        splits = longer;
    }
    let cells = |ranks: &[usize; N]| {
        let len = |axis: usize| shape[axis].div_ceil(ranks[axis]) as u128 + if ranks[axis] > 1 { 2 } else { 0 };
        (0..N).fold(1_u128, |cells, axis| cells.saturating_mul(len(axis)))
    };
    let whole_splits = splits.into_iter().filter(|(_, left)| *left == 1).map(|(ranks, _)| ranks);
    whole_splits.min_by(|a, b| cells(a).cmp(&cells(b)).then(b.cmp(a)))
}

#[test]
fn ranks_go_where_they_leave_the_smallest_boxes() {
    assert_eq!(choose_ranks([64; 3], [0; 3], 2), Some([2, 1, 1]));
    assert_eq!(choose_ranks([64; 3], [0; 3], 4096), Some([16; 3]));
    assert_eq!(choose_ranks([10, 1000], [0; 2], 4), Some([1, 4]));
    assert_eq!(choose_ranks([1, 64, 64], [0; 3], 16), Some([1, 4, 4]));
    assert_eq!(choose_ranks([64; 3], [0, 0, 1], 6), Some([3, 2, 1]));
    assert_eq!(choose_ranks([64; 3], [1; 3], 6), Some([1; 3]));
    assert_eq!(choose_ranks([64; 2], [4, 0], 6), None);
    assert_eq!(choose_ranks([64; 2], [4, 2], 6), None);
}
