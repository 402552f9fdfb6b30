//! Tests on several ranks, under plain `cargo test` or nextest.
//!
//! ```
//! use cobre_mpi::{ReduceOp, testing};
//!
//! # /*
//! #[test]
//! # */
//! fn ranks_add_up() {
//!     // The closure runs in a job of one rank, and then on each rank of a job of three.
//!     testing::run(&[1, 3], |mpi| {
//!         let world = mpi.world();
//!         assert_eq!(world.allreduce_scalar(1, ReduceOp::Sum)?, world.size());
//!         Ok(())
//!     });
//! }
//! # ranks_add_up();
//! ```
//!
//! For each rank count, the test starts its own program again under the launcher, with only itself selected.
//! Each rank runs the test from its top, carries out the closure, and exits there; so put what must happen
//! once inside the closure, on one rank. The test fails, showing each rank's output, unless every rank saw a
//! world of the right size and finished in time. No process of the job outlives it.
//!
//! A job that runs out of time is run once more in checked mode, so that the failure shows why it hangs. With
//! `COBRE_MPI_CHECK=1 cargo test` there is no first run to wait for, and a deadlock fails its test within seconds.
//!
//! The launcher is the one that belongs to the library that the test was built with, and traffic stays on this
//! host. To choose both yourself, set `MPIEXEC` to a command line, to which `-n RANKS PROGRAM` is added.
//! On several hosts that launcher must pass on the environment, and the hosts must share `TMPDIR`.
//! A user's jobs run one at a time, even from different test programs. Waiting does not count against the time limit.

mod job;
mod launch;
mod rank;
mod report;
mod runner;
mod skipped;

pub use job::{Job, TestResult};
pub use runner::run;
pub use skipped::skip;
