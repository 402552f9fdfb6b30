//! Where the elements of a box lie in an array whose last index runs fastest.

use std::iter;
use std::ops::Range;

/// The box's own elements are numbered from 0, in the order in which they lie in the array.
#[derive(Debug)]
pub(super) struct Subarray {
    /// The last is first. Axes that the box has whole are merged into the next, so that its runs are long.
    axes: Vec<Axis>,
}

#[derive(Debug)]
struct Axis {
    len: usize,
    range: Range<usize>,
}

impl Subarray {
    /// There is a range inside each of the `dims`, whose product does not overflow.
    #[inline]
    pub(super) fn new(dims: &[usize], ranges: &[Range<usize>]) -> Self {
        if ranges.iter().any(Range::is_empty) {
            return Self { axes: vec![Axis { len: 1, range: 0..0 }] };
        }
        let mut axes = vec![Axis { len: 1, range: 0..1 }];
        for (&len, range) in dims.iter().zip(ranges).rev() {
            match axes.last_mut() {
                Some(inner) if inner.range.len() == inner.len => {
                    *inner = Axis { len: len * inner.len, range: range.start * inner.len..range.end * inner.len };
                }
                _ => axes.push(Axis { len, range: range.clone() }),
            }
        }
        Self { axes }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.range.len()).product()
    }

    /// The box as one run of the array, if it is one.
    #[inline]
    pub(super) fn as_one_run(&self) -> Option<Range<usize>> {
        if self.len() > self.axes[0].range.len() { None } else { Some(self.runs(0..self.len()).next().unwrap_or(0..0)) }
    }

    /// The numbers of the box's elements that lie in this part of the array.
    #[inline]
    pub(super) fn numbers_in(&self, part: Range<usize>) -> Range<usize> {
        self.count_before(part.start)..self.count_before(part.end)
    }

    #[inline]
    fn count_before(&self, mut index: usize) -> usize {
        // From the inside out, these are the count and the size of the box, taking only the axes so far.
        let mut count = 0;
        let mut size = 1;
        for Axis { len, range } in &self.axes {
            let at = index % len;
            index /= len;
            let inside = if range.contains(&at) { count } else { 0 };
            count = (at.clamp(range.start, range.end) - range.start) * size + inside;
            size *= range.len();
        }
        if index > 0 { size } else { count }
    }

    /// Where the elements with these numbers lie in the array, as ascending runs.
    #[inline]
    pub(super) fn runs(&self, mut numbers: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let row = self.axes[0].range.len();
        iter::from_fn(move || {
            if numbers.is_empty() {
                return None;
            }
            let start = self.index_of(numbers.start);
            let len = numbers.len().min(row - numbers.start % row);
            numbers.start += len;
            Some(start..start + len)
        })
    }

    #[inline]
    fn index_of(&self, mut number: usize) -> usize {
        let mut index = 0;
        let mut stride = 1;
        for Axis { len, range } in &self.axes {
            index += (range.start + number % range.len()) * stride;
            number /= range.len();
            stride *= len;
        }
        index
    }
}

#[test]
fn random_boxes_have_the_elements_that_a_walk_through_the_array_finds() {
    let mut random = fastrand::Rng::with_seed(15);
    let mut range_in = |len: usize| {
        let ends = [random.usize(..=len), random.usize(..=len)];
        if random.u8(..3) == 0 { 0..len } else { ends[0].min(ends[1])..ends[0].max(ends[1]) }
    };
    for dims in [&[][..], &[7], &[4, 5], &[3, 1, 4], &[2, 3, 2, 3], &[3, 0]].repeat(200) {
        let ranges = Vec::from_iter(dims.iter().map(|len| range_in(*len)));
        let is_inside = |index: &usize| {
            (0..dims.len()).all(|axis| {
                let stride: usize = dims[axis + 1..].iter().product();
                ranges[axis].contains(&(index / stride % dims[axis]))
            })
        };
        let part = range_in(dims.iter().product());
        let subarray = Subarray::new(dims, &ranges);
        let found = Vec::from_iter(subarray.runs(subarray.numbers_in(part.clone())).flatten());
        assert_eq!(found, Vec::from_iter(part.filter(is_inside)), "{ranges:?} of {dims:?}");
    }
}
