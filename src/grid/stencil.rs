//! Computing each cell from the cells around it.

use std::array;
use std::marker::PhantomData;
use std::ops::Index;

use super::array::Array;
use super::handle::Shared;
use super::plan::{Part, offset, strides};
use crate::base::plain::Plain;
use crate::error::{Error, MpiErrorClass, Result};

const NAME: &str = "stencil_into";

/// The cells around one, which [`Array::stencil_into`] lends. The index is an offset along each axis, so `at[[0, 0]]` is
/// the cell itself, and `at[[-1, 0]]` is the one before it along the first axis.
///
/// It panics for an offset that is wider than the ghosts. It also does for one along several axes, unless the grid has
/// [corners](super::GridBuilder::corners).
#[derive(Clone, Copy, Debug)]
pub struct Around<'a, T, const N: usize> {
    centre: *const T,
    cell: [usize; N],
    frame: Frame<N>,
    lifetime: PhantomData<&'a [T]>,
}

/// What is the same for all of a rank's cells.
#[derive(Clone, Copy, Debug)]
struct Frame<const N: usize> {
    strides: [usize; N],
    ghosts: [usize; N],
    has_corners: bool,
    /// The indices in the whole grid of the rank's first cell.
    origin: [usize; N],
}

impl<T, const N: usize> Around<'_, T, N> {
    /// The cell's indices in the whole grid.
    #[inline(always)]
    pub fn cell(&self) -> [usize; N] {
        array::from_fn(|axis| self.cell[axis] - self.frame.ghosts[axis] + self.frame.origin[axis])
    }

    /// The cell's indices in the [view](Array::view) of any array on the grid, such as one of coefficients.
    #[inline(always)]
    pub fn local(&self) -> [usize; N] {
        array::from_fn(|axis| self.cell[axis] - self.frame.ghosts[axis])
    }
}

impl<T, const N: usize> Index<[isize; N]> for Around<'_, T, N> {
    type Output = T;

    /// With a constant offset, the compiler takes the checks out of the loop.
    #[track_caller]
    #[inline(always)]
    fn index(&self, offset: [isize; N]) -> &T {
        let Frame { strides, ghosts, has_corners, .. } = self.frame;
        let mut distance = 0;
        let mut axes = 0;
        for (axis, steps) in offset.into_iter().enumerate() {
            if steps.unsigned_abs() > ghosts[axis] {
                beyond_the_ghosts(axis, steps);
            }
            distance += if axis + 1 == N { steps } else { steps * strides[axis] as isize };
            axes += usize::from(steps != 0);
        }
        assert!(axes <= 1 || has_corners, "a stencil reads along several axes at once, so its grid needs `.corners()`");
        // SAFETY: the centre is one of the rank's own cells, and the array has that many ghosts beyond those.
        unsafe { &*self.centre.offset(distance) }
    }
}

#[track_caller]
#[cold]
fn beyond_the_ghosts(axis: usize, steps: isize) -> ! {
    panic!("a stencil reads at {steps} along axis {axis}, so its grid needs `.ghosts({})`", steps.unsigned_abs())
}

impl<T: Plain, const N: usize> Array<T, N> {
    /// [Updates the ghosts](Self::update_ghosts), and sets each of the rank's cells in `new` to what `stencil` gives for
    /// the cells [around](Around) it in this array. Collective.
    ///
    /// The ghosts of `new` stay as they are. So if you swap the two arrays after each step, give both the values beyond
    /// the ends of an axis that is not periodic.
    ///
    /// If some ghosts come from another node, the cells that need none are computed while those are on their way. The
    /// loop is vectorised if `stencil` is inlined, so write `#[inline(always)]` before a long closure.
    ///
    /// # Errors
    /// Class `Arg` if `new` is on another grid, and those of [`Self::update_ghosts`].
    #[track_caller]
    pub fn stencil_into<U: Plain>(
        &mut self,
        new: &mut Array<U, N>,
        stencil: impl Fn(Around<'_, T, N>) -> U,
    ) -> Result<()> {
        let frame = self.frame_with(new)?;
        let Shared { split, own, .. } = &*self.grid.0;
        let fields = [self.cells.as_mut_ptr().cast()];
        // SAFETY: the array is on this grid.
        let mut update = unsafe { self.grid.start_update::<T>(NAME, &fields) }?;
        // Shared memory moves nothing while a rank computes.
        let overlaps = update.lent.mover().exchange.has_messages();
        let mut compute = |old: &[T], part| {
            // SAFETY: the arrays are on the frame's grid, and the part is of the rank's own cells.
            unsafe { apply(old, &mut new.cells, part, frame, &stencil) }
        };
        if !overlaps {
            // SAFETY: it is the same array.
            unsafe { update.finish(NAME, &fields) }?;
            compute(&self.cells, *own);
            return Ok(());
        }
        let rim_widths = array::from_fn(|axis| if split.ranks[axis] > 1 { split.ghosts[axis] } else { 0 });
        let (inner, rim) = inner_and_rim(*own, rim_widths);
        compute(&self.cells, inner);
        // SAFETY: it is the same array.
        unsafe { update.finish(NAME, &fields) }?;
        rim.into_iter().flatten().for_each(|part| compute(&self.cells, part));
        Ok(())
    }

    /// Does what [`Self::stencil_into`] does, with the ghosts as they are. It is for a boundary that depends on the cells,
    /// such as a mirror: update the ghosts, set the boundary, and then call this. It makes no MPI call.
    ///
    /// # Errors
    /// Class `Arg` if `new` is on another grid.
    pub fn local_stencil_into<U: Plain>(
        &self,
        new: &mut Array<U, N>,
        stencil: impl Fn(Around<'_, T, N>) -> U,
    ) -> Result<()> {
        let frame = self.frame_with(new)?;
        // SAFETY: the arrays are on the frame's grid.
        unsafe { apply(&self.cells, &mut new.cells, self.grid.0.own, frame, &stencil) };
        Ok(())
    }

    fn frame_with<U>(&self, new: &Array<U, N>) -> Result<Frame<N>> {
        if !self.grid.is(&new.grid) {
            return Err(Error::invalid(MpiErrorClass::Arg, NAME, "the two arrays are on different grids"));
        }
        let Shared { split, dims, .. } = &*self.grid.0;
        let origin = self.grid.own_box().map(|range| range.start);
        Ok(Frame { strides: strides(*dims), ghosts: split.ghosts, has_corners: split.has_corners, origin })
    }
}

/// Takes layers of those widths off both ends of each axis in turn.
fn inner_and_rim<const N: usize>(mut inner: Part<N>, widths: [usize; N]) -> (Part<N>, [[Part<N>; 2]; N]) {
    let rim = array::from_fn(|axis| {
        let mut low = inner;
        low.lens[axis] = widths[axis].min(inner.lens[axis]);
        inner.start[axis] += low.lens[axis];
        inner.lens[axis] -= low.lens[axis];
        let mut high = inner;
        high.lens[axis] = widths[axis].min(inner.lens[axis]);
        inner.lens[axis] -= high.lens[axis];
        high.start[axis] += inner.lens[axis];
        [low, high]
    });
    (inner, rim)
}

/// The slices are arguments of a function that is not inlined, which tells the compiler that they do not overlap.
///
/// # Safety
/// Both arrays have the frame's strides and ghosts, and the part is of cells that are no ghosts.
#[inline(never)]
unsafe fn apply<T, U, const N: usize>(
    old: &[T],
    new: &mut [U],
    part: Part<N>,
    frame: Frame<N>,
    stencil: &impl Fn(Around<'_, T, N>) -> U,
) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        unsafe fn with_avx2<T, U, const N: usize>(
            old: &[T],
            new: &mut [U],
            part: Part<N>,
            frame: Frame<N>,
            stencil: &impl Fn(Around<'_, T, N>) -> U,
        ) {
            // SAFETY: the caller makes the same promise.
            unsafe { apply_to_rows(old, new, part, frame, stencil) }
        }
        // SAFETY: the processor has AVX2, and the caller vouches for the rest.
        return unsafe { with_avx2(old, new, part, frame, stencil) };
    }
    // SAFETY: the caller makes the same promise.
    unsafe { apply_to_rows(old, new, part, frame, stencil) }
}

/// # Safety
/// As for [`apply`].
#[inline(always)]
unsafe fn apply_to_rows<T, U, const N: usize>(
    old: &[T],
    new: &mut [U],
    part: Part<N>,
    frame: Frame<N>,
    stencil: &impl Fn(Around<'_, T, N>) -> U,
) {
    for row in part.rows() {
        let start = offset(row, frame.strides);
        for (index, value) in new[start..][..part.lens[N - 1]].iter_mut().enumerate() {
            let mut cell = row;
            cell[N - 1] += index;
            // SAFETY: the cell lies in the array.
            let centre = unsafe { old.as_ptr().add(start + index) };
            *value = stencil(Around { centre, cell, frame, lifetime: PhantomData });
        }
    }
}
