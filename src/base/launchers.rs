//! The table of the environment variables by which launchers tell a process its place in the job.

use std::env;
use std::sync::LazyLock;

/// The names of the variables that one family of launchers sets.
pub(crate) struct Variables {
    /// The process's rank.
    pub(crate) rank: &'static str,
    /// The number of processes that `rank` counts.
    pub(crate) size: Option<&'static str>,
    /// Whether `size` shows that a launcher started the process, even where `rank` is not set.
    size_shows_a_launch: bool,
    /// The process's number on its node.
    pub(crate) node_rank: Option<&'static str>,
}

pub(crate) const OPEN_MPI: Variables = Variables {
    rank: "OMPI_COMM_WORLD_RANK",
    size: Some("OMPI_COMM_WORLD_SIZE"),
    size_shows_a_launch: true,
    node_rank: Some("OMPI_COMM_WORLD_NODE_RANK"),
};

const PMI: Variables =
    Variables { rank: "PMI_RANK", size: Some("PMI_SIZE"), size_shows_a_launch: true, node_rank: None };

/// MVAPICH's `mpirun_rsh`, from version 3.
pub(crate) const MVAPICH: Variables = Variables {
    rank: "MVP_COMM_WORLD_RANK",
    size: Some("MVP_COMM_WORLD_SIZE"),
    size_shows_a_launch: true,
    node_rank: Some("MVP_COMM_WORLD_LOCAL_RANK"),
};

/// MVAPICH2's `mpirun_rsh`.
pub(crate) const MVAPICH2: Variables = Variables {
    rank: "MV2_COMM_WORLD_RANK",
    size: Some("MV2_COMM_WORLD_SIZE"),
    size_shows_a_launch: true,
    node_rank: Some("MV2_COMM_WORLD_LOCAL_RANK"),
};

/// PMI through a port, where the process learns the job's size only once it has connected.
const PMI_BY_PORT: Variables = Variables { rank: "PMI_ID", size: None, size_shows_a_launch: false, node_rank: None };

const PMIX: Variables = Variables { rank: "PMIX_RANK", size: None, size_shows_a_launch: false, node_rank: None };

/// The launcher of MPICH, MVAPICH and Intel MPI. Its own variables count only the processes of one node.
pub(crate) const HYDRA: Variables = Variables {
    rank: "MPI_LOCALRANKID",
    size: Some("MPI_LOCALNRANKS"),
    size_shows_a_launch: false,
    node_rank: Some("MPI_LOCALRANKID"),
};

pub(crate) const SLURM: Variables = Variables {
    rank: "SLURM_PROCID",
    size: Some("SLURM_STEP_NUM_TASKS"),
    size_shows_a_launch: false,
    node_rank: Some("SLURM_LOCALID"),
};

/// Slurm comes last, because an `mpiexec` may run inside a Slurm step, and then its own variables are the right ones.
const ALL: [Variables; 8] = [OPEN_MPI, PMI, MVAPICH, MVAPICH2, PMI_BY_PORT, PMIX, HYDRA, SLURM];

impl Variables {
    /// The value of the `size` variable.
    pub(crate) fn read_size(&self) -> Option<usize> {
        number(self.size?)
    }

    /// The value of the `node_rank` variable.
    pub(crate) fn read_node_rank(&self) -> Option<usize> {
        number(self.node_rank?)
    }

    fn show_a_launch(&self) -> bool {
        let is_set = |name| env::var_os(name).is_some();
        is_set(self.rank) || (self.size_shows_a_launch && self.size.is_some_and(is_set))
    }
}

fn number(variable: &str) -> Option<usize> {
    env::var(variable).ok()?.trim().parse().ok()
}

/// Whether an MPI launcher started this process.
pub(crate) fn was_launched() -> bool {
    ALL.iter().any(Variables::show_a_launch)
}

/// [`was_launched`], from before MPI was initialised. With no launcher, some libraries then pose as their own.
pub(crate) static WAS_LAUNCHED: LazyLock<bool> = LazyLock::new(was_launched);

/// The launchers' variables that tell this process from the other ranks, and its job from other jobs, as one text.
pub(crate) fn identity() -> String {
    let of_the_job = ["PMIX_NAMESPACE", "PMI_PORT", "SLURM_JOB_ID", "SLURM_STEP_ID"];
    let of_the_rank = ALL.iter().flat_map(|variables| [Some(variables.rank), variables.size]).flatten();
    format!("{:?}", Vec::from_iter(of_the_rank.chain(of_the_job).map(env::var_os)))
}

/// What a launcher has told this process.
pub(crate) struct Launched {
    /// The variable that has the size.
    pub(crate) variable: &'static str,
    pub(crate) size: usize,
    pub(crate) rank: usize,
}

/// Ask before MPI is initialised, because Intel MPI then sets some of these variables itself.
pub(crate) fn launched() -> Option<Launched> {
    ALL.iter().find_map(|variables| {
        let rank = number(variables.rank).unwrap_or(0);
        Some(Launched { variable: variables.size?, size: variables.read_size()?, rank })
    })
}
