//! Parts of an array that are not one run of elements.

mod exchange;

use std::ffi::c_int;
use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
pub use exchange::{ArrayExchange, Transfer};

use crate::datatype::Derived;
use crate::lifecycle::Pass;
use crate::{Error, MpiErrorClass, Result};

/// Some elements of an array, such as a matrix's column or a block's face, which MPI moves with no packing.
///
/// Make it once; that does not communicate, and clones are cheap. The elements travel in ascending order, as a message
/// of [`len`](Self::len) elements, so the other side may have another layout, or a plain slice.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// use cobre_mpi::{Layout, ops::SendLayout};
///
/// let (matrix, column) = ([1, 2, 3, 4, 5, 6], Layout::subarray(&[2, 3], &[0..2, 1..2])?);
/// let sending = world.start(SendLayout::new(matrix.to_vec(), &column, world.rank(), 0))?;
/// assert_eq!(world.recv_vec::<i32>(world.rank(), 0)?.0, [2, 5]);
/// # sending.wait()?;
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Layout<T> {
    pub(crate) shape: Arc<Shape>,
    element: PhantomData<fn(T) -> T>,
}

#[derive(Debug)]
pub(crate) struct Shape {
    /// From the first element to after the last.
    pub(crate) reach: Range<usize>,
    run: usize,
    /// The count and the stride of each repetition of the run, from the inside out. No two runs overlap.
    repeats: Vec<(usize, usize)>,
    /// The array's length, where the layout knows it.
    array_len: Option<usize>,
    /// It starts at the first element.
    pub(crate) datatype: Derived,
}

fn refused(problem: impl Display) -> Error {
    Error::invalid(MpiErrorClass::Arg, "layout", problem)
}

impl<T: Pod> Layout<T> {
    /// `count` runs of `run_len` elements. The first is at `start`, and each is `stride` after the one before.
    /// It is an error if they overlap, or there are more than 2^31 - 1.
    #[doc(alias = "MPI_Type_vector")]
    pub fn strided(start: usize, count: usize, run_len: usize, stride: usize) -> Result<Self> {
        if count > 1 && stride < run_len {
            return Err(refused(format_args!("runs of {run_len} elements overlap at a stride of {stride}")));
        }
        Self::new(start, run_len, vec![(count, stride)], None)
    }

    /// The elements within `ranges` of an array with these `dims`, in which the last index runs fastest.
    #[doc(alias = "MPI_Type_create_subarray")]
    pub fn subarray(dims: &[usize], ranges: &[Range<usize>]) -> Result<Self> {
        let is_inside = |(dim, range): (&usize, &Range<usize>)| range.start <= range.end && range.end <= *dim;
        if dims.is_empty() || dims.len() != ranges.len() || !dims.iter().zip(ranges).all(is_inside) {
            return Err(refused(format_args!("the ranges {ranges:?} do not lie in an array of {dims:?}")));
        }
        let mut start = 0;
        let mut run = 1;
        let mut repeats = Vec::new();
        let mut stride = 1_usize;
        for (dim, range) in dims.iter().zip(ranges).rev() {
            let outer =
                stride.checked_mul(*dim).ok_or_else(|| refused(format_args!("no array is as large as {dims:?}")))?;
            start = (range.start * stride).saturating_add(start);
            if run == stride && repeats.is_empty() {
                run *= range.len()
            } else {
                repeats.push((range.len(), stride))
            }
            stride = outer;
        }
        Self::new(start, run, repeats, Some(stride))
    }

    fn new(
        mut start: usize,
        mut run: usize,
        mut repeats: Vec<(usize, usize)>,
        array_len: Option<usize>,
    ) -> Result<Self> {
        if run == 0 || repeats.iter().any(|(count, _)| *count == 0) {
            (start, run, repeats) = (0, 0, Vec::new());
        }
        repeats.retain(|(count, _)| *count > 1);
        let further = |end: usize, &(count, stride): &(usize, usize)| end.checked_add((count - 1).checked_mul(stride)?);
        let end = start.checked_add(run).and_then(|end| repeats.iter().try_fold(end, further));
        let end = end
            .filter(|end| *end <= isize::MAX as usize / size_of::<T>())
            .ok_or_else(|| refused("it is larger than any array"))?;
        let _pass = Pass::to_begin()?;
        let datatype = repeats.iter().try_fold(Derived::elements::<T>(0, run)?, |inner, &(count, stride)| {
            let too_many = |_| refused(format_args!("it has {count} runs in a row, but the limit is {}", c_int::MAX));
            inner.repeated(count.try_into().map_err(too_many)?, stride * size_of::<T>())
        })?;
        Ok(Self {
            shape: Arc::new(Shape { reach: start..end, run, repeats, array_len, datatype }),
            element: PhantomData,
        })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.repeats.iter().fold(self.shape.run, |len, (count, _)| len * count)
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.shape.run == 0
    }

    /// The runs of elements, ascending.
    fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let Shape { reach, run, repeats, .. } = &*self.shape;
        (0..self.len().checked_div(*run).unwrap_or(0)).map(move |index| {
            let step = |(start, rest), (count, stride): &(usize, usize)| (start + rest % count * stride, rest / count);
            let (start, _) = repeats.iter().fold((reach.start, index), step);
            start..start + run
        })
    }

    /// Checks that it lies in an array of `len` elements.
    pub(crate) fn check(&self, operation: &str, len: usize) -> Result<()> {
        let (bound, needed) = self.shape.array_len.map_or(("at least ", self.shape.reach.end), |exact| ("", exact));
        if len == needed || (len > needed && self.shape.array_len.is_none()) {
            return Ok(());
        }
        let problem = format_args!("the array has {len} elements, but its layout needs {bound}{needed}");
        Err(Error::invalid(MpiErrorClass::Buffer, operation, problem))
    }
}
