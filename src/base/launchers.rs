//! The table of the environment variables by which launchers tell a process its place in the job.

use std::env;
use std::sync::LazyLock;

/// The names of the variables that one family of launchers sets.
pub(crate) struct Variables {
    /// The process's rank.
    pub(crate) rank: &'static str,
    /// The number of processes.
    pub(crate) size: Option<&'static str>,
    /// Whether `size` is only that of this node.
    size_is_the_nodes: bool,
    /// Whether `size` shows that a launcher started the process, even where `rank` is not set.
    size_shows_a_launch: bool,
    /// The process's number on its node.
    pub(crate) node_rank: Option<&'static str>,
}

pub(crate) const OPEN_MPI: Variables = Variables {
    size: Some("OMPI_COMM_WORLD_SIZE"),
    size_shows_a_launch: true,
    node_rank: Some("OMPI_COMM_WORLD_NODE_RANK"),
    ..Variables::with_rank("OMPI_COMM_WORLD_RANK")
};

const PMI: Variables =
    Variables { size: Some("PMI_SIZE"), size_shows_a_launch: true, ..Variables::with_rank("PMI_RANK") };

/// MVAPICH's `mpirun_rsh`, from version 3.
pub(crate) const MVAPICH: Variables = Variables {
    size: Some("MVP_COMM_WORLD_SIZE"),
    size_shows_a_launch: true,
    node_rank: Some("MVP_COMM_WORLD_LOCAL_RANK"),
    ..Variables::with_rank("MVP_COMM_WORLD_RANK")
};

/// MVAPICH2's `mpirun_rsh`.
pub(crate) const MVAPICH2: Variables = Variables {
    size: Some("MV2_COMM_WORLD_SIZE"),
    size_shows_a_launch: true,
    node_rank: Some("MV2_COMM_WORLD_LOCAL_RANK"),
    ..Variables::with_rank("MV2_COMM_WORLD_RANK")
};

/// PMI through a port, where the process learns the job's size only once it has connected.
const PMI_BY_PORT: Variables = Variables::with_rank("PMI_ID");

const PMIX: Variables = Variables::with_rank("PMIX_RANK");

/// The launcher of MPICH, MVAPICH and Intel MPI. Its own variables count only the processes of one node.
pub(crate) const HYDRA: Variables = Variables {
    size: Some("MPI_LOCALNRANKS"),
    size_is_the_nodes: true,
    node_rank: Some("MPI_LOCALRANKID"),
    ..Variables::with_rank("MPI_LOCALRANKID")
};

pub(crate) const FLUX: Variables = Variables {
    size: Some("FLUX_JOB_SIZE"),
    node_rank: Some("FLUX_TASK_LOCAL_ID"),
    ..Variables::with_rank("FLUX_TASK_RANK")
};

pub(crate) const SLURM: Variables = Variables {
    size: Some("SLURM_STEP_NUM_TASKS"),
    node_rank: Some("SLURM_LOCALID"),
    ..Variables::with_rank("SLURM_PROCID")
};

/// The `mpiexec` of HPE Cray's systems.
const PALS: Variables =
    Variables { size: Some("PALS_LOCAL_SIZE"), size_is_the_nodes: true, ..Variables::with_rank("PALS_RANKID") };

/// The `aprun` of Cray's older systems.
const ALPS: Variables = Variables::with_rank("ALPS_APP_PE");

/// An `mpiexec` may run inside Flux, and either inside a Slurm step, and then the inner one's variables are the right
/// ones. Cray's come last, because Flux and Slurm set some of those too.
const ALL: [Variables; 11] = [OPEN_MPI, PMI, MVAPICH, MVAPICH2, PMI_BY_PORT, PMIX, HYDRA, FLUX, SLURM, PALS, ALPS];

impl Variables {
    /// For a launcher that sets nothing else.
    const fn with_rank(rank: &'static str) -> Self {
        Self { rank, size: None, size_is_the_nodes: false, size_shows_a_launch: false, node_rank: None }
    }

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

/// Whether Open MPI's launcher has started several processes, and all of them on this node.
pub(crate) fn open_mpi_has_all_on_this_node() -> bool {
    OPEN_MPI.read_size().is_some_and(|size| size > 1 && number("OMPI_COMM_WORLD_LOCAL_SIZE") == Some(size))
}

/// Whether an MPI launcher started this process.
pub(crate) fn was_launched() -> bool {
    ALL.iter().any(Variables::show_a_launch)
}

/// [`was_launched`], but not for the shell of a batch script or of `srun --pty`, which has some of Slurm's variables too.
#[cfg(portable)]
pub(crate) fn has_started_this_process() -> bool {
    candidates()
        .any(|variables| variables.show_a_launch() && (variables.rank != SLURM.rank || SLURM.read_size().is_some()))
}

/// [`was_launched`], from before MPI was initialised. With no launcher, some libraries then pose as their own.
pub(crate) static WAS_LAUNCHED: LazyLock<bool> = LazyLock::new(was_launched);

/// The launchers' variables that tell this process from the other ranks, and its job from other jobs, as one text.
pub(crate) fn identity() -> String {
    let of_the_job =
        ["PMIX_NAMESPACE", "PMI_PORT", "SLURM_JOB_ID", "SLURM_STEP_ID", "FLUX_JOB_ID", "PALS_APID", "ALPS_APP_ID"];
    let of_the_rank = ALL.iter().flat_map(|variables| [Some(variables.rank), variables.size]).flatten();
    format!("{:?}", Vec::from_iter(of_the_rank.chain(of_the_job).map(env::var_os)))
}

/// What a launcher has told this process.
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the doctor needs more than the size"))]
pub(crate) struct Launched {
    /// The variable that has the size.
    pub(crate) variable: &'static str,
    pub(crate) size: usize,
    /// Whether the job may have more processes on other nodes.
    pub(crate) size_is_the_nodes: bool,
    pub(crate) rank: usize,
}

/// The launchers whose variables may be meant for this process, from the innermost.
fn candidates() -> impl Iterator<Item = &'static Variables> {
    // The shell that `srun --pty` gives has a step's variables, and no peers.
    let is_slurms_shell = env::var_os("SLURM_PTY_PORT").is_some() && number(SLURM.rank).unwrap_or(0) == 0;
    ALL.iter().take_while(move |variables| !is_slurms_shell || variables.rank != SLURM.rank)
}

/// Ask before MPI is initialised, because Intel MPI then sets some of these variables itself.
pub(crate) fn launched() -> Option<Launched> {
    candidates().find_map(|variables| {
        Some(Launched {
            variable: variables.size?,
            size: variables.read_size()?,
            size_is_the_nodes: variables.size_is_the_nodes,
            rank: number(variables.rank).unwrap_or(0),
        })
    })
}

/// The variable that shows that the launcher has started other processes beside this one, and its value. Ask before
/// MPI is initialised.
pub(crate) fn sign_of_other_processes() -> Option<(&'static str, usize)> {
    for variables in candidates() {
        let size = variables.read_size();
        if let Some(size @ 2..) = size {
            return Some((variables.size?, size));
        }
        if let Some(rank @ 1..) = number(variables.rank) {
            return Some((variables.rank, rank));
        }
        if size.is_some() {
            break;
        }
    }
    None
}
