//! The binary interface that a library speaks, and the symbols of the library that is in use.

use std::ffi::{CStr, c_int, c_void};
use std::path::PathBuf;
use std::{fmt, mem};

use crate::base::loader;

/// A family of libraries that agree on handles and constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Abi {
    OpenMpi,
    Mpich,
    Standard,
}

impl fmt::Display for Abi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OpenMpi => "Open MPI's ABI",
            Self::Mpich => "MPICH's ABI",
            Self::Standard => "the MPI 5 standard ABI",
        })
    }
}

/// MPICH gives the same version string under both of its ABIs; only `MPI_Abi_get_version` tells them apart.
/// It is looked up at run time, since the library that is loaded may have it when the build's did not.
pub(crate) fn loaded_is_standard_abi() -> bool {
    let Some(procedure) = address_of(c"PMPI_Abi_get_version") else { return false };
    // SAFETY: it is one of the two procedures.
    let version = unsafe { ask_version(procedure) };
    // The answer counts only if it comes from the library that is in use.
    version.is_some_and(|(major, _)| major >= 1)
        && loaded_file().is_some_and(|file| loader::file_of(procedure) == Some(file))
}

/// The major and minor version that a procedure gives, or `None` if it answers -1.
///
/// # Safety
/// The address is that of `MPI_Get_version` or `MPI_Abi_get_version`.
pub(super) unsafe fn ask_version(procedure: *mut c_void) -> Option<(u8, u8)> {
    let mut major = -1;
    let mut minor = -1;
    // SAFETY: both procedures have this prototype in every family, and may be called at any time.
    unsafe {
        let ask: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int = mem::transmute(procedure);
        ask(&mut major, &mut minor);
    }
    Some((major.try_into().ok()?, minor.try_into().ok()?))
}

/// Whether the library that is in use has this symbol. Another library in the process does not count.
pub(crate) fn library_exports(name: &CStr) -> bool {
    let Some(file) = loaded_file() else { return false };
    match loader::if_loaded(&file) {
        Some(library) => loader::address_in(&library, name).is_some(),
        // A library that is linked statically cannot be opened, and then the whole process stands for it.
        None => address_of(name).is_some(),
    }
}

/// The file that the loader took MPI from.
pub(crate) fn loaded_file() -> Option<PathBuf> {
    loader::file_of(address_of(c"PMPI_Init")?)
}

/// The address of a symbol in the loaded libraries.
///
/// libloading's `Library::this` would miss the MPI library of a plug-in, such as a Python extension that we are in.
pub(crate) fn address_of(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: `name` is a C string.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    if address.is_null() { None } else { Some(address) }
}
