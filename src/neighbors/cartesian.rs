//! Ranks on a grid. The standard numbers them row by row, so questions about a grid need no call.

use std::ffi::c_int;
use std::fmt::Display;
use std::ops::Deref;

use crate::api::{self, MPI_Comm};
use crate::{Communicator, Error, MpiErrorClass, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Grid {
    dims: Vec<i32>,
    periods: Vec<bool>,
}

impl Grid {
    /// # Safety
    /// A live Cartesian communicator, inside the gate.
    pub(super) unsafe fn of(comm: MPI_Comm) -> Result<Self> {
        let mut count = 0;
        // SAFETY: as for this function.
        unsafe { api::MPI_Cartdim_get(comm, &mut count) }?;
        let [mut dims, mut periods, mut coords] = [(); 3].map(|()| vec![0; count as usize]);
        // SAFETY: the same, and the arrays are as long as MPI has said.
        unsafe { api::MPI_Cart_get(comm, count, dims.as_mut_ptr(), periods.as_mut_ptr(), coords.as_mut_ptr()) }?;
        Ok(Self { dims, periods: periods.into_iter().map(|period| period != 0).collect() })
    }

    fn stride(&self, dimension: usize) -> i32 {
        self.dims[dimension + 1..].iter().product()
    }

    fn coordinate(&self, rank: i32, dimension: usize) -> i32 {
        rank / self.stride(dimension) % self.dims[dimension]
    }

    /// The coordinate, wrapped if the dimension is periodic.
    fn inside(&self, dimension: usize, coordinate: i64) -> Option<i32> {
        let len = i64::from(self.dims[dimension]);
        (self.periods[dimension] || (0..len).contains(&coordinate)).then(|| coordinate.rem_euclid(len) as i32)
    }

    fn step(&self, rank: i32, dimension: usize, steps: i64) -> i32 {
        let here = self.coordinate(rank, dimension);
        let there = self.inside(dimension, i64::from(here) + steps);
        there.map_or(Communicator::PROC_NULL, |there| rank + (there - here) * self.stride(dimension))
    }

    pub(super) fn neighbors(&self, rank: i32) -> Vec<i32> {
        (0..self.dims.len()).flat_map(|dimension| [-1, 1].map(|side| self.step(rank, dimension, side))).collect()
    }

    pub(super) fn has_a_short_ring(&self) -> bool {
        self.dims.iter().zip(&self.periods).any(|(len, periodic)| *periodic && *len <= 2)
    }
}

/// A [`Communicator`] whose ranks lie on a grid, with the last coordinate running fastest.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// let mut dims = [0, 0];
/// cobre_mpi::dims_create(world.size(), &mut dims)?;
/// let grid = world.cart_create(&dims, &[true, false], false)?.expect("the grid has room for all");
/// let ((above, below), mut from_above) = (grid.shift(0, 1)?, [0]);
/// grid.sendrecv(&[grid.rank()], below, 0, &mut from_above, above, 0)?;
/// assert_eq!(from_above, [above]);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CartesianCommunicator {
    comm: Communicator,
    grid: Grid,
}

pub(super) fn bad_dims(operation: &str, problem: impl Display) -> Error {
    Error::invalid(MpiErrorClass::Dims, operation, problem)
}

/// Flags as C takes them.
fn one_for_each(operation: &str, argument: &str, flags: &[bool], dims: &[i32]) -> Result<Vec<c_int>> {
    let problem = format_args!("{argument} has {} entries for {} dimensions", flags.len(), dims.len());
    if flags.len() == dims.len() {
        Ok(flags.iter().map(|flag| c_int::from(*flag)).collect())
    } else {
        Err(bad_dims(operation, problem))
    }
}

impl Communicator {
    /// Lays the ranks on a grid with these lengths, which wraps round in the dimensions that `periods` names.
    /// Collective. Ranks that are left over get `None`. With `reorder` the library may renumber the ranks.
    #[doc(alias = "MPI_Cart_create")]
    pub fn cart_create(&self, dims: &[i32], periods: &[bool], reorder: bool) -> Result<Option<CartesianCommunicator>> {
        const NAME: &str = "cart_create";
        self.announce(NAME, |call| call.add(format_args!("dims {dims:?}, periods {periods:?}")))?;
        let periods = one_for_each(NAME, "periods", periods, dims)?;
        let needed = dims.iter().try_fold(1_i32, |ranks, len| ranks.checked_mul(*len).filter(|_| *len > 0));
        let count = c_int::try_from(dims.len()).unwrap_or(0);
        if count == 0 || needed.is_none_or(|ranks| ranks > self.size()) {
            let problem = format_args!("dims is {dims:?}, but must be positive lengths that fit {} ranks", self.size());
            return Err(bad_dims(NAME, problem));
        }
        // SAFETY: a live communicator, and checked arrays.
        let made = Self::construct(NAME, |new| unsafe {
            api::MPI_Cart_create(self.as_raw(), count, dims.as_ptr(), periods.as_ptr(), reorder.into(), new)
        })?;
        Ok(made.and_then(|made| made.as_cartesian()))
    }

    /// This communicator as a grid, if it is one. A duplicate of a grid is.
    pub fn as_cartesian(&self) -> Option<CartesianCommunicator> {
        Some(CartesianCommunicator { grid: self.neighbors()?.grid.clone()?, comm: self.clone() })
    }
}

impl CartesianCommunicator {
    /// The length of each dimension.
    #[doc(alias = "MPI_Cart_get")]
    pub fn dims(&self) -> &[i32] {
        &self.grid.dims
    }

    /// Whether each dimension wraps round.
    pub fn periods(&self) -> &[bool] {
        &self.grid.periods
    }

    /// Where this rank lies.
    pub fn coords(&self) -> Vec<i32> {
        self.coords_of(self.rank()).unwrap_or_default()
    }

    /// Where a rank lies, if there is such a rank.
    #[doc(alias = "MPI_Cart_coords")]
    pub fn coords_of(&self, rank: i32) -> Option<Vec<i32>> {
        let coords = (0..self.dims().len()).map(|dimension| self.grid.coordinate(rank, dimension));
        (0..self.size()).contains(&rank).then(|| coords.collect())
    }

    /// The rank that lies there, if any does. Periodic dimensions wrap round.
    #[doc(alias = "MPI_Cart_rank")]
    pub fn rank_at(&self, coords: &[i32]) -> Option<i32> {
        let part =
            |dimension| Some(self.grid.inside(dimension, coords[dimension].into())? * self.grid.stride(dimension));
        (coords.len() == self.dims().len()).then(|| (0..coords.len()).map(part).sum())?
    }

    /// The source and the destination of data that moves `steps` along a dimension. Beyond an edge they are
    /// [`Communicator::PROC_NULL`].
    #[doc(alias = "MPI_Cart_shift")]
    pub fn shift(&self, dimension: usize, steps: i32) -> Result<(i32, i32)> {
        if dimension >= self.dims().len() {
            return Err(bad_dims(
                "shift",
                format_args!("dimension is {dimension}, but there are {}", self.dims().len()),
            ));
        }
        Ok([-1, 1].map(|side| self.grid.step(self.rank(), dimension, side * i64::from(steps))).into())
    }

    /// Cuts the grid into smaller ones that have the dimensions which `keep` names, at least one. Collective.
    #[doc(alias = "MPI_Cart_sub")]
    pub fn sub(&self, keep: &[bool]) -> Result<Self> {
        self.announce("sub", |call| call.add(format_args!("{keep:?}")))?;
        let flags = one_for_each("sub", "keep", keep, self.dims())?;
        if !keep.contains(&true) {
            return Err(bad_dims("sub", "keep names no dimension"));
        }
        // SAFETY: a live grid, and a flag for each dimension.
        let part = Communicator::construct_always("sub", |new| unsafe {
            api::MPI_Cart_sub(self.as_raw(), flags.as_ptr(), new)
        })?;
        part.as_cartesian().ok_or_else(|| Error::Internal("sub: MPI gave no grid".into()))
    }
}

impl Deref for CartesianCommunicator {
    type Target = Communicator;

    fn deref(&self) -> &Communicator {
        &self.comm
    }
}
