//! The libraries' own parameters that we set before `MPI_Init`, each to keep a defect from showing.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::identity::{Vendor, loaded};
use crate::base::environment;

/// With 0, Open MPI's `ob1` layer copies no message straight into the receive buffer, which it would do without looking
/// at the buffer's length. See `Defect::TruncationOverrun`.
const OPEN_MPI_DIRECT_COPIES: &str = "pml_ob1_max_rdma_per_request";

/// Sets each parameter that the user has not set. It has an effect only before MPI is initialised.
pub(crate) fn preset_parameters() {
    if loaded().vendor() == Vendor::OpenMpi && !is_in_an_open_mpi_file(OPEN_MPI_DIRECT_COPIES) {
        set_unless_given(&format!("OMPI_MCA_{OPEN_MPI_DIRECT_COPIES}"), "0");
    }
}

fn set_unless_given(variable: &str, value: &str) {
    if env::var_os(variable).is_none_or(|given| given.is_empty()) {
        environment::set_variable(variable, value.as_ref());
    }
}

/// A variable of ours would win over such a file.
fn is_in_an_open_mpi_file(parameter: &str) -> bool {
    let mut contents = open_mpi_files().into_iter().filter_map(|file| fs::read(file).ok());
    contents.any(|bytes| sets_parameter(&String::from_utf8_lossy(&bytes), parameter))
}

/// The files that Open MPI takes parameters from: the user's, the installation's, and those that `mpiexec` names.
fn open_mpi_files() -> Vec<PathBuf> {
    const LISTS: [&str; 4] = [
        "OMPI_MCA_mca_base_param_files",
        "OMPI_MCA_mca_param_files",
        "OMPI_MCA_mca_base_param_file_prefix",
        "OMPI_MCA_mca_base_envar_file_prefix",
    ];
    let mut files = Vec::new();
    for list in LISTS.iter().filter_map(|variable| env::var(variable).ok()) {
        files.extend(list.split([',', ':']).map(PathBuf::from));
    }
    files.extend(env::home_dir().map(|home| home.join(".openmpi/mca-params.conf")));
    if let Some(library) = loaded().file() {
        if library.starts_with("/usr/lib") || library.starts_with("/lib") {
            files.push("/etc/openmpi/openmpi-mca-params.conf".into());
        }
        let prefix = library.parent().and_then(Path::parent);
        files.extend(prefix.map(|prefix| prefix.join("etc/openmpi-mca-params.conf")));
    }
    files
}

/// A line is `name = value`, or in a file for `--tune`, `--mca name value`.
fn sets_parameter(file: &str, parameter: &str) -> bool {
    let settings = file.lines().filter_map(|line| line.split('#').next());
    settings.flat_map(|line| line.split([' ', '\t', '='])).any(|word| word == parameter)
}
