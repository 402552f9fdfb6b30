//! Run-time services: who and where each process is, a database that they share, and errors that end the job.
//!
//! ```
//! use cobre_mpi::rte::Runtime;
//! # let mpi = cobre_mpi::Mpi::init()?;
//! let mut runtime = Runtime::new(&mpi.world())?;
//! runtime.store(runtime.name(), "port", 5000)?;
//! runtime.modex()?;
//! for peer in runtime.peers() {
//!     assert_eq!(runtime.fetch::<u16>(*peer, "port")?, 5000);
//! }
//! # Ok::<(), cobre_mpi::Error>(())
//! ```

mod collective;
mod database;
mod debugger;
mod errors;
mod info;
mod launcher;
mod locality;
mod modex;
mod name;
mod session;
mod value;
pub(crate) mod wire;

use std::fmt;

pub use collective::Collective;
use database::Database;
pub use database::{HOSTNAME, LOCALITY};
pub use info::ProcessInfo;
pub use launcher::Launcher;
pub use locality::Locality;
#[cfg(any(feature = "cli", fuzzing, test))]
pub(crate) use locality::parse_cpus;
use modex::Modex;
pub use name::{NameMask, ProcessName};
pub use session::SessionDir;
pub use value::{FromValue, Value};

use crate::{Communicator, Error, Result, lifecycle};

/// The services, for the ranks of one communicator. Making it is collective.
///
/// Dropping it waits for no rank, unless a modex is unfinished. The last rank of a node to drop it removes the session
/// directories.
pub struct Runtime {
    comm: Communicator,
    peers: Vec<ProcessName>,
    info: ProcessInfo,
    database: Database,
    handlers: Vec<errors::Handler>,
    debug_setting: String,
    /// `None` once it has been wound up.
    modex: Option<Modex>,
    _job_dir: session::Claim,
}

impl Runtime {
    /// Starts the services on a private duplicate of `comm`. Collective.
    pub fn new(comm: &Communicator) -> Result<Self> {
        let comm = comm.duplicate()?;
        let node = comm.split_shared()?;
        let vpid = lifecycle::process().ok_or(Error::Finalized)?.rank as u32;
        let mut peers = vec![ProcessName::INVALID; comm.size() as usize];
        comm.allgather(&[ProcessName { jobid: launcher::jobid(), vpid }], &mut peers)?;
        let jobid = peers[0].jobid;
        peers.iter_mut().for_each(|peer| peer.jobid = jobid);

        let name = peers[comm.rank() as usize];
        let job_dir = session::Claim::new(&node, jobid)?;
        let info = ProcessInfo::gather(&comm, &node, job_dir.dirs(vpid))?;
        let mut database = Database::new(name);
        let hosts = gather_texts(&comm, &info.nodename)?;
        let localities = locality::of_peers(&comm, &node, &info)?;
        peers
            .iter()
            .zip(hosts)
            .zip(localities)
            .for_each(|((peer, host), locality)| database.introduce(*peer, host, locality));

        let debug_setting = debugger::agreed_setting(&comm)?;
        let modex = Some(Modex::new(&comm));
        Ok(Self { comm, peers, info, database, handlers: Vec::new(), debug_setting, modex, _job_dir: job_dir })
    }

    /// This process's name. Its `vpid` is its rank in the world, also if the run time covers only a group.
    pub fn name(&self) -> ProcessName {
        self.peers[self.comm.rank() as usize]
    }

    /// The names of all its processes, this one too, in the order of the communicator's ranks.
    pub fn peers(&self) -> &[ProcessName] {
        &self.peers
    }

    /// Facts about this process.
    pub fn info(&self) -> &ProcessInfo {
        &self.info
    }

    /// Drops it, and returns once the session directories are gone. Collective.
    pub fn finalize(mut self) -> Result<()> {
        let comm = self.comm.clone();
        let wound_up = self.modex.take().map_or(Ok(()), Modex::wind_up);
        drop(self);
        wound_up.and(comm.barrier())
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(modex) = self.modex.take().filter(|modex| !modex.is_idle()) {
            lifecycle::release_collectively(move || drop(modex.wind_up()));
        }
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("name", &self.name()).field("info", &self.info).finish_non_exhaustive()
    }
}

fn gather_texts(comm: &Communicator, own: &str) -> Result<Vec<String>> {
    Ok(comm.allgatherv_parts(own.as_bytes())?.iter().map(|text| String::from_utf8_lossy(text).into()).collect())
}

/// Reads a list like `0-3,8`.
fn parse_list(list: &str) -> Option<Vec<std::ops::RangeInclusive<u32>>> {
    let range = |entry: &str| {
        let (first, last) = entry.split_once('-').unwrap_or((entry, entry));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    list.split(',').map(range).collect()
}
