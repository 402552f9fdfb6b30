//! Arrays that are split over the ranks, for stencil and spectral codes. It needs the feature `ndarray`.
//!
//! A [`Grid`] gives each rank a box of the cells. An [`Array`] on it holds that box, with a border of ghosts: copies of
//! the cells around it. In every array the last index runs fastest, as in C and NumPy.
//!
//! ```
//! use cobre_mpi::grid::Grid;
//! # let mpi = cobre_mpi::Mpi::init()?;
//! # let world = mpi.world();
//!
//! let grid = Grid::new(&world, [8, 6]).periodic([true, true]).ghosts(1).build()?;
//! let mut old = grid.array(|[x, _]| x as f64);
//! let mut new = grid.zeros();
//!
//! // Each cell becomes the mean of its four neighbours, wherever those are.
//! old.stencil_into(&mut new, |at| (at[[-1, 0]] + at[[1, 0]] + at[[0, -1]] + at[[0, 1]]) / 4.0)?;
//!
//! // On this grid, rank 0 has all the cells.
//! let mut all = Grid::new(&world, [8, 6]).ranks([1, 1]).build()?.zeros();
//! new.redistribute_into(&mut all)?;
//! if world.rank() == 0 {
//!     assert_eq!(all.view().column(0).to_vec(), [2.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 5.0]);
//! }
//! # Ok::<(), cobre_mpi::Error>(())
//! ```
//!
//! | To | Call |
//! |---|---|
//! | Reach the rank's cells | [`Array::view`] or [`Array::with_ghosts`], and their `_mut` forms |
//! | Reach them with their indices in the whole grid | [`Array::indexed`] and [`Array::for_each_mut`] |
//! | Compute each cell from those around it | [`Array::stencil_into`], or [`Array::local_stencil_into`] after setting a boundary |
//! | Fetch the ghosts | [`Array::update_ghosts`], [`Array::update_ghosts_while`], or [`Grid::update_ghosts`] for several arrays |
//! | Add the ghosts to the cells that they are copies of | [`Array::add_ghosts_to_owners`] |
//! | Go to another split of the same shape | [`Array::redistribute_into`] |
//! | Write or read a checkpoint | [`Array::save`] and [`Array::load`] |
//!
//! # How cells move
//!
//! The first call of each kind on a grid works out a plan, which the grid keeps. That takes time and memory in
//! proportion to the ranks that this one exchanges cells with. Cells then pass within a node through shared memory, and
//! to any other rank in one `MPI_Isend` on the grid's own communicator. The library moves them all in checked mode, with
//! `COBRE_MPI_ACCELERATE=0`, if there is no shared memory to spare, and once a process has 128 such plans.
//!
//! All ranks make a grid's collective calls in the same order, with the same element type. So threads that share a grid
//! must order their calls themselves, or have a grid each. From the closure of [`Array::update_ghosts_while`], a call that
//! moves the same grid's cells gives an error of class `Request`.

mod array;
mod builder;
mod handle;
mod mover;
mod npy;
mod plan;
mod split;
mod stencil;

pub use array::Array;
pub use builder::GridBuilder;
pub use handle::Grid;
pub use stencil::Around;
