//! Opening a shared library.

use std::ffi::c_int;
use std::mem;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL};

use super::elf;
use crate::base::{loader, ucx};

/// Opens a file without adding its symbols to the process's. A name with no folder is left to the loader's search.
pub(super) fn open(file: &Path) -> Result<Library, String> {
    if file.is_absolute() {
        elf::check_header(file)?;
    }
    open_with(file, RTLD_LOCAL)
}

/// Loads a file for good, where the plug-ins that it loads in turn find its symbols.
pub(super) fn load_globally(file: &Path) -> Result<(), String> {
    open_with(file, RTLD_GLOBAL).map(mem::forget)
}

fn open_with(file: &Path, flags: c_int) -> Result<Library, String> {
    // SAFETY: this runs the library's initialisers, as linking to it would.
    let library = unsafe { Library::open(Some(file), RTLD_LAZY | flags) }.map_err(|error| error.to_string())?;
    ucx::take_signals_back();
    Ok(library)
}

/// The file that really has MPI's procedures: the library's own, or that of one that it needs.
pub(super) fn mpi_file(library: &Library) -> Option<PathBuf> {
    loader::file_of(loader::address_in(library, c"PMPI_Init")?)
}

/// Whether the loader's reason, without the file's own name, is that there is no such file. For a library that lacks
/// another, the reason has that one's name.
pub(super) fn means_no_such_file(reason: &str) -> bool {
    let of_glibc = "cannot open shared object file: No such file";
    let of_musl = "Error loading shared library No such file";
    reason.starts_with(of_glibc) || reason.starts_with(of_musl)
}
