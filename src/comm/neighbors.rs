//! A rank's neighbours on a grid or in a graph.

use super::grid::Grid;
use crate::api::{self, MPI_Comm};
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// The ranks that one rank deals with in a neighbourhood collective, in the order of their blocks.
///
/// [`Communicator::neighbors`](crate::Communicator::neighbors) gives it, and its methods make no MPI call. On a grid
/// both lists are the same: for each dimension the rank below and the rank above, with
/// [`PROC_NULL`](crate::Communicator::PROC_NULL) beyond an edge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Neighbors {
    sources: Vec<i32>,
    destinations: Vec<i32>,
    pub(super) grid: Option<Grid>,
}

impl Neighbors {
    /// The ranks that this rank receives from.
    #[inline]
    pub fn sources(&self) -> &[i32] {
        &self.sources
    }

    /// The ranks that this rank sends to.
    #[inline]
    pub fn destinations(&self) -> &[i32] {
        &self.destinations
    }

    /// Whether some rank lies on both sides of another. All ranks agree on this.
    #[inline]
    pub(crate) fn repeat(&self) -> bool {
        self.grid.as_ref().is_some_and(Grid::has_a_short_ring)
    }

    /// Where neighbours [repeat](Self::repeat), the slot of the other side in the same dimension: a block that leaves
    /// by one side arrives by the other. Elsewhere it is the same slot.
    #[inline]
    pub(crate) fn opposite(&self, slot: usize) -> usize {
        if self.repeat() { slot ^ 1 } else { slot }
    }

    /// # Safety
    /// The handle is a live communicator.
    #[inline]
    pub(super) unsafe fn of(guard: &CallGuard, comm: MPI_Comm, rank: i32) -> Result<Option<Self>> {
        let mut kind = 0;
        // SAFETY: the caller vouches for the handle, and MPI says what kind it is.
        unsafe {
            api::MPI_Topo_test(comm, &mut kind)?;
            match kind {
                api::MPI_CART => Ok(Some(Self::on_grid(Grid::of(guard, comm)?, rank))),
                api::MPI_DIST_GRAPH => Ok(Some(Self::in_graph(guard, comm)?)),
                _ => Ok(None),
            }
        }
    }

    #[inline]
    fn on_grid(grid: Grid, rank: i32) -> Self {
        let sides = grid.neighbors(rank);
        Self { sources: sides.clone(), destinations: sides, grid: Some(grid) }
    }

    /// # Safety
    /// The handle is a live distributed graph.
    #[inline]
    unsafe fn in_graph(_: &CallGuard, comm: MPI_Comm) -> Result<Self> {
        let mut in_degree = 0;
        let mut out_degree = 0;
        // SAFETY: the caller vouches for the handle.
        unsafe { api::MPI_Dist_graph_neighbors_count(comm, &mut in_degree, &mut out_degree, &mut 0) }?;
        let mut sources = vec![0; in_degree as usize];
        let mut destinations = vec![0; out_degree as usize];
        // SAFETY: the arrays are as long as MPI has said.
        unsafe {
            api::MPI_Dist_graph_neighbors(
                comm,
                in_degree,
                sources.as_mut_ptr(),
                api::MPI_UNWEIGHTED(),
                out_degree,
                destinations.as_mut_ptr(),
                api::MPI_UNWEIGHTED(),
            )
        }?;
        Ok(Self { sources, destinations, grid: None })
    }
}
