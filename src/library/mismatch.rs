//! The two commonest broken set-ups: another library than the build's, and another library's launcher.

use std::env;

use super::{Vendor, loaded};
use crate::api::{self, Abi};

/// Each launcher's variables for a job's size and for this process's rank.
const LAUNCHERS: [(&str, &str); 4] = [
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
    ("MPI_LOCALNRANKS", "MPI_LOCALRANKID"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
];

/// Handles of one ABI are wild pointers or wrong objects in another.
pub(crate) fn check_abi() -> Result<(), String> {
    let library = loaded();
    let spoken = match library.vendor() {
        _ if api::loaded_is_standard_abi() => Abi::Standard,
        Vendor::OpenMpi => Abi::OpenMpi,
        Vendor::Mpich | Vendor::Mvapich | Vendor::Intel => Abi::Mpich,
        Vendor::Other => return Ok(()),
    };
    match api::BUILT_ABI {
        Some(built) if built != spoken => Err(format!(
            "this program was built for {}, with {built}, but the loaded library is {library}, with {spoken}. \
             Check LD_LIBRARY_PATH and LD_PRELOAD, or rebuild it",
            api::BUILT_FOR
        )),
        _ => Ok(()),
    }
}

/// What a launcher has told this process.
pub(crate) struct Launched {
    /// The variable that has the size.
    pub(crate) variable: &'static str,
    pub(crate) size: usize,
    pub(crate) rank: usize,
}

/// Ask before initialising: Intel MPI then sets some of these variables itself.
pub(crate) fn launched() -> Option<Launched> {
    let number = |name: &str| env::var(name).ok()?.trim().parse().ok();
    // An inner launcher's variables outrank those of the Slurm step that it runs in.
    LAUNCHERS.iter().find_map(|&(variable, rank)| {
        Some(Launched { variable, size: number(variable)?, rank: number(rank).unwrap_or(0) })
    })
}

/// What to say if the world turns out to have one rank.
pub(crate) fn foreign_launcher_warning() -> Option<String> {
    let Launched { variable, size, rank } = launched()?;
    // Every process is alone in its world, so the launcher's rank 0 speaks for them all.
    (size > 1 && rank == 0).then(|| {
        format!(
            "{variable} is {size}, but this process is alone in its MPI world, so the job runs {size} times over. \
             The launcher probably belongs to another library than {}. Use {}, or with srun, choose the right \
             --mpi option.",
            loaded(),
            api::LAUNCHER
        )
    })
}
