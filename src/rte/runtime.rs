//! The run time itself: how it starts and ends, and what it knows.

use std::error::Error as StdError;
use std::fmt;

use super::database::{Database, LOCALITY};
use super::debug_ranks::DebugRanks;
use super::gather::from_all_ranks;
use super::info::ProcessInfo;
use super::launcher;
use super::locality::{self, Locality};
use super::modex::Modex;
use super::name::ProcessName;
use super::tmpdir::JobDirGuard;
use super::value::{FromValue, Value};
use crate::comm::Communicator;
use crate::diagnostics::as_one_call;
use crate::error::{Error, Result};
use crate::lifecycle::{self, UntilFinalize};

type ErrorHandler = Box<dyn Fn(&(dyn StdError + 'static)) -> bool + Send + Sync>;

/// The run-time services, for the ranks of one communicator.
///
/// Making a run time is collective. Dropping it waits for no other rank, but a modex that is still open counts as a
/// request that [outlives `Mpi`](crate::Mpi). The last rank of a node to drop it removes that node's session
/// directories.
pub struct Runtime {
    pub(super) comm: Communicator,
    pub(super) peers: Vec<ProcessName>,
    pub(super) info: ProcessInfo,
    pub(super) database: Database,
    pub(super) handlers: Vec<ErrorHandler>,
    pub(super) debug_ranks: DebugRanks,
    pub(super) modex: UntilFinalize<Modex>,
    _job_dir: JobDirGuard,
}

impl Runtime {
    /// Starts the services on a private duplicate of `comm`. Collective.
    ///
    /// It calls `MPI_Comm_dup` and `MPI_Comm_split_type`, and then gathers and broadcasts the names, hosts and bindings
    /// of the processes.
    ///
    /// # Errors
    ///
    /// The [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn new(comm: &Communicator) -> Result<Self> {
        let _turn = comm.take_turn("Runtime::new")?;
        let comm = comm.duplicate()?;
        let node = comm.split_shared()?;
        let vpid = lifecycle::process().ok_or(Error::Finalized)?.rank as u32;
        let proposed = from_all_ranks(&comm, &(launcher::jobid(), vpid))?;
        // Each process has proposed a job id, and all take the first one.
        let (jobid, _) = proposed[0];
        let peers = Vec::from_iter(proposed.iter().map(|&(_, vpid)| ProcessName { jobid, vpid }));

        let job_dir = JobDirGuard::new(&node, jobid)?;
        let info = ProcessInfo::gather(&comm, &node, job_dir.job_dir(), job_dir.process_dir(vpid))?;
        let hosts = from_all_ranks(&comm, &info.nodename)?;
        let localities = locality::of_peers(&comm, &node, info.binding())?;
        let mut database = Database::new(peers[comm.rank() as usize]);
        for ((peer, host), locality) in peers.iter().zip(hosts).zip(localities) {
            database.add_peer(*peer, host, locality);
        }

        let debug_ranks = DebugRanks::agreed(&comm)?;
        let modex = UntilFinalize::new(Modex::new(&comm));
        Ok(Self { comm, peers, info, database, handlers: Vec::new(), debug_ranks, modex, _job_dir: job_dir })
    }

    /// This process's name. Not collective, and it makes no MPI call.
    ///
    /// The name's `vpid` is the rank in the world, even if the run time covers only some of the world's ranks.
    #[inline]
    pub fn name(&self) -> ProcessName {
        self.peers[self.comm.rank() as usize]
    }

    /// The names of all the run time's processes, including this one, in the order of the communicator's ranks. Not
    /// collective, and it makes no MPI call.
    #[inline]
    pub fn peers(&self) -> &[ProcessName] {
        &self.peers
    }

    /// Facts about this process. Not collective, and it makes no MPI call.
    #[inline]
    pub fn info(&self) -> &ProcessInfo {
        &self.info
    }

    /// Stores a value under a process's name and a key, in place of any value that is there. Not collective, and it
    /// makes no MPI call.
    ///
    /// The next [modex](Self::modex) publishes what is stored under this process's own name. What is stored under other
    /// names stays in this process.
    ///
    /// # Errors
    ///
    /// [`Error::Mpi`] of class `Arg` if the key starts with `rte.`, if the value is a [`Locality`], or if the next
    /// modex would have more than 256 MiB to publish for this process.
    pub fn store(&mut self, name: ProcessName, key: &str, value: impl Into<Value>) -> Result<()> {
        self.database.store(name, key, value.into())
    }

    /// The value that is stored under a process's name and a key. Not collective, and it makes no MPI call.
    ///
    /// The types `&str`, `&[u8]` and `&Value` borrow the value, and the others copy it. An integer can be fetched as
    /// any integer type that holds it.
    ///
    /// # Errors
    ///
    /// [`Error::NotFound`] if there is no such value, and [`Error::WrongType`] if `T` cannot hold the value.
    pub fn fetch<'a, T: FromValue<'a>>(&'a self, name: ProcessName, key: &str) -> Result<T> {
        self.database.fetch(name, key)
    }

    /// What the process `name` shares with this one, which is its value for [`LOCALITY`]. Not collective, and it makes
    /// no MPI call.
    ///
    /// # Errors
    ///
    /// [`Error::NotFound`] if `name` is not one of [`Self::peers`].
    #[inline]
    pub fn locality(&self, name: ProcessName) -> Result<Locality> {
        self.fetch(name, LOCALITY)
    }

    /// Ends the run time, and returns once the session directories are gone. Collective.
    ///
    /// It completes any unfinished modex, and then calls `MPI_Barrier`.
    ///
    /// # Errors
    ///
    /// [`Error::Mpi`] of class `Count` if a peer announces too much for an unfinished modex, and the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn finalize(self) -> Result<()> {
        let comm = self.comm.clone();
        let finished = as_one_call("Runtime::finalize", || self.modex.with(Modex::finish)?);
        drop(self);
        // The other ranks wait in the barrier, so this rank enters it even if its modex has failed.
        let synchronized = comm.barrier();
        finished?;
        synchronized
    }
}

impl fmt::Debug for Runtime {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("name", &self.name()).field("info", &self.info).finish_non_exhaustive()
    }
}
