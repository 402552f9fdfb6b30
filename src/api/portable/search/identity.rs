//! Telling the family and the version of a library that is open.

use std::ffi::c_int;

use libloading::os::unix::Library;

use super::super::family::{Family, Version};
use crate::api::abi::ask_version;
use crate::api::text::{LONGEST_DESCRIPTION, text_of};
use crate::base::loader::address_in;

pub(super) struct Identity {
    pub(super) family: Family,
    /// The newest version of the standard whose constants it has.
    pub(super) version: Version,
    pub(super) is_intel: bool,
}

/// An error says why the library cannot be used.
pub(super) fn identify(library: &Library) -> Result<Identity, String> {
    let has = |name| address_in(library, name).is_some();
    // SAFETY: it is given only the names of the two procedures that tell a version.
    let version = |name| unsafe { ask_version(address_in(library, name)?) };
    let Some(claimed) = version(c"PMPI_Get_version").filter(|_| has(c"PMPI_Init")) else {
        return Err("it is no MPI library, since it has no PMPI_Init".into());
    };
    if claimed < (3, 1) {
        return Err(format!("it has MPI {}.{}, but 3.1 or later is needed", claimed.0, claimed.1));
    }
    let description = description(library);
    let is_intel = description.starts_with("Intel(R) MPI");
    let family = if version(c"PMPI_Abi_get_version").is_some_and(|(major, _)| major == 1) {
        // Intel MPI 2021.17 and 2021.18 answer 1.0 too, but have twelve constants of a draft.
        if is_intel || claimed < (5, 0) {
            return Err("it has a draft of the standard ABI. Use the libmpi beside it".into());
        }
        Family::Standard
    } else if has(c"ompi_mpi_comm_world") {
        Family::OpenMpi
    } else if has(c"MPIR_Dup_fn") && has(c"MPI_UNWEIGHTED") {
        if is_intel && ["2021.11", "2021.12", "2021.13"].iter().any(|release| description.contains(release)) {
            Family::OldIntel
        } else {
            Family::Mpich
        }
    } else {
        let name = description.lines().next().unwrap_or_default();
        return Err(format!(
            "\"{name:.60}\" is of no known family: not Open MPI's, MPICH's or version 1 of the standard ABI. \
             To use it, build without the `portable` feature"
        ));
    };
    let version = match family {
        // The table has exactly the constants of these two.
        Family::Standard | Family::OldIntel => (5, 0),
        // Open MPI claims a version only once it has all of it.
        Family::OpenMpi if has(c"PMPI_Abi_get_version") => (5, 0),
        Family::OpenMpi if has(c"PMPI_Buffer_flush") => claimed.max((4, 1)),
        // Open MPI 5 has most of MPI 4.0, though it claims 3.1.
        _ if has(c"PMPI_Session_init") => claimed.max((4, 0)),
        _ => claimed,
    };
    Ok(Identity { family, version, is_intel })
}

fn description(library: &Library) -> String {
    let mut text = vec![0; LONGEST_DESCRIPTION];
    // SAFETY: it has this prototype in every family, may be called at any time, and has room for its answer.
    unsafe {
        if let Ok(ask) = library.get::<unsafe extern "C" fn(*mut u8, *mut c_int) -> c_int>(b"PMPI_Get_library_version")
        {
            ask(text.as_mut_ptr(), &mut 0);
        }
    }
    text_of(&text)
}
