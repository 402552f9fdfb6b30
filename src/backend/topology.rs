//! Where a backend's ranks run. Cobre builds these structs itself, so they will not grow.

use super::kind::BackendKind;

/// A backend that knows where its ranks run.
pub trait TopologyProvider: Send + Sync {
    /// Where the ranks run, as the backend found when it started. Not collective. It makes no MPI call, so any thread
    /// may ask.
    fn topology(&self) -> &ExecutionTopology;
}

/// The ranks of a run, and what they run on. This is plain data: no method is collective or makes an MPI call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExecutionTopology {
    /// The kind of backend, which is never [`BackendKind::Auto`].
    pub backend: BackendKind,
    /// The number of ranks.
    pub world_size: usize,
    /// The hosts, in the order of their lowest ranks.
    pub hosts: Vec<HostInfo>,
    /// The MPI library, or `None` on the local backend.
    pub mpi: Option<MpiRuntimeInfo>,
    /// The Slurm job, or `None` on the local backend and outside a Slurm job.
    pub slurm: Option<SlurmJobInfo>,
}

impl ExecutionTopology {
    /// The number of hosts.
    #[must_use]
    #[inline]
    pub fn num_hosts(&self) -> usize {
        self.hosts.len()
    }

    /// The name of rank 0's host, or "unknown" if there are no hosts.
    #[must_use]
    #[inline]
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
    /// The host's name.
    pub hostname: String,
    /// The ranks on the host, ascending.
    pub ranks: Vec<usize>,
}

/// The MPI library of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MpiRuntimeInfo {
    /// The library's name and version on one line, like "MPICH 4.0.2".
    pub library_version: String,
    /// The version of the standard that the library claims, like "MPI 4.0".
    pub standard_version: String,
    /// The thread level that the library granted, like "Funneled".
    pub thread_level: String,
}

/// The Slurm job of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlurmJobInfo {
    /// The job's id.
    pub job_id: String,
    /// The job's nodes, in Slurm's short form.
    pub node_list: Option<String>,
    /// The number of CPUs that each task was given.
    pub cpus_per_task: Option<u32>,
}
