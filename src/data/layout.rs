//! Parts of an array that are not one run of elements.

use std::ffi::c_int;
use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::copying::{Copying, Level};
use super::datatype::Derived;
use crate::base::plain::Plain;
use crate::error::{Error, MpiErrorClass, Result};
use crate::library::Defect;
use crate::lifecycle::CallGuard;

/// Some elements of an array, such as a matrix's column or a block's face, which travel as one message.
///
/// Many short runs of elements are packed by this crate's own loops, and the library moves any others by a derived
/// datatype. So make a layout once and reuse it. Clones are cheap. None of its methods is collective,
/// and only the constructors call MPI.
///
/// The elements travel in ascending order, as a message of [`len`](Self::len) elements. The other side may therefore
/// have another layout, or a plain slice.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// use cobre_mpi::{Layout, ops::SendLayout};
///
/// // A matrix of two rows and three columns, and its middle column.
/// let matrix = vec![1, 2, 3, 4, 5, 6];
/// let column = Layout::subarray(&[2, 3], &[0..2, 1..2])?;
///
/// // This rank sends the column to itself, and receives it as a plain vector.
/// let sending = world.start(SendLayout::new(matrix, &column, world.rank(), 0))?;
/// let (received, _status) = world.recv_vec::<i32>(world.rank(), 0)?;
/// assert_eq!(received, [2, 5]);
/// sending.wait()?;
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
    run_len: usize,
    /// How the run is repeated, from the inside out. No two runs overlap.
    repeats: Vec<Repeat>,
    /// The array's length, where the layout knows it.
    array_len: Option<usize>,
    /// It starts at the first element.
    pub(crate) datatype: Derived,
    /// The same elements one after another, if packing them is faster than the library's way.
    pub(crate) packed_datatype: Option<Derived>,
    /// With [`Defect::SilentTruncation`], a datatype that has all the elements and then the same again.
    pub(crate) twice_over: Option<Arc<Derived>>,
    /// From the first element to a packed buffer, and back.
    pub(crate) packing: Copying,
    pub(crate) unpacking: Copying,
}

/// A library takes some nanoseconds for each run. That shows if there are this many, of at most this many bytes.
const FEWEST_RUNS_TO_PACK: usize = 32;
const LONGEST_RUN_TO_PACK: usize = 128;

/// `count` copies of something, each `stride` elements after the one before.
#[derive(Clone, Copy, Debug)]
struct Repeat {
    count: usize,
    stride: usize,
}

fn refused(problem: impl Display) -> Error {
    Error::invalid(MpiErrorClass::Arg, "layout", problem)
}

impl<T: Plain> Layout<T> {
    /// `count` runs of `run_len` elements. The first run is at `start`, and each is `stride` elements after the one
    /// before.
    ///
    /// This is what `MPI_Type_vector` describes. The calls are `MPI_Type_contiguous`, `MPI_Type_create_hvector` and
    /// `MPI_Type_commit`.
    ///
    /// # Errors
    /// Class `Arg` if the runs overlap, if there are more than 2^31 - 1 of them, or if they reach beyond any possible
    /// array. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias("MPI_Type_vector", "MPI_Type_create_hvector"))]
    pub fn strided(start: usize, count: usize, run_len: usize, stride: usize) -> Result<Self> {
        if count > 1 && stride < run_len {
            return Err(refused(format_args!("runs of {run_len} elements overlap at a stride of {stride}")));
        }
        Self::new(start, run_len, vec![Repeat { count, stride }], None)
    }

    /// The elements within `ranges` of an array with these `dims`, in which the last index runs fastest.
    ///
    /// This is what `MPI_Type_create_subarray` describes with `MPI_ORDER_C`. The calls are those of [`Self::strided`].
    ///
    /// # Errors
    /// Class `Arg` unless there is at least one dimension, and for each a range that lies inside it. The limits of
    /// [`Self::strided`] hold too. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Type_create_subarray")]
    pub fn subarray(dims: &[usize], ranges: &[Range<usize>]) -> Result<Self> {
        let is_inside = |(dim, range): (&usize, &Range<usize>)| range.start <= range.end && range.end <= *dim;
        if dims.is_empty() || dims.len() != ranges.len() || !dims.iter().zip(ranges).all(is_inside) {
            return Err(refused(format_args!("the ranges {ranges:?} do not lie in an array of {dims:?}")));
        }
        let mut start = 0;
        let mut run_len = 1;
        let mut repeats = Vec::new();
        let mut stride = 1_usize;
        for (dim, range) in dims.iter().zip(ranges).rev() {
            let Some(outer_stride) = stride.checked_mul(*dim) else {
                return Err(refused(format_args!("no array is as large as {dims:?}")));
            };
            start = (range.start * stride).saturating_add(start);
            // While the inner dimensions are taken whole, the elements still make one run.
            if run_len == stride && repeats.is_empty() {
                run_len *= range.len();
            } else {
                repeats.push(Repeat { count: range.len(), stride });
            }
            stride = outer_stride;
        }
        Self::new(start, run_len, repeats, Some(stride))
    }

    fn new(mut start: usize, mut run_len: usize, mut repeats: Vec<Repeat>, array_len: Option<usize>) -> Result<Self> {
        if run_len == 0 || repeats.iter().any(|repeat| repeat.count == 0) {
            start = 0;
            run_len = 0;
            repeats.clear();
        }
        repeats.retain(|repeat| repeat.count > 1);
        let end = end_of(start, run_len, &repeats).filter(|end| *end <= isize::MAX as usize / size_of::<T>());
        let end = end.ok_or_else(|| refused("it is larger than any array"))?;

        let guard = CallGuard::to_begin()?;
        let run_of = |len: usize| {
            // Intel MPI would call a part of an element a truncation.
            if Defect::PartialElement.is_present() || Defect::SilentTruncation.is_present() {
                Derived::elements::<u8>(&guard, 0..len * size_of::<T>())
            } else {
                Derived::elements::<T>(&guard, 0..len)
            }
        };
        let mut datatype = run_of(run_len)?;
        for &Repeat { count, stride } in &repeats {
            let Ok(count) = c_int::try_from(count) else {
                return Err(refused(format_args!("it has {count} runs in a row, but the limit is {}", c_int::MAX)));
            };
            datatype = datatype.repeated(&guard, count, stride * size_of::<T>())?;
        }
        let runs: usize = repeats.iter().map(|repeat| repeat.count).product();
        let run_bytes = run_len * size_of::<T>();
        let is_worth_packing = runs >= FEWEST_RUNS_TO_PACK && run_bytes <= LONGEST_RUN_TO_PACK;
        let packed_datatype = if is_worth_packing { Some(run_of(runs * run_len)?) } else { None };
        let level = |repeat: &Repeat| Level { count: repeat.count, stride: (repeat.stride * size_of::<T>()) as isize };
        let packing = Copying::packing(run_bytes, repeats.iter().map(level));
        let unpacking = packing.reversed();
        let reach = start..end;
        let twice_over =
            if Defect::SilentTruncation.is_present() { Some(Arc::new(datatype.repeated(&guard, 2, 0)?)) } else { None };
        let shape =
            Shape { reach, run_len, repeats, array_len, datatype, packed_datatype, twice_over, packing, unpacking };
        Ok(Self { shape: Arc::new(shape), element: PhantomData })
    }

    /// The number of elements that the layout names.
    pub fn len(&self) -> usize {
        self.shape.run_len * self.shape.repeats.iter().map(|repeat| repeat.count).product::<usize>()
    }

    /// Whether the layout names no element.
    pub fn is_empty(&self) -> bool {
        self.shape.run_len == 0
    }

    pub(crate) fn is_one_run(&self) -> bool {
        self.shape.reach.len() == self.len()
    }

    /// The address of its first element in that array.
    pub(crate) fn first_in(&self, array: *mut T) -> *mut u8 {
        array.wrapping_add(self.shape.reach.start).cast()
    }

    /// The runs of elements, ascending.
    pub(crate) fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let Shape { reach, run_len, repeats, .. } = &*self.shape;
        let runs = self.len().checked_div(*run_len).unwrap_or(0);
        (0..runs).map(move |index| {
            let mut start = reach.start;
            let mut rest = index;
            for Repeat { count, stride } in repeats {
                start += rest % count * stride;
                rest /= count;
            }
            start..start + run_len
        })
    }

    /// The layout's first element at or after `index`.
    pub(crate) fn first_from(&self, index: usize) -> Option<usize> {
        let Shape { reach, run_len, repeats, .. } = &*self.shape;
        if index >= reach.end {
            return None;
        }
        // From the outside in, this finds the copy that `index` lies in or behind, and where the next copy starts.
        let mut start = reach.start;
        let mut next_start = None;
        for Repeat { count, stride } in repeats.iter().rev() {
            let copy = (index.saturating_sub(start) / stride).min(count - 1);
            start += copy * stride;
            if copy + 1 < *count {
                next_start = Some(start + stride);
            }
        }
        if index < start + run_len { Some(index.max(start)) } else { next_start }
    }

    /// Checks that the layout lies in an array of `len` elements.
    pub(crate) fn check(&self, operation: &str, len: usize) -> Result<()> {
        let needed = match self.shape.array_len {
            Some(exact) if len != exact => exact.to_string(),
            None if len < self.shape.reach.end => format!("at least {}", self.shape.reach.end),
            _ => return Ok(()),
        };
        let problem = format_args!("the array has {len} elements, but its layout needs {needed}");
        Err(Error::invalid(MpiErrorClass::Buffer, operation, problem))
    }
}

/// Where the last run ends, unless that overflows.
#[inline]
fn end_of(start: usize, run_len: usize, repeats: &[Repeat]) -> Option<usize> {
    let mut end = start.checked_add(run_len)?;
    for repeat in repeats {
        end = end.checked_add((repeat.count - 1).checked_mul(repeat.stride)?)?;
    }
    Some(end)
}
