//! A rank's block of an array of several dimensions.

use std::io;
use std::ops::Range;

use super::handle::refused;
use super::subarray::Subarray;

/// A rank's block of a global array, for [`File::write_array`](super::File::write_array) and
/// [`File::read_array`](super::File::read_array). In every array the last index runs fastest, as in C and NumPy.
///
/// Making one makes no MPI call and cannot fail. It is checked when it is used, so that all ranks hear of a mistake.
///
/// ```
/// use cobre_mpi::io::Block;
///
/// // Rows 50 to 99 of a matrix of 100 by 80. The rank keeps them with a border of one ghost cell.
/// let block = Block::new(&[100, 80], &[50..100, 0..80]).within(&[52, 82], &[1, 1]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Block {
    pub(super) global: Vec<usize>,
    pub(super) ranges: Vec<Range<usize>>,
    local: Vec<usize>,
    start: Vec<usize>,
}

/// The elements of an array, unless there are too many to count.
#[inline]
fn product(dims: &[usize]) -> Option<usize> {
    dims.iter().try_fold(1_usize, |product, len| product.checked_mul(*len))
}

#[inline]
fn lie_in(ranges: &[Range<usize>], dims: &[usize]) -> bool {
    ranges.len() == dims.len()
        && ranges.iter().zip(dims).all(|(range, len)| range.start <= range.end && range.end <= *len)
}

impl Block {
    /// The elements within `ranges` of an array with the dimensions `global`. The rank's own array holds just those. A
    /// rank that has none gives an empty range.
    #[inline]
    pub fn new(global: &[usize], ranges: &[Range<usize>]) -> Self {
        Self {
            global: global.into(),
            ranges: ranges.into(),
            local: ranges.iter().map(Range::len).collect(),
            start: vec![0; ranges.len()],
        }
    }

    /// Says that the rank's own array is larger, with the dimensions `local`, and has the block from the indices
    /// `start` on. Its other elements, such as ghost cells, are neither written nor read.
    #[inline]
    pub fn within(self, local: &[usize], start: &[usize]) -> Self {
        Self { local: local.into(), start: start.into(), ..self }
    }

    /// The elements of the global array. The block must have been checked.
    #[inline]
    pub(super) fn global_len(&self) -> usize {
        self.global.iter().product()
    }

    /// How many elements this rank has. The block has passed [`Self::place_in`].
    #[inline]
    pub(super) fn own_len(&self) -> usize {
        self.ranges.iter().map(Range::len).product()
    }

    /// Checks the block, and gives its place in the rank's own array, which has `len` elements of that many bytes.
    #[inline]
    pub(super) fn place_in(&self, len: usize, element: usize) -> io::Result<Subarray> {
        let Self { global, ranges, local, start } = self;
        if !lie_in(ranges, global) {
            return Err(refused(format!("the ranges {ranges:?} do not lie in an array of {global:?}")));
        }
        if product(global).and_then(|len| len.checked_mul(element)).is_none() {
            return Err(refused(format!("no file is as large as an array of {global:?}")));
        }
        let place =
            Vec::from_iter(start.iter().zip(ranges).map(|(start, range)| *start..start.saturating_add(range.len())));
        if start.len() != ranges.len() || !lie_in(&place, local) {
            return Err(refused(format!("a block of {ranges:?} does not fit in {local:?} from {start:?} on")));
        }
        if product(local) != Some(len) {
            return Err(refused(format!("the rank's array has {len} elements, but its dimensions are {local:?}")));
        }
        Ok(Subarray::new(local, &place))
    }
}
