//! The two commonest broken set-ups: another library than the build's, and another library's launcher.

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

/// Handles of one ABI are wild pointers or wrong objects in another.
pub(crate) fn check_abi() -> Result<(), String> {
    match (api::BUILT_ABI, loaded_abi()) {
        (Some(built), Some(found)) if built != found => Err(format!(
            "this program was built for {}, with {built}, but the loaded library is {}, with {found}. \
             Check LD_LIBRARY_PATH and LD_PRELOAD, or rebuild it",
            api::BUILT_FOR,
            loaded()
        )),
        _ => Ok(()),
    }
}

/// What to say if the world turns out to have one rank. Ask before MPI is initialised.
pub(crate) fn foreign_launcher_warning() -> Option<String> {
    let Launched { variable, size, rank } = launchers::launched()?;
    // Every process is alone in its world, so the launcher's rank 0 speaks for them all.
    if size <= 1 || rank != 0 {
        return None;
    }
    Some(format!(
        "{variable} is {size}, but this process is alone in its MPI world, so the job runs {size} times over. \
         The launcher probably belongs to another library than {}. Use {}, or with srun, choose the right \
         --mpi option.",
        loaded(),
        api::LAUNCHER
    ))
}
