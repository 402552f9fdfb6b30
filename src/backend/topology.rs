//! Where a backend's ranks run. Cobre builds these structs itself, so they will not grow.

use super::BackendKind;

/// A backend that knows where its ranks run.
pub trait TopologyProvider: Send + Sync {
    /// What the backend found out when it started. It does not communicate, and any thread may ask.
    fn topology(&self) -> &ExecutionTopology;
}

/// The ranks of a run, and what they run on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExecutionTopology {
    /// Never [`BackendKind::Auto`].
    pub backend: BackendKind,
    /// The number of ranks.
    pub world_size: usize,
    /// The hosts, in the order of their lowest ranks.
    pub hosts: Vec<HostInfo>,
    /// `None` on the local backend.
    pub mpi: Option<MpiRuntimeInfo>,
    /// `None` on the local backend, and outside a Slurm job.
    pub slurm: Option<SlurmJobInfo>,
}

impl ExecutionTopology {
    /// The number of hosts.
    #[must_use]
    pub fn num_hosts(&self) -> usize {
        self.hosts.len()
    }

    /// The name of rank 0's host, or "unknown" if there are no hosts.
    #[must_use]
    pub fn leader_hostname(&self) -> &str {
        match &self.hosts[..] {
            [leader, ..] => &leader.hostname,
            [] => "unknown",
        }
    }
}

/// One host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostInfo {
    /// Its name.
    pub hostname: String,
    /// The ranks on it, ascending.
    pub ranks: Vec<usize>,
}

/// The MPI library of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MpiRuntimeInfo {
    /// Its name and version on one line, like "MPICH 4.0.2".
    pub library_version: String,
    /// The version of the standard that it claims, like "MPI 4.0".
    pub standard_version: String,
    /// The level that it granted, like "Funneled".
    pub thread_level: String,
}

/// The Slurm job of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlurmJobInfo {
    /// Its id.
    pub job_id: String,
    /// Its nodes in Slurm's short form.
    pub node_list: Option<String>,
    /// The number of CPUs that each task was given.
    pub cpus_per_task: Option<u32>,
}
