//! Communicators in which each rank has neighbours: graphs, and [grids](cartesian).

mod cartesian;
mod dims;

pub use cartesian::CartesianCommunicator;
use cartesian::Grid;
pub use dims::dims_create;

use crate::api::{self, MPI_Comm};
use crate::group::check_distinct;
use crate::{Communicator, Result};

/// The ranks that one rank deals with in a neighbourhood collective, in the order of their blocks.
///
/// On a grid both lists are the same: for each dimension the rank below and the rank above, with
/// [`Communicator::PROC_NULL`] beyond an edge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Neighbors {
    sources: Vec<i32>,
    destinations: Vec<i32>,
    grid: Option<Grid>,
}

impl Neighbors {
    /// The ranks that it receives from.
    pub fn sources(&self) -> &[i32] {
        &self.sources
    }

    /// The ranks that it sends to.
    pub fn destinations(&self) -> &[i32] {
        &self.destinations
    }

    /// Whether a rank lies on both sides of another. All ranks agree on this.
    pub(crate) fn repeat(&self) -> bool {
        self.grid.as_ref().is_some_and(Grid::has_a_short_ring)
    }

    /// # Safety
    /// A live communicator, inside the gate.
    pub(crate) unsafe fn of(comm: MPI_Comm, rank: i32) -> Result<Option<Self>> {
        let mut kind = 0;
        let mut ins = 0;
        let mut outs = 0;
        // SAFETY: as for this function. The arrays are as long as MPI has said.
        unsafe {
            api::MPI_Topo_test(comm, &mut kind)?;
            if kind == api::MPI_CART {
                let grid = Grid::of(comm)?;
                let sides = grid.neighbors(rank);
                return Ok(Some(Self { sources: sides.clone(), destinations: sides, grid: Some(grid) }));
            }
            if kind != api::MPI_DIST_GRAPH {
                return Ok(None);
            }
            api::MPI_Dist_graph_neighbors_count(comm, &mut ins, &mut outs, &mut 0)?;
            let [mut sources, mut destinations] = [ins, outs].map(|count| vec![0; count as usize]);
            let from = sources.as_mut_ptr();
            let to = destinations.as_mut_ptr();
            let unweighted = api::MPI_UNWEIGHTED();
            api::MPI_Dist_graph_neighbors(comm, ins, from, unweighted, outs, to, unweighted)?;
            Ok(Some(Self { sources, destinations, grid: None }))
        }
    }
}

impl Communicator {
    /// The same ranks as a directed graph, for neighbourhood collectives. Collective.
    ///
    /// Each edge is named at both its ends. A list may be empty, but may not name a rank twice: libraries disagree
    /// on which block would go where. With `reorder` the library may renumber the ranks.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let [before, after] = [-1, 1].map(|step| (world.rank() + step).rem_euclid(world.size()));
    /// let (ring, mut got) = (world.dist_graph_create_adjacent(&[before], &[after], false)?, [0]);
    /// ring.neighbor_allgather(&[world.rank()], &mut got)?;
    /// assert_eq!(got, [before]);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    #[doc(alias = "MPI_Dist_graph_create_adjacent")]
    pub fn dist_graph_create_adjacent(&self, sources: &[i32], destinations: &[i32], reorder: bool) -> Result<Self> {
        const NAME: &str = "dist_graph_create_adjacent";
        let check = |argument, ranks| check_distinct(NAME, argument, ranks, self.size());
        self.announce_fault(NAME, check("sources", sources).and(check("destinations", destinations)))?;
        self.announce(NAME, |call| {
            call.sends(destinations.iter().map(|to| (*to, 1))).expects(sources.iter().map(|from| (*from, 1)))
        })?;
        let [(ins, from), (outs, to)] = [sources, destinations].map(|ranks| (ranks.len() as i32, ranks.as_ptr()));
        // SAFETY: a live communicator, and checked ranks.
        Self::construct_always(NAME, |new| unsafe {
            let comm = self.as_raw();
            let unweighted = api::MPI_UNWEIGHTED();
            let info = api::MPI_INFO_NULL;
            api::MPI_Dist_graph_create_adjacent(
                comm,
                ins,
                from,
                unweighted,
                outs,
                to,
                unweighted,
                info,
                reorder.into(),
                new,
            )
        })
    }
}
