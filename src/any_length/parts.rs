//! A vector that knows which rank each part came from.

use std::ops::Index;

use crate::blocks::prefix_displs;

/// One part from each rank, in one vector and in rank order. `parts[rank]` is a slice.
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

    /// Each rank's part.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        self.bounds.windows(2).map(|pair| &self.all[pair[0]..pair[1]])
    }

    /// The length of each.
    pub fn counts(&self) -> Vec<usize> {
        self.iter().map(<[T]>::len).collect()
    }

    /// All the elements.
    pub fn as_slice(&self) -> &[T] {
        &self.all
    }

    /// All the elements, with no copy.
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
