//! A rank's part of an array on a grid, and the calls that move its cells.

use std::ops::AddAssign;
use std::{array, fmt, ptr};

use ndarray::{ArrayView, ArrayViewMut, Axis, Dim, Dimension, Slice};

use super::handle::{Grid, Lent, Purpose};
use super::plan::{offset, strides};
use crate::base::plain::Plain;
use crate::diagnostics::Call;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::FinalizeGuard;

/// A rank's box of an array on a [`Grid`], with its ghosts. See the [module](super).
///
/// Its views count their indices from 0 on each rank. [`Grid::own_box`] tells where the box lies in the whole array.
#[derive(Clone)]
pub struct Array<T, const N: usize> {
    pub(super) grid: Grid<N>,
    /// It has the grid's `dims`.
    pub(super) cells: Vec<T>,
}

impl<const N: usize> Grid<N> {
    /// A new array whose cells and ghosts are all zero. Not collective.
    pub fn zeros<T: Plain>(&self) -> Array<T, N> {
        const { assert!(size_of::<T>() > 0, "MPI cannot move a zero-sized type") };
        Array { grid: self.clone(), cells: bytemuck::zeroed_vec(self.0.dims.iter().product()) }
    }

    /// A new array, with the values that `value_at` gives for this rank's cells. It gets their indices in the whole grid.
    /// The ghosts are zero until they are updated. Not collective.
    pub fn array<T: Plain>(&self, mut value_at: impl FnMut([usize; N]) -> T) -> Array<T, N> {
        let mut new = self.zeros();
        new.for_each_mut(|cell, value| *value = value_at(cell));
        new
    }

    /// Does [`Array::update_ghosts`] for several arrays, with one message for each neighbour. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// let grid = cobre_mpi::grid::Grid::new(&mpi.world(), [4]).periodic([true]).ghosts(1).ranks([1]).build()?;
    /// let mut u = grid.array(|[x]| x);
    /// let mut v = grid.array(|[x]| 10 * x);
    /// grid.update_ghosts([&mut u, &mut v])?;
    /// assert_eq!(v.with_ghosts().to_vec(), [30, 0, 10, 20, 30, 0]);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Arg` if an array is on another grid. Class `Count` if a neighbour has another number of arrays, though that
    /// may hang outside checked mode. Also those of [`Array::update_ghosts`].
    #[track_caller]
    pub fn update_ghosts<'a, T: Plain>(&self, arrays: impl IntoIterator<Item = &'a mut Array<T, N>>) -> Result<()> {
        const NAME: &str = "update_ghosts";
        let fields = arrays.into_iter().map(|array| self.field_of(NAME, array)).collect::<Result<Vec<_>>>()?;
        // SAFETY: the arrays stay borrowed.
        unsafe { self.start_update::<T>(NAME, &fields)?.finish(NAME, &fields) }
    }

    /// Does [`Array::update_ghosts_while`] for several arrays, with one message for each neighbour. Collective.
    ///
    /// # Errors
    /// Those of [`Self::update_ghosts`].
    #[track_caller]
    pub fn update_ghosts_while<T: Plain, R, const K: usize>(
        &self,
        mut arrays: [&mut Array<T, N>; K],
        work: impl FnOnce([ArrayView<'_, T, Dim<[usize; N]>>; K]) -> R,
    ) -> Result<R>
    where
        Dim<[usize; N]>: Dimension,
    {
        const NAME: &str = "update_ghosts_while";
        let mut fields = [ptr::null_mut(); K];
        for (field, array) in fields.iter_mut().zip(&mut arrays) {
            *field = self.field_of(NAME, array)?;
        }
        // SAFETY: the arrays are borrowed.
        let update = unsafe { self.start_update::<T>(NAME, &fields) }?;
        let result = work(arrays.each_ref().map(|array| array.view()));
        // SAFETY: they are the same arrays, and no view is left.
        unsafe { update.finish(NAME, &fields) }?;
        Ok(result)
    }

    fn field_of<T>(&self, name: &str, array: &mut Array<T, N>) -> Result<*mut u8> {
        if !array.grid.is(self) {
            return Err(Error::invalid(MpiErrorClass::Arg, name, "an array is on another grid"));
        }
        Ok(array.cells.as_mut_ptr().cast())
    }

    /// Sends the cells, and fills the ghosts that are copies of this rank's own. Collective.
    ///
    /// # Safety
    /// The fields are arrays of `T` on this grid, and nothing else uses them now.
    #[track_caller]
    pub(super) unsafe fn start_update<T: Plain>(
        &self,
        name: &'static str,
        fields: &[*mut u8],
    ) -> Result<Update<'_, N>> {
        let count = fields.len();
        let turn =
            self.0.comm.begin_collective(name, |call| call.element_type::<T>().add(format_args!("{count} arrays")))?;
        let mut lent = self.lend_mover::<T>(turn.guard(), name, Purpose::Update { fields: count })?;
        // SAFETY: the caller makes the same promise.
        unsafe {
            lent.mover().start(turn.guard(), fields)?;
            lent.mover().copy_own(fields);
        }
        Ok(Update { lent, _keeps_running: FinalizeGuard::new() })
    }
}

/// An update of ghosts that is under way. Nothing touches the arrays until it is finished.
pub(super) struct Update<'a, const N: usize> {
    pub(super) lent: Lent<'a, N>,
    _keeps_running: FinalizeGuard,
}

impl<const N: usize> Update<'_, N> {
    /// # Safety
    /// The fields are those that it was started with, and nothing else uses them now.
    #[track_caller]
    pub(super) unsafe fn finish(mut self, name: &'static str, fields: &[*mut u8]) -> Result<()> {
        let call = Call::to_finish(name)?;
        // SAFETY: the caller makes the same promise.
        unsafe { self.lent.mover().finish(&call, fields) }
    }
}

impl<T: Plain, const N: usize> Array<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    fn dim(&self) -> Dim<[usize; N]> {
        let mut dim = Dim::<[usize; N]>::default();
        for (axis, len) in self.grid.0.dims.into_iter().enumerate() {
            dim[axis] = len;
        }
        dim
    }

    fn own_slices(&self) -> [Slice; N] {
        let own = self.grid.0.own;
        array::from_fn(|axis| Slice::from(own.start[axis]..own.start[axis] + own.lens[axis]))
    }

    /// The rank's own cells, without the ghosts. It makes no MPI call.
    pub fn view(&self) -> ArrayView<'_, T, Dim<[usize; N]>> {
        let slices = self.own_slices().into_iter().enumerate();
        slices.fold(self.with_ghosts(), |view, (axis, slice)| view.slice_axis_move(Axis(axis), slice))
    }

    /// The rank's own cells, to write. It makes no MPI call.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T, Dim<[usize; N]>> {
        let slices = self.own_slices().into_iter().enumerate();
        slices.fold(self.with_ghosts_mut(), |view, (axis, slice)| view.slice_axis_move(Axis(axis), slice))
    }

    /// The rank's cells and the ghosts around them, which all follow each other in memory. It makes no MPI call.
    #[expect(clippy::missing_panics_doc, reason = "the cells always have that shape")]
    pub fn with_ghosts(&self) -> ArrayView<'_, T, Dim<[usize; N]>> {
        ArrayView::from_shape(self.dim(), &self.cells).expect("the cells have the grid's dimensions")
    }

    /// The cells and the ghosts, to write. It makes no MPI call.
    #[expect(clippy::missing_panics_doc, reason = "the cells always have that shape")]
    pub fn with_ghosts_mut(&mut self) -> ArrayViewMut<'_, T, Dim<[usize; N]>> {
        ArrayViewMut::from_shape(self.dim(), &mut self.cells).expect("the cells have the grid's dimensions")
    }

    /// Does [`Self::update_ghosts`], and calls `work` with the rank's own cells while the ghosts are on their way. It
    /// gives what `work` gives. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let grid = cobre_mpi::grid::Grid::new(&mpi.world(), [4]).ghosts(1).build()?;
    /// # let mut u = grid.array(|[x]| x);
    /// let sum = u.update_ghosts_while(|own| own.sum())?;
    /// # assert_eq!(sum, 6);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// The compiler stops a read of the ghosts meanwhile:
    ///
    /// ```compile_fail,E0502
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let grid = cobre_mpi::grid::Grid::new(&mpi.world(), [4]).ghosts(1).build()?;
    /// # let mut u = grid.array(|[x]| x);
    /// let sum = u.update_ghosts_while(|_| u.with_ghosts().sum())?;
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Self::update_ghosts`].
    #[track_caller]
    pub fn update_ghosts_while<R>(&mut self, work: impl FnOnce(ArrayView<'_, T, Dim<[usize; N]>>) -> R) -> Result<R> {
        self.grid.clone().update_ghosts_while([self], |[own]| work(own))
    }
}

impl<T: Plain, const N: usize> Array<T, N> {
    /// The grid that it is on.
    pub fn grid(&self) -> &Grid<N> {
        &self.grid
    }

    /// Each of this rank's own cells, with its indices in the whole grid. It makes no MPI call.
    pub fn indexed(&self) -> impl Iterator<Item = ([usize; N], T)> {
        let own = self.grid.0.own;
        let origin = self.grid.own_box().map(|range| range.start);
        let strides = strides(self.grid.0.dims);
        own.rows().flat_map(move |row| {
            let mut cell: [usize; N] = array::from_fn(|axis| row[axis] - own.start[axis] + origin[axis]);
            self.cells[offset(row, strides)..][..own.lens[N - 1]].iter().zip(origin[N - 1]..).map(
                move |(value, last)| {
                    cell[N - 1] = last;
                    (cell, *value)
                },
            )
        })
    }

    /// Calls `change` for each of this rank's own cells, with its indices in the whole grid. It makes no MPI call.
    pub fn for_each_mut(&mut self, mut change: impl FnMut([usize; N], &mut T)) {
        let own = self.grid.0.own;
        let origin = self.grid.own_box().map(|range| range.start);
        let strides = strides(self.grid.0.dims);
        for row in own.rows() {
            let mut cell: [usize; N] = array::from_fn(|axis| row[axis] - own.start[axis] + origin[axis]);
            for value in &mut self.cells[offset(row, strides)..][..own.lens[N - 1]] {
                change(cell, value);
                cell[N - 1] += 1;
            }
        }
    }

    /// Fills the ghosts with the cells that they are copies of. Those beyond the end of an axis that is not periodic stay
    /// as they are. So do those at the edges and corners of the box, unless the grid has
    /// [corners](super::GridBuilder::corners). Collective.
    ///
    /// # Errors
    /// Class `Arg`, on every rank, if their first such calls differ. Class `NoMem` if there is no memory to pack the
    /// cells in. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn update_ghosts(&mut self) -> Result<()> {
        const NAME: &str = "update_ghosts";
        let fields = [self.cells.as_mut_ptr().cast()];
        // SAFETY: the array stays borrowed.
        unsafe { self.grid.start_update::<T>(NAME, &fields)?.finish(NAME, &fields) }
    }

    /// Adds each ghost to the cell that it is a copy of, as a particle code does with what it has deposited. That
    /// includes the edges and corners on any grid. A ghost beyond the end of an axis that is not periodic is a copy of no
    /// cell, and is added to none. The ghosts stay as they are, so clear [all](Self::with_ghosts_mut) before you deposit
    /// again.
    ///
    /// A rank adds its own ghosts first, and then the others' in rank order, so the bits are the same on every library.
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Self::update_ghosts`].
    #[track_caller]
    pub fn add_ghosts_to_owners(&mut self) -> Result<()>
    where
        T: AddAssign,
    {
        const NAME: &str = "add_ghosts_to_owners";
        let turn = self.grid.0.comm.begin_collective(NAME, |call| call.element_type::<T>())?;
        let mut lent = self.grid.lend_mover::<T>(turn.guard(), NAME, Purpose::Add)?;
        // SAFETY: the array is on the mover's grid.
        unsafe { lent.mover().start(turn.guard(), &[self.cells.as_mut_ptr().cast()]) }?;
        lent.mover().finish_by_adding(turn.guard(), &mut self.cells)
    }

    /// Copies the whole array into `other`, which is on a grid with the same shape and the same ranks, but may be split in
    /// any other way. The ghosts of `other` stay as they are.
    ///
    /// It does the job of `MPI_Alltoallw` with subarrays. The cells go in rounds, so it needs no more memory than one
    /// more copy of a rank's box, or 1 MiB if that is more. Collective.
    ///
    /// # Errors
    /// These come on every rank: class `Dims` if the shapes differ, and class `Comm` if the ranks do. Also those of
    /// [`Self::update_ghosts`].
    #[doc(alias("MPI_Alltoallw", "transpose"))]
    #[track_caller]
    pub fn redistribute_into(&self, other: &mut Self) -> Result<()> {
        const NAME: &str = "redistribute_into";
        let to = &other.grid;
        let turn =
            self.grid.0.comm.begin_collective(NAME, |call| call.element_type::<T>().add(format_args!("to {to:?}")))?;
        let mut lent = self.grid.lend_mover::<T>(turn.guard(), NAME, Purpose::Redistribute { to })?;
        // SAFETY: the arrays are on the mover's two grids, and stay borrowed.
        unsafe {
            lent.mover().move_in_pieces(turn.guard(), self.cells.as_ptr().cast(), other.cells.as_mut_ptr().cast())
        }
    }
}

impl<T, const N: usize> fmt::Debug for Array<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Array").field("grid", &self.grid).finish_non_exhaustive()
    }
}
