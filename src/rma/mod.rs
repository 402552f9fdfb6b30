//! One-sided access: windows of memory that other ranks read and write, a counter, a mutex, and a shared table.
//!
//! Other ranks reach a rank's part of a [`Window`] only inside a *phase*, which all ranks enter and leave together. A
//! phase borrows the window mutably, so no slice of it ever sees its elements change.
//!
//! ```
//! use cobre_mpi::{ReduceOp, rma};
//! # let mpi = cobre_mpi::Mpi::init()?;
//! # let world = mpi.world();
//! let mut window = rma::Window::<f64>::allocate(&world, 2)?;
//! let terms = [1.0, 0.5];
//!
//! // Every rank adds its terms to rank 0's part.
//! window.fence(|epoch| epoch.accumulate(&terms, 0, 0, ReduceOp::Sum))?;
//! if world.rank() == 0 {
//!     assert_eq!(window.local()[0], f64::from(world.size()));
//! }
//! # Ok::<(), cobre_mpi::Error>(())
//! ```
//!
//! | For | Use |
//! |---|---|
//! | Many transfers that need only be complete at the end | [`Window::fence`] |
//! | Transfers that are complete at once, and atomic operations that give the old value | [`Window::passive`] |
//! | Handing out numbers, such as those of tasks | [`Counter`] |
//! | Letting one rank at a time do something | [`Mutex`] |
//! | One copy on each node of data that is only read | [`SharedTable`] |
//! | Plain loads and stores between the ranks of a node | [`SharedWindow`](crate::SharedWindow) |
//!
//! # Operations that meet
//!
//! Accumulates, fetches, swaps and compare-and-swaps are atomic for each element. MPI promises that only if all those
//! that change one element at the same time are of the same kind, with the same [`ReduceOp`](crate::ReduceOp). A put or
//! a get is not atomic. If operations meet in any other way, each element involved ends with some value of its type,
//! which may be a mixture of bytes, and nothing else goes wrong.
//!
//! In a `Max` or a `Min` of floats a NaN wins, whether it is in the data or in the window. The libraries do not promise
//! that, so in place of MPI's call this crate takes a lock on the target's part and combines the elements itself.
//!
//! # A rank that is computing
//!
//! Some libraries serve an operation only when its target next calls MPI: all of them over TCP, and
//! [MPICH 4.0](crate::library::Defect::PassiveNeedsTarget) even within a node. If all ranks are on one node, a put, a
//! get, a [`Counter`] and a [`Mutex`] never wait like that.
#![doc = include_str!("borrowing.md")]

mod allocate;
mod atomics;
mod combining;
mod counter;
mod fence;
mod handle;
mod lock;
mod mutex;
mod pages;
mod passive;
mod phase;
mod raw;
mod registry;
mod room;
mod shared_window;
mod table;
mod targets;
mod window;
mod words;

pub use counter::Counter;
pub use fence::FenceEpoch;
pub use mutex::Mutex;
pub use passive::PassiveEpoch;
pub(crate) use registry::{free_all_windows, freeing_windows_waits, has_live_windows, unlock_all_windows};
pub use table::SharedTable;
pub use window::Window;

/// What the crate's root exports.
pub(crate) mod shared {
    pub use super::lock::{LockAllGuard, LockGuard, LockType};
    pub use super::shared_window::SharedWindow;
}
