//! A vector that knows which rank each part came from.

use std::ops::Index;

use crate::base::blocks::prefix_displs;

/// One part from each rank, in one vector and in rank order. `parts[rank]` is that rank's part, as a slice.
///
/// Its methods make no MPI call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parts<T> {
    all: Vec<T>,
    /// Where each part starts, and then where the last one ends.
    bounds: Vec<usize>,
}

impl<T> Parts<T> {
    pub(super) fn new(all: Vec<T>, counts: &[usize]) -> Self {
        Self { all, bounds: prefix_displs(&[counts, &[0]].concat()) }
    }

    /// Each rank's part, in rank order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        self.bounds.windows(2).map(|pair| &self.all[pair[0]..pair[1]])
    }

    /// The length of each rank's part.
    pub fn counts(&self) -> Vec<usize> {
        self.iter().map(<[T]>::len).collect()
    }

    /// The elements of all the parts, one part after another.
    pub fn as_slice(&self) -> &[T] {
        &self.all
    }

    /// The elements of all the parts, as a vector. Nothing is copied.
    pub fn into_vec(self) -> Vec<T> {
        self.all
    }
}

impl<T> Index<usize> for Parts<T> {
    type Output = [T];

    fn index(&self, rank: usize) -> &[T] {
        &self.all[self.bounds[rank]..self.bounds[rank + 1]]
    }
}
