//! MPI for Rust: one program, the same right answer on every MPI library, at the cost of the C call.
//!
//! ```
//! # #[cfg(not(feature = "any-mpi"))] fn main() {}
//! # #[cfg(feature = "any-mpi")]
//! use cobre_mpi::{Mpi, ReduceOp, Result, ThreadLevel};
//!
//! # #[cfg(feature = "any-mpi")]
//! fn main() -> Result<()> {
//!     // Every rank runs the closure. If one of them fails, the whole job ends.
//!     Mpi::run(ThreadLevel::Funneled, |mpi| {
//!         let world = mpi.world();
//!
//!         // Rank 0 chooses a number, and broadcasts it.
//!         let mut terms = [if world.rank() == 0 { 1000 } else { 0 }];
//!         world.broadcast(&mut terms, 0)?;
//!
//!         // Each rank adds up its share of the terms, and an allreduce gives all of them the total.
//!         let share: i32 = (world.rank()..terms[0]).step_by(world.size() as usize).sum();
//!         let total = world.allreduce_scalar(share, ReduceOp::Sum)?;
//!         assert_eq!(total, 499_500);
//!         Ok(())
//!     })
//! }
//! ```
//!
//! Build it with `cargo build --release`, and launch it with `mpiexec -n 4 target/release/my-program`. The package's
//! `docs` folder has the manual, which starts with `tutorial.md`. To find the call for a C procedure, search this
//! reference for its C name.
//!
#![cfg_attr(feature = "any-mpi", doc = include_str!("contents.md"))]
//!
//! Everything but [`backend`] and [`slurm`] needs the `mpi` feature, which is on by default, or `portable`. With
//! `portable` the build needs only Rust, and the program loads whichever MPI library launches it. A library turns on
//! `any-mpi`, which leaves that choice to its user.

// `eprintln!` writes a line in pieces, between which other ranks' lines get. `base::stderr` writes it whole.
#![warn(clippy::print_stderr)]

// `docs/development.md` gives the modules' layers, and `tests/layers` holds the source to them.
mod base;

cfg_if::cfg_if! {
    if #[cfg(feature = "any-mpi")] {
        pub mod api;
        mod shared_memory;
        pub mod library;
        mod lifecycle;
        mod error;
        mod data;
        mod diagnostics;
        mod comm;
        pub mod request;
        mod engine;
        pub mod ops;
        pub mod io;
        pub mod rma;
        mod init;
        #[cfg(feature = "ndarray")]
        pub mod grid;
        pub mod halo;
        mod handshake;
        pub mod rte;
        pub mod trace;
        mod launch;
        pub mod testing;
    }
}

// Outside `cfg_if!`, so that rustc tells a program which feature a missing name needs.
#[cfg(feature = "ferrompi-requests")]
pub use ops::compat::{PersistentRequest, Request};
#[cfg(feature = "serde")]
pub use ops::dynamic::bulk;
#[cfg(feature = "any-mpi")]
pub use {
    backend::FerrompiBackend,
    base::plain::Plain,
    comm::{CartesianCommunicator, Communicator, Comparison, Group, Info, Neighbors, SplitType, dims_create},
    data::{ExactSum, Layout, Located, ReduceOp, Reducible, Reduction, Sendable, UserOp},
    error::{Error, MpiErrorClass, Result, catch_panic},
    handshake::handshake,
    init::{HostEntry, Mpi, SlurmInfo, TopologyInfo},
    lifecycle::ThreadLevel,
    ops::dynamic::parts::Parts,
    ops::inter::{InterCommunicator, Root},
    ops::p2p::{array_exchange::ArrayExchange, cells::Cells, transfers::Transfer},
    request::{Pending, PendingSet, Plan, Scope, scope, status::Status, try_scope},
    rma::shared::{LockAllGuard, LockGuard, LockType, SharedWindow},
};

pub mod backend;

/// The `cobre-mpi` command. It is no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(all(feature = "any-mpi", any(fuzzing, test)))]
#[doc(hidden)]
pub mod fuzzing;

pub use base::element::{DatatypeTag, MpiDatatype};
pub use base::slurm;
