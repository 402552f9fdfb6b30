//! Finding out that the loaded library is not one that the program was built for.

use super::identity::{Vendor, loaded};
use crate::api::{self, Abi};

/// The ABI of the loaded library, if it is one that we know.
fn loaded_abi() -> Option<Abi> {
    if api::loaded_is_standard_abi() {
        return Some(Abi::Standard);
    }
    match loaded().vendor() {
        Vendor::OpenMpi => Some(Abi::OpenMpi),
        Vendor::Mpich | Vendor::Mvapich | Vendor::Intel => Some(Abi::Mpich),
        Vendor::BuiltIn | Vendor::Other => None,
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
