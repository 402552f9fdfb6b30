//! Making a grid.

use std::array;

use super::handle::Grid;
use super::split::{Split, choose_ranks};
use crate::base::digest;
use crate::comm::Communicator;
use crate::error::{Error, MpiErrorClass, Result};

const NAME: &str = "Grid::build";

/// The settings of a new [`Grid`], from [`Grid::new`]. Only [`Self::build`] makes MPI calls.
#[derive(Clone, Debug)]
#[must_use = "it does nothing until it is built"]
pub struct GridBuilder<'a, const N: usize> {
    comm: &'a Communicator,
    /// Its `ranks` are 0 where they are still to be chosen.
    split: Split<N>,
    whole: [bool; N],
}

impl<const N: usize> Grid<N> {
    /// Begins a grid with that many cells along each axis, on the ranks of `comm`. Unless the builder is told otherwise,
    /// no axis is periodic, there are no ghosts, and any axis may be split.
    #[expect(clippy::new_ret_no_self, reason = "a grid can only be made with its builder")]
    pub fn new(comm: &Communicator, shape: [usize; N]) -> GridBuilder<'_, N> {
        const { assert!(N > 0, "a grid has at least one dimension") };
        GridBuilder {
            comm,
            whole: [false; N],
            split: Split { shape, ranks: [0; N], periodic: [false; N], ghosts: [0; N], has_corners: false },
        }
    }
}

impl<const N: usize> GridBuilder<'_, N> {
    /// Says which axes wrap round. At the ends of any other axis, the ghosts keep what you put there.
    pub fn periodic(mut self, axes: [bool; N]) -> Self {
        self.split.periodic = axes;
        self
    }

    /// Gives each rank that many layers of ghosts on every side. They may reach beyond its neighbours' boxes.
    pub fn ghosts(self, width: usize) -> Self {
        self.ghosts_by_axis([width; N])
    }

    /// Does what [`Self::ghosts`] does, with a width for each axis.
    pub fn ghosts_by_axis(mut self, widths: [usize; N]) -> Self {
        self.split.ghosts = widths;
        self
    }

    /// Has the ghosts at the edges and corners of a box fetched too, and not only those at its faces.
    pub fn corners(mut self) -> Self {
        self.split.has_corners = true;
        self
    }

    /// Keeps an axis whole on each rank, as a Fourier transform along it needs. It counts from 0.
    ///
    /// # Panics
    /// If there is no such axis.
    #[track_caller]
    pub fn whole(mut self, axis: usize) -> Self {
        assert!(axis < N, "a grid of {N} dimensions has no axis {axis}");
        self.whole[axis] = true;
        self
    }

    /// Says how many ranks share each axis, with 0 where the grid is to choose. If none is 0, they may make fewer than
    /// all the ranks, and the last ranks then have no cells. So with `[1; N]` rank 0 has them all.
    pub fn ranks(mut self, ranks: [usize; N]) -> Self {
        self.split.ranks = ranks;
        self
    }

    /// Makes the grid. It splits the axes so that the largest box is as small as it can be, with its faces.
    ///
    /// Calls `MPI_Allreduce` and `MPI_Comm_dup_with_info`. Collective.
    ///
    /// # Errors
    /// These come on every rank. Class `Arg` if the ranks' settings differ. Class `Dims` if the numbers of ranks do not
    /// fit the communicator or the whole axes, or if there are too many cells to count. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn build(self) -> Result<Grid<N>> {
        let Self { comm, split, whole } = self;
        let Split { shape, ranks, periodic, ghosts, has_corners } = split;
        let corners = if has_corners { "with" } else { "without" };
        let settings = format!(
            "shape {shape:?}, ranks {ranks:?}, whole {whole:?}, periodic {periodic:?}, ghosts {ghosts:?} {corners} corners"
        );
        let _turn = comm.begin_collective(NAME, |call| call.add(&settings))?;
        comm.fail_unless_alike(Ok(()), digest::of_text(&settings), || {
            let problem = format_args!("the ranks' settings differ, and rank {} has {settings}", comm.rank());
            Error::invalid(MpiErrorClass::Arg, NAME, problem)
        })?;

        let with_ghosts = |axis: usize| shape[axis].checked_add(ghosts[axis].checked_mul(2)?);
        let cells = (0..N).try_fold(1_usize, |cells, axis| cells.checked_mul(with_ghosts(axis)?.max(1)));
        if cells.is_none_or(|cells| cells > isize::MAX as usize) {
            let problem = format_args!("a shape of {shape:?} with ghosts of {ghosts:?} has too many cells to count");
            return Err(Error::invalid(MpiErrorClass::Dims, NAME, problem));
        }
        if let Some(axis) = (0..N).find(|axis| whole[*axis] && ranks[*axis] > 1) {
            let problem = format_args!("axis {axis} is to stay whole, but also to have {} ranks", ranks[axis]);
            return Err(Error::invalid(MpiErrorClass::Dims, NAME, problem));
        }
        let ranks = array::from_fn(|axis| if whole[axis] { 1 } else { ranks[axis] });
        let Some(chosen) = choose_ranks(shape, ranks, comm.size_usize()) else {
            let problem =
                format_args!("{} ranks cannot be shared out as {ranks:?}, where 0 is any number", comm.size());
            return Err(Error::invalid(MpiErrorClass::Dims, NAME, problem));
        };
        Ok(Grid::on(comm.duplicate_for(NAME)?, Split { ranks: chosen, ..split }))
    }
}
