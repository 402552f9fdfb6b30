//! The arithmetic of a Cartesian grid. The standard numbers its ranks row by row, so no MPI call is needed for it.

use std::fmt::Display;

use super::communicator::Communicator;
use crate::api::{self, MPI_Comm};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::CallGuard;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Grid {
    pub(super) dims: Vec<i32>,
    pub(super) periods: Vec<bool>,
}

pub(super) fn bad_dims(operation: &str, problem: impl Display) -> Error {
    Error::invalid(MpiErrorClass::Dims, operation, problem)
}

impl Grid {
    /// # Safety
    /// The handle is a live Cartesian communicator.
    #[inline]
    pub(super) unsafe fn of(_: &CallGuard, comm: MPI_Comm) -> Result<Self> {
        let mut count = 0;
        // SAFETY: the caller vouches for the handle.
        unsafe { api::MPI_Cartdim_get(comm, &mut count) }?;
        let mut dims = vec![0; count as usize];
        let mut periods = vec![0; count as usize];
        let mut coords = vec![0; count as usize];
        // SAFETY: the arrays are as long as MPI has said.
        unsafe { api::MPI_Cart_get(comm, count, dims.as_mut_ptr(), periods.as_mut_ptr(), coords.as_mut_ptr()) }?;
        Ok(Self { dims, periods: periods.into_iter().map(|period| period != 0).collect() })
    }

    /// The difference between two ranks that are one step apart along a dimension.
    #[inline]
    pub(super) fn stride(&self, dimension: usize) -> i32 {
        self.dims[dimension + 1..].iter().product()
    }

    #[inline]
    pub(super) fn coordinate(&self, rank: i32, dimension: usize) -> i32 {
        rank / self.stride(dimension) % self.dims[dimension]
    }

    /// The coordinate, wrapped round if the dimension is periodic. `None` if it is beyond an edge.
    #[inline]
    pub(super) fn wrap(&self, dimension: usize, coordinate: i64) -> Option<i32> {
        let len = i64::from(self.dims[dimension]);
        let is_inside = self.periods[dimension] || (0..len).contains(&coordinate);
        if is_inside { Some(coordinate.rem_euclid(len) as i32) } else { None }
    }

    /// The rank that lies `steps` from `rank` along a dimension.
    #[inline]
    pub(super) fn step(&self, rank: i32, dimension: usize, steps: i64) -> i32 {
        let here = self.coordinate(rank, dimension);
        match self.wrap(dimension, i64::from(here) + steps) {
            Some(there) => rank + (there - here) * self.stride(dimension),
            None => Communicator::PROC_NULL,
        }
    }

    /// For each dimension, the rank below and the rank above.
    #[inline]
    pub(super) fn neighbors(&self, rank: i32) -> Vec<i32> {
        let sides = |dimension| [self.step(rank, dimension, -1), self.step(rank, dimension, 1)];
        (0..self.dims.len()).flat_map(sides).collect()
    }

    #[inline]
    pub(super) fn has_a_short_ring(&self) -> bool {
        self.dims.iter().zip(&self.periods).any(|(len, periodic)| *periodic && *len <= 2)
    }
}
