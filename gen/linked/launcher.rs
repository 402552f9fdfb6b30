//! Finds the `mpiexec` that belongs to an installation. Another library's starts N jobs of one rank each.

use std::path::PathBuf;

use super::installation::Installation;

/// `names` is the wrapper followed by each link's target. The last ones are the most specific:
/// Debian's `mpicc` leads to `mpicc.mpich`, whose launcher is `mpiexec.mpich` whatever `mpiexec` is.
pub fn beside_wrapper(names: &[PathBuf]) -> Option<PathBuf> {
    let renamed = |name: &PathBuf| {
        let suffix = name.file_name()?.to_str()?.strip_prefix("mpicc")?;
        Some(name.with_file_name(format!("mpiexec{suffix}")))
    };
    let plain = |name: &PathBuf| name.with_file_name("mpiexec");
    names.iter().rev().filter_map(renamed).chain(names.iter().rev().map(plain)).find(|path| path.is_file())
}

/// Looks in the `bin` of each folder above the library, the nearest first.
pub fn near_library(mpi: &Installation) -> Option<PathBuf> {
    let library_dir = mpi.library_dir()?;
    let debian_suffix = if mpi.libraries.iter().any(|name| name == "mpich") { "mpich" } else { "openmpi" };
    for prefix in library_dir.ancestors().skip(1) {
        for name in [&format!("bin/mpiexec.{debian_suffix}"), "bin/mpiexec"] {
            let path = prefix.join(name);
            if path.is_file() {
                return Some(path);
            }
        }
    }
    None
}
