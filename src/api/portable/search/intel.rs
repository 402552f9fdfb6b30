//! What Intel MPI's `vars.sh` would have set up, for a program that is launched without it.

use std::env;
use std::path::Path;

use super::opening;
use crate::base::environment::set_variable;
use crate::base::loader;

const LIBFABRIC: &str = "libfabric.so.1";
const PROVIDER_PATH: &str = "FI_PROVIDER_PATH";

/// Where Intel's packages keep their libfabric, from the folder of the MPI library.
const FOLDERS: [&str; 5] = [".", "libfabric", "../libfabric", "../../libfabric/lib", "../opt/mpi/libfabric/lib"];

/// Intel MPI asks the loader for libfabric by its bare name, which finds its own only if that is already loaded.
/// A user's choice of another is left alone.
pub(super) fn load_its_libfabric(library: &Path) {
    let loaders_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let is_chosen = env::split_paths(&loaders_path)
        .any(|folder| folder.join(LIBFABRIC).exists() && !library.starts_with(folder))
        || ["I_MPI_OFI_LIBRARY", "I_MPI_OFI_LIBRARY_INTERNAL"].iter().any(|name| env::var_os(name).is_some())
        || loader::if_loaded(LIBFABRIC.as_ref()).is_some();
    let mut folders = FOLDERS.iter().map(|folder| library.with_file_name(folder));
    if !is_chosen
        && let Some(folder) = folders.find(|folder| folder.join(LIBFABRIC).exists())
        && opening::load_globally(&folder.join(LIBFABRIC)).is_ok()
        && env::var_os(PROVIDER_PATH).is_none()
    {
        let providers = folder.join("prov");
        set_variable(PROVIDER_PATH, if providers.is_dir() { providers } else { folder }.as_ref());
    }
}
