//! MPI for Rust: one program, the same right answer on every MPI library, at the cost of the C call.
//!
//! | For | See |
//! |---|---|
//! | Safe MPI, under ferrompi's names | `Mpi`, `Communicator` and `ops` |
//! | Code that also runs without MPI | [`backend`] |
//! | Ghost rows of a distributed array | `halo` |
//! | Communicators for the programs of a coupled job | `handshake` |
//! | Process names, locality and a shared database | `rte` |
//! | What Slurm says about the job | [`slurm`] |
//! | Tests on several ranks under `cargo test` | `testing` |
//! | Which library is loaded, and what it gets wrong | `library` |
//! | Any procedure of MPI 5.0, as in C | `api` |
//!
//! Everything but [`backend`] and [`slurm`] needs the `mpi` feature, which is on by default.

pub mod backend;
#[cfg_attr(not(feature = "mpi"), allow(dead_code, unused_imports))]
mod blocks;
mod element;
mod scratch;

pub use element::{DatatypeTag, MpiDatatype};

#[cfg(feature = "mpi")]
mod any_length;
#[cfg(feature = "mpi")]
pub mod api;
#[cfg(feature = "mpi")]
mod checked;
/// The `cobre-mpi` command. It is no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "mpi")]
mod communicator;
#[cfg(feature = "ferrompi-requests")]
mod compat;
#[cfg(feature = "mpi")]
mod datatype;
#[cfg(feature = "mpi")]
mod error;
#[cfg(all(feature = "mpi", any(fuzzing, test)))]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "mpi")]
mod group;
#[cfg(feature = "mpi")]
pub mod halo;
#[cfg(feature = "mpi")]
mod handshake;
#[cfg(feature = "mpi")]
mod info;
#[cfg(feature = "mpi")]
mod launch;
#[cfg(feature = "mpi")]
mod layout;
#[cfg(feature = "mpi")]
pub mod library;
#[cfg(feature = "mpi")]
mod lifecycle;
#[cfg(feature = "mpi")]
mod mpi;
#[cfg(feature = "mpi")]
mod neighbors;
#[cfg(feature = "mpi")]
pub mod ops;
#[cfg(feature = "mpi")]
mod pretence;
#[cfg(feature = "mpi")]
mod reduction;
#[cfg(feature = "mpi")]
pub mod request;
#[cfg(feature = "mpi")]
pub mod rte;
pub mod slurm;
#[cfg(feature = "mpi")]
mod status;
#[cfg(feature = "mpi")]
mod system;
#[cfg(feature = "mpi")]
pub mod testing;
#[cfg(feature = "mpi")]
mod topology;
#[cfg(feature = "mpi")]
mod window;

#[cfg(feature = "ferrompi-requests")]
pub use compat::{PersistentRequest, Request};
#[cfg(feature = "mpi")]
pub use {
    any_length::Parts,
    backend::FerrompiBackend,
    communicator::{Communicator, SplitType},
    error::{Error, MpiErrorClass, Result},
    group::{Comparison, Group},
    handshake::handshake,
    info::Info,
    layout::{ArrayExchange, Layout, Transfer},
    mpi::{Mpi, ThreadLevel},
    neighbors::{CartesianCommunicator, Neighbors, dims_create},
    reduction::{ExactSum, Located, ReduceOp, Reduction, UserOp},
    request::{Pending, PendingSet, Plan, Scope, scope, try_scope},
    status::Status,
    topology::{HostEntry, SlurmInfo, TopologyInfo},
    window::{LockAllGuard, LockGuard, LockType, SharedWindow},
};

/// Keeps the manual's code true.
#[cfg(all(doctest, feature = "mpi"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/building.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/halo.md")]
#[doc = include_str!("../docs/handshake.md")]
#[doc = include_str!("../docs/runtime.md")]
struct Manual;
