//! MPI for Rust: one program, the same right answer on every MPI library, at the cost of the C call.
//!
//! ```
//! # #[cfg(not(feature = "_api"))] fn main() {}
//! # #[cfg(feature = "_api")]
//! use cobre_mpi::{Mpi, ReduceOp, Result, ThreadLevel};
//!
//! # #[cfg(feature = "_api")]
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
#![cfg_attr(feature = "_api", doc = include_str!("contents.md"))]
//!
//! Everything but [`backend`] and [`slurm`] needs the `mpi` feature, which is on by default, or `portable`. With
//! `portable` the build needs only Rust, and the program loads whichever MPI library launches it.

// `docs/development.md` gives the modules' layers, and `tests/layers` holds the source to them.
mod base;

cfg_if::cfg_if! {
    if #[cfg(feature = "_api")] {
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

        pub use backend::FerrompiBackend;
        pub use comm::{CartesianCommunicator, Communicator, Comparison, Group, Info, Neighbors, SplitType, dims_create};
        pub use data::{ExactSum, Layout, Located, ReduceOp, Reduction, Sendable, UserOp};
        pub use error::{Error, MpiErrorClass, Result, catch_panic};
        pub use handshake::handshake;
        pub use init::{HostEntry, Mpi, SlurmInfo, TopologyInfo};
        pub use lifecycle::ThreadLevel;
        #[cfg(feature = "ferrompi-requests")]
        pub use ops::compat::{PersistentRequest, Request};
        #[cfg(feature = "serde")]
        pub use ops::dynamic::bulk;
        pub use ops::dynamic::parts::Parts;
        pub use ops::inter::{InterCommunicator, Root};
        pub use ops::p2p::{array_exchange::ArrayExchange, cells::Cells, transfers::Transfer};
        pub use request::status::Status;
        pub use request::{Pending, PendingSet, Plan, Scope, scope, try_scope};
        pub use rma::shared::{LockAllGuard, LockGuard, LockType, SharedWindow};
    }
}

pub mod backend;

/// The `cobre-mpi` command. It is no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(all(feature = "_api", any(fuzzing, test)))]
#[doc(hidden)]
pub mod fuzzing;

pub use base::element::{DatatypeTag, MpiDatatype};
pub use base::slurm;
