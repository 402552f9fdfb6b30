//! Run-time services: who and where each process is, a database that they share, and errors that end the job.
//!
//! ```
//! use cobre_mpi::rte::Runtime;
//! # let mpi = cobre_mpi::Mpi::init()?;
//! let mut runtime = Runtime::new(&mpi.world())?;
//! // A value that a process stores under its own name is published by the next modex ("module exchange").
//! runtime.store(runtime.name(), "port", 5000)?;
//! runtime.modex()?;
//! // Fetching needs no communication, since every process now has a copy.
//! for peer in runtime.peers() {
//!     assert_eq!(runtime.fetch::<u16>(*peer, "port")?, 5000);
//! }
//! # Ok::<(), cobre_mpi::Error>(())
//! ```

mod collective;
mod database;
mod debug_ranks;
mod debugger;
mod errors;
mod gather;
mod info;
mod launcher;
mod locality;
mod modex;
mod name;
mod range_list;
mod runtime;
mod tmpdir;
mod value;

pub use collective::Collective;
pub use database::{HOSTNAME, LOCALITY};
#[cfg(feature = "cli")]
pub(crate) use gather::from_all_ranks;
pub use info::ProcessInfo;
pub use launcher::Launcher;
pub use locality::Locality;
#[cfg(any(feature = "cli", fuzzing, test))]
pub(crate) use locality::parse_cpus;
pub use name::{NameMask, ProcessName};
pub use runtime::Runtime;
pub use tmpdir::SessionDir;
pub use value::{FromValue, Value};
