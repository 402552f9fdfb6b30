//! Where a communicator's ranks run.

use std::collections::HashMap;
use std::fmt;

use super::mpi::Mpi;
use crate::base::slurm;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::lifecycle::{self, ThreadLevel};
use crate::{api, library};

/// The hosts of a communicator's ranks, and what they run on. It prints as a short report.
///
/// [`Communicator::topology`] makes one. Its own methods make no MPI call.
#[derive(Clone, Debug)]
pub struct TopologyInfo {
    hosts: Vec<HostEntry>,
    standard_version: String,
    thread_level: ThreadLevel,
    slurm: Option<SlurmInfo>,
}

/// One host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostEntry {
    /// Its name, as [`Communicator::processor_name`] gives it.
    pub hostname: String,
    /// The ranks on it, ascending.
    pub ranks: Vec<i32>,
}

/// The Slurm job that a process is part of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlurmInfo {
    /// The job's id, from [`slurm::job_id`].
    pub job_id: String,
    /// The job's nodes, from [`slurm::node_list`].
    pub node_list: Option<String>,
    /// The number of CPUs for each task, from [`slurm::cpus_per_task`].
    pub cpus_per_task: Option<i32>,
}

impl Communicator {
    /// Finds out which ranks run on which host. This has nothing to do with MPI's grids and graphs.
    ///
    /// Calls `MPI_Get_processor_name`, and `MPI_Allgatherv` for the names. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn topology(&self, _mpi: &Mpi) -> Result<TopologyInfo> {
        TopologyInfo::gather(self)
    }
}

impl TopologyInfo {
    #[track_caller]
    #[inline]
    pub(crate) fn gather(comm: &Communicator) -> Result<Self> {
        const SLOT: usize = api::MPI_MAX_PROCESSOR_NAME as usize + 1;
        let mut name = comm.processor_name()?.into_bytes();
        name.resize(SLOT, 0);
        let size = comm.size() as usize;
        let mut names = vec![0; SLOT * size];
        let starts: Vec<usize> = (0..size).map(|rank| rank * SLOT).collect();
        comm.allgatherv_large(&name, &mut names, &vec![SLOT; size], &starts)?;

        let mut hosts = Vec::new();
        let mut positions = HashMap::new();
        for (rank, name) in (0..).zip(names.chunks(SLOT)) {
            let position = *positions.entry(name).or_insert_with(|| {
                hosts.push(HostEntry { hostname: api::text_of(name), ranks: Vec::new() });
                hosts.len() - 1
            });
            hosts[position].ranks.push(rank);
        }
        let job = |job_id| SlurmInfo { job_id, node_list: slurm::node_list(), cpus_per_task: slurm::cpus_per_task() };
        let thread_level = lifecycle::level().ok_or(Error::Finalized)?;
        Ok(Self { hosts, standard_version: Mpi::version()?, thread_level, slurm: slurm::job_id().map(job) })
    }

    /// The hosts, in the order of their lowest ranks.
    #[inline]
    pub fn hosts(&self) -> &[HostEntry] {
        &self.hosts
    }

    /// All that the library says about itself. See [`Library::description`](library::Library::description).
    #[inline]
    pub fn library_version(&self) -> &str {
        library::loaded().description()
    }

    /// The version of the standard that the library claims, like "MPI 4.0".
    #[inline]
    pub fn standard_version(&self) -> &str {
        &self.standard_version
    }

    /// The thread level that the library granted.
    #[inline]
    pub fn thread_level(&self) -> ThreadLevel {
        self.thread_level
    }

    /// The Slurm job that this process is part of, or `None` outside one.
    #[inline]
    pub fn slurm(&self) -> Option<&SlurmInfo> {
        self.slurm.as_ref()
    }
}

impl fmt::Display for TopologyInfo {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}), thread level {:?}", library::loaded(), self.standard_version, self.thread_level)?;
        if let Some(slurm) = &self.slurm {
            write!(f, ", Slurm job {}", slurm.job_id)?;
        }
        for host in &self.hosts {
            write!(f, "\n{}: ranks {:?}", host.hostname, host.ranks)?;
        }
        Ok(())
    }
}
