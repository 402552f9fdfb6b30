//! Communicators whose ranks lie on a grid.

use std::ffi::c_int;
use std::ops::Deref;

use super::communicator::Communicator;
use super::grid::{Grid, bad_dims};
use crate::api;
use crate::error::{Error, Result};

/// A [`Communicator`] whose ranks lie on a grid, with the last coordinate running fastest.
///
/// Make one with [`Communicator::cart_create`]. It has all of a communicator's methods too. Of its own methods only
/// [`sub`](Self::sub) is collective. The others work their answers out, and make no MPI call.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// // A grid of two dimensions that is as square as can be, and wraps round in the first.
/// let mut dims = [0, 0];
/// cobre_mpi::dims_create(world.size(), &mut dims)?;
/// let grid = world.cart_create(&dims, &[true, false], false)?.expect("the grid has room for all");
///
/// // Every rank passes its number one step along the first dimension.
/// let (source, dest) = grid.shift(0, 1)?;
/// let mut received = [0];
/// grid.sendrecv(&[grid.rank()], dest, 0, &mut received, source, 0)?;
/// assert_eq!(received, [source]);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CartesianCommunicator {
    comm: Communicator,
    grid: Grid,
}

#[inline]
fn check_one_for_each(operation: &str, argument: &str, entries: usize, dims: &[i32]) -> Result<()> {
    if entries != dims.len() {
        return Err(bad_dims(
            operation,
            format_args!("{argument} has {entries} entries for {} dimensions", dims.len()),
        ));
    }
    Ok(())
}

/// Checks that there is a flag for each dimension, and gives the flags as C takes them.
#[inline]
fn one_for_each(operation: &str, argument: &str, flags: &[bool], dims: &[i32]) -> Result<Vec<c_int>> {
    check_one_for_each(operation, argument, flags.len(), dims)?;
    Ok(flags.iter().map(|flag| c_int::from(*flag)).collect())
}

/// Whether the lengths make a grid of at most `size` ranks.
#[inline]
fn fits(dims: &[i32], size: i32) -> bool {
    if dims.is_empty() || dims.len() > c_int::MAX as usize || dims.iter().any(|len| *len <= 0) {
        return false;
    }
    let ranks = dims.iter().try_fold(1_i32, |ranks, len| ranks.checked_mul(*len));
    ranks.is_some_and(|ranks| ranks <= size)
}

impl Communicator {
    /// Lays the ranks on a grid with the lengths in `dims`, which wraps round in the dimensions where `periods` is
    /// true. Ranks that are left over get `None`. With `reorder` the library may renumber the ranks.
    ///
    /// Calls `MPI_Cart_create`. Collective.
    ///
    /// # Errors
    /// Class `Dims` if there is no dimension, a length is not positive, the grid needs more ranks than there are, or
    /// `periods` is not as long as `dims`. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Cart_create")]
    #[track_caller]
    #[inline]
    pub fn cart_create(&self, dims: &[i32], periods: &[bool], reorder: bool) -> Result<Option<CartesianCommunicator>> {
        const NAME: &str = "cart_create";
        let _turn = self.begin_collective(NAME, |call| call.add(format_args!("dims {dims:?}, periods {periods:?}")))?;
        let periods = one_for_each(NAME, "periods", periods, dims)?;
        if !fits(dims, self.size()) {
            let problem = format_args!("dims is {dims:?}, but must be positive lengths that fit {} ranks", self.size());
            return Err(bad_dims(NAME, problem));
        }
        let count = dims.len() as c_int;
        // SAFETY: a live communicator, and checked arrays.
        let made = self.construct(NAME, |new| unsafe {
            api::MPI_Cart_create(self.as_raw(), count, dims.as_ptr(), periods.as_ptr(), reorder.into(), new)
        })?;
        Ok(made.and_then(|made| made.as_cartesian()))
    }

    /// This communicator as a grid, if it is one. A duplicate of a grid is one too. It makes no MPI call.
    #[inline]
    pub fn as_cartesian(&self) -> Option<CartesianCommunicator> {
        Some(CartesianCommunicator { grid: self.neighbors()?.grid.clone()?, comm: self.clone() })
    }
}

impl CartesianCommunicator {
    /// The length of each dimension, as `MPI_Cart_get` gives them.
    #[doc(alias("MPI_Cart_get", "MPI_Cartdim_get"))]
    #[inline]
    pub fn dims(&self) -> &[i32] {
        &self.grid.dims
    }

    /// Whether each dimension wraps round, as `MPI_Cart_get` tells it.
    #[inline]
    pub fn periods(&self) -> &[bool] {
        &self.grid.periods
    }

    /// This rank's coordinates, as `MPI_Cart_get` gives them.
    #[inline]
    pub fn coords(&self) -> Vec<i32> {
        self.coords_of(self.rank()).unwrap_or_default()
    }

    /// Any rank's coordinates, as `MPI_Cart_coords` gives them. `None` if there is no such rank.
    #[doc(alias = "MPI_Cart_coords")]
    #[inline]
    pub fn coords_of(&self, rank: i32) -> Option<Vec<i32>> {
        if !(0..self.size()).contains(&rank) {
            return None;
        }
        Some((0..self.dims().len()).map(|dimension| self.grid.coordinate(rank, dimension)).collect())
    }

    /// The rank at these coordinates, as `MPI_Cart_rank` gives it. Periodic dimensions wrap round.
    ///
    /// `None` if the place is beyond an edge, or there is not one coordinate for each dimension.
    #[doc(alias = "MPI_Cart_rank")]
    #[inline]
    pub fn rank_at(&self, coords: &[i32]) -> Option<i32> {
        if coords.len() != self.dims().len() {
            return None;
        }
        let mut rank = 0;
        for (dimension, &coordinate) in coords.iter().enumerate() {
            rank += self.grid.wrap(dimension, coordinate.into())? * self.grid.stride(dimension);
        }
        Some(rank)
    }

    /// The source and the destination of data that moves `steps` along a dimension, as `MPI_Cart_shift` gives them.
    /// Beyond an edge they are [`Communicator::PROC_NULL`], which need not equal [`api::MPI_PROC_NULL`].
    ///
    /// # Errors
    /// Class `Dims` if the grid has no such dimension.
    #[doc(alias = "MPI_Cart_shift")]
    #[inline]
    pub fn shift(&self, dimension: usize, steps: i32) -> Result<(i32, i32)> {
        let count = self.dims().len();
        if dimension >= count {
            return Err(bad_dims("shift", format_args!("dimension is {dimension}, but there are {count}")));
        }
        let source = self.grid.step(self.rank(), dimension, -i64::from(steps));
        let dest = self.grid.step(self.rank(), dimension, i64::from(steps));
        Ok((source, dest))
    }

    /// Does what [`Self::shift`] does, for data that moves in several dimensions at once: `steps[d]` along dimension `d`.
    /// So `&[1, 1]` gives the neighbours at two opposite corners.
    ///
    /// # Errors
    /// Class `Dims` unless there is a step for each dimension.
    #[inline]
    pub fn diagonal_shift(&self, steps: &[i32]) -> Result<(i32, i32)> {
        check_one_for_each("diagonal_shift", "steps", steps.len(), self.dims())?;
        let peer = |direction: i64| {
            let mut rank = self.rank();
            for (dimension, &step) in steps.iter().enumerate() {
                rank = self.grid.step(rank, dimension, direction * i64::from(step));
                if rank == Communicator::PROC_NULL {
                    break;
                }
            }
            rank
        };
        Ok((peer(-1), peer(1)))
    }

    /// Cuts the grid into smaller ones, such as its rows, and gives the one that this rank is in. They have the
    /// dimensions where `keep` is true.
    ///
    /// Calls `MPI_Cart_sub`. Collective.
    ///
    /// # Errors
    /// Class `Dims` unless `keep` has a flag for each dimension, and at least one is true. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Cart_sub")]
    #[track_caller]
    #[inline]
    pub fn sub(&self, keep: &[bool]) -> Result<Self> {
        let _turn = self.begin_collective("sub", |call| call.add(format_args!("{keep:?}")))?;
        let flags = one_for_each("sub", "keep", keep, self.dims())?;
        if !keep.contains(&true) {
            return Err(bad_dims("sub", "keep names no dimension"));
        }
        // SAFETY: a live grid, and a flag for each dimension.
        let part =
            self.construct_always("sub", |new| unsafe { api::MPI_Cart_sub(self.as_raw(), flags.as_ptr(), new) })?;
        part.as_cartesian().ok_or_else(|| Error::Internal("sub: MPI gave no grid".into()))
    }
}

impl Deref for CartesianCommunicator {
    type Target = Communicator;

    #[inline]
    fn deref(&self) -> &Communicator {
        &self.comm
    }
}
