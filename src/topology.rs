//! Where a communicator's ranks run.

use std::collections::HashMap;
use std::fmt;

use crate::{Communicator, Error, Mpi, Result, ThreadLevel, api, library, lifecycle, slurm};

/// The hosts of a communicator's ranks, and what they run on. It prints as a short report.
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
    /// See [`slurm::job_id`].
    pub job_id: String,
    /// See [`slurm::node_list`].
    pub node_list: Option<String>,
    /// See [`slurm::cpus_per_task`].
    pub cpus_per_task: Option<i32>,
}

impl Communicator {
    /// Finds out which ranks run on which host. Collective: it gathers the hosts' names.
    pub fn topology(&self, _mpi: &Mpi) -> Result<TopologyInfo> {
        TopologyInfo::gather(self)
    }
}

impl TopologyInfo {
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
    pub fn hosts(&self) -> &[HostEntry] {
        &self.hosts
    }

    /// See [`Library::description`](library::Library::description).
    pub fn library_version(&self) -> &str {
        library::loaded().description()
    }

    /// See [`Mpi::version`].
    pub fn standard_version(&self) -> &str {
        &self.standard_version
    }

    /// See [`Mpi::thread_level`].
    pub fn thread_level(&self) -> ThreadLevel {
        self.thread_level
    }

    /// `None` outside a Slurm job.
    pub fn slurm(&self) -> Option<&SlurmInfo> {
        self.slurm.as_ref()
    }
}

impl fmt::Display for TopologyInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}), thread level {:?}", library::loaded(), self.standard_version, self.thread_level)?;
        if let Some(slurm) = &self.slurm {
            write!(f, ", Slurm job {}", slurm.job_id)?;
        }
        self.hosts.iter().try_for_each(|host| write!(f, "\n{}: ranks {:?}", host.hostname, host.ranks))
    }
}
