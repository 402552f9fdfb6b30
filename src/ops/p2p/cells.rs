//! A box of an array's cells, lent while others are being written.

use std::marker::PhantomData;
use std::ops::{Index, Range};
use std::{fmt, slice};

use super::transfers::refused;
use crate::error::{MpiErrorClass, Result};

/// A box of cells to read, from [`ArrayExchange::cells`](crate::ArrayExchange::cells). It takes the whole array's
/// indices, and panics for a cell outside the box. Its methods make no MPI call.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// let exchange = mpi.world().array_exchange(vec![0, 1, 2, 3, 4, 5], Vec::new())?;
/// // In two rows of three columns, these are all the cells but those of the first column.
/// let own = exchange.cells([2, 3], [0..2, 1..3])?;
/// assert_eq!(own[[0, 2]], 2);
/// assert_eq!(own.row([1, 1], 2), [4, 5]);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[derive(Clone)]
pub struct Cells<'a, T, const N: usize> {
    array: *const T,
    dims: [usize; N],
    ranges: [Range<usize>; N],
    lifetime: PhantomData<&'a [T]>,
}

// SAFETY: it is a shared borrow of some elements.
unsafe impl<T: Sync, const N: usize> Send for Cells<'_, T, N> {}
// SAFETY: likewise.
unsafe impl<T: Sync, const N: usize> Sync for Cells<'_, T, N> {}

impl<'a, T, const N: usize> Cells<'a, T, N> {
    /// # Safety
    /// The array has `len` elements. Nothing writes those of the box while the result lends them.
    pub(super) unsafe fn new(array: *const T, len: usize, dims: [usize; N], ranges: [Range<usize>; N]) -> Result<Self> {
        const { assert!(N > 0, "an array has at least one dimension") };
        let cells = dims.iter().try_fold(1_usize, |cells, dim| cells.checked_mul(*dim));
        if cells != Some(len) {
            let problem = format_args!("the array has {len} elements, so its dimensions are not {dims:?}");
            return Err(refused(MpiErrorClass::Buffer, problem));
        }
        if dims.iter().zip(&ranges).any(|(dim, range)| range.start > range.end || range.end > *dim) {
            let problem = format_args!("the ranges {ranges:?} do not lie in an array of {dims:?}");
            return Err(refused(MpiErrorClass::Buffer, problem));
        }
        Ok(Self { array, dims, ranges, lifetime: PhantomData })
    }

    /// The cell at `first`, and those after it along the last axis: `len` in all.
    ///
    /// # Panics
    /// If any of them is outside the box.
    #[track_caller]
    #[inline(always)]
    pub fn row(&self, first: [usize; N], len: usize) -> &'a [T] {
        let mut start = 0;
        for (axis, index) in first.into_iter().enumerate() {
            let Range { start: lowest, end } = self.ranges[axis];
            let needed = if axis + 1 == N { len } else { 1 };
            if index < lowest || index > end || end - index < needed {
                outside(first, len, self.ranges.clone());
            }
            start = start * self.dims[axis] + index;
        }
        // SAFETY: the cells are in the box, which is in the array.
        unsafe { slice::from_raw_parts(self.array.add(start), len) }
    }

    /// Where the box's rows lie in the array.
    pub(super) fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let (last, outer) = self.ranges.split_last().expect("there is a dimension");
        let rows = if last.is_empty() { 0 } else { outer.iter().map(Range::len).product() };
        (0..rows).map(move |mut row: usize| {
            let mut start = last.start;
            let mut stride = self.dims[N - 1];
            for (range, dim) in outer.iter().zip(self.dims).rev() {
                start += (range.start + row % range.len()) * stride;
                row /= range.len();
                stride *= dim;
            }
            start..start + last.len()
        })
    }
}

#[track_caller]
#[cold]
fn outside<const N: usize>(first: [usize; N], len: usize, ranges: [Range<usize>; N]) -> ! {
    panic!("{len} cells from {first:?} are not all within {ranges:?}")
}

impl<T, const N: usize> Index<[usize; N]> for Cells<'_, T, N> {
    type Output = T;

    #[track_caller]
    #[inline(always)]
    fn index(&self, cell: [usize; N]) -> &T {
        &self.row(cell, 1)[0]
    }
}

impl<T, const N: usize> fmt::Debug for Cells<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cells").field("dims", &self.dims).field("ranges", &self.ranges).finish_non_exhaustive()
    }
}
