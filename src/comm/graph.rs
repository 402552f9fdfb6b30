//! Communicators whose ranks make a directed graph.

use std::ffi::c_int;

use super::communicator::Communicator;
use super::info::Info;
use super::ranks::check_distinct;
use crate::api;
use crate::error::Result;

const NAME: &str = "dist_graph_create_adjacent";

impl Communicator {
    /// Makes a communicator of the same ranks as a directed graph, for the neighbourhood collectives.
    ///
    /// Each rank names the ranks that it receives from and those that it sends to, so each edge is named at both its
    /// ends. Either list may be empty. With `reorder` the library may renumber the ranks.
    ///
    /// Calls `MPI_Dist_graph_create_adjacent`, with no weights. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// // A ring, in which each rank receives from the one before it.
    /// let before = (world.rank() - 1).rem_euclid(world.size());
    /// let after = (world.rank() + 1) % world.size();
    /// let ring = world.dist_graph_create_adjacent(&[before], &[after], false)?;
    ///
    /// let mut received = [0];
    /// ring.neighbor_allgather(&[world.rank()], &mut received)?;
    /// assert_eq!(received, [before]);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Rank` if a rank is out of range, or if a list names a rank twice: libraries disagree on which block would
    /// go where. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Dist_graph_create_adjacent")]
    #[track_caller]
    #[inline]
    pub fn dist_graph_create_adjacent(&self, sources: &[i32], destinations: &[i32], reorder: bool) -> Result<Self> {
        self.dist_graph_create_adjacent_with(sources, destinations, reorder, &Info::null())
    }

    /// Does what [`Self::dist_graph_create_adjacent`] does, with hints for the library. Collective.
    ///
    /// # Errors
    /// Those of [`Self::dist_graph_create_adjacent`].
    #[track_caller]
    #[inline]
    pub fn dist_graph_create_adjacent_with(
        &self,
        sources: &[i32],
        destinations: &[i32],
        reorder: bool,
        hints: &Info,
    ) -> Result<Self> {
        let hints = hints.snapshot()?;
        self.check_arguments(NAME, check_distinct(NAME, "sources", sources, self.size()))?;
        self.check_arguments(NAME, check_distinct(NAME, "destinations", destinations, self.size()))?;
        let _turn = self.begin_collective(NAME, |call| {
            call.sends(destinations.iter().map(|to| (*to, 1))).expects(sources.iter().map(|from| (*from, 1)))
        })?;
        // SAFETY: a live communicator, and checked ranks.
        self.construct_always(NAME, |new| unsafe {
            api::MPI_Dist_graph_create_adjacent(
                self.as_raw(),
                sources.len() as c_int,
                sources.as_ptr(),
                api::MPI_UNWEIGHTED(),
                destinations.len() as c_int,
                destinations.as_ptr(),
                api::MPI_UNWEIGHTED(),
                hints.as_raw(),
                reorder.into(),
                new,
            )
        })
    }
}
