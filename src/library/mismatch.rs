//! The two commonest broken set-ups: another library than the build's, and another library's launcher.

use std::fmt;

use super::identity::{Vendor, loaded};
use crate::api::{self, Abi};
use crate::base::launchers::{self, Launched};

/// The ABI of the loaded library, if it is one that we know.
fn loaded_abi() -> Option<Abi> {
    if api::loaded_is_standard_abi() {
        return Some(Abi::Standard);
    }
    match loaded().vendor() {
        Vendor::OpenMpi => Some(Abi::OpenMpi),
        Vendor::Mpich | Vendor::Mvapich | Vendor::Intel => Some(Abi::Mpich),
        Vendor::Other => None,
    }
}

/// Checks that there is a library, and that its ABI is the build's: handles of one are wild pointers in another.
pub(crate) fn check_abi() -> Result<(), String> {
    api::load().map_err(|error| error.to_string())?;
    match (api::abi(), loaded_abi()) {
        (Some(built), Some(found)) if built != found => Err(format!(
            "this program was built for {}, with {built}, but the loaded library is {}, with {found}. \
             Check LD_LIBRARY_PATH and LD_PRELOAD, or rebuild it",
            api::BUILT_FOR,
            loaded()
        )),
        _ => Ok(()),
    }
}

/// A launcher that has started several processes. If the world then has one rank, it is another library's.
pub(crate) struct ForeignLauncher(Launched);

impl ForeignLauncher {
    /// Ask before MPI is initialised.
    pub(crate) fn suspect() -> Option<Self> {
        launchers::launched().filter(|job| job.size > 1).map(Self)
    }

    /// Every process is alone in its world, so the launcher's first speaks for them all.
    pub(crate) fn is_first_process(&self) -> bool {
        self.0.rank == 0
    }
}

impl fmt::Display for ForeignLauncher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Launched { variable, size, .. } = self.0;
        write!(
            f,
            "{variable} is {size}, but this process is alone in its MPI world, so the job runs {size} times over. \
             The launcher probably belongs to another library than {}. Use {}, or with srun, choose the right \
             --mpi option.",
            loaded(),
            api::launcher()
        )
    }
}
