//! The names of libraries' files, and the folders that hold them.

use std::env;
use std::path::{Path, PathBuf};

use super::launchers::{self, LauncherKind};

cfg_if::cfg_if! {
    if #[cfg(target_vendor = "apple")] {
        pub(super) const LIBRARY_PATH: &str = "DYLD_LIBRARY_PATH";
        const OPEN_MPI_NAMES: &[&str] = &["libmpi.40.dylib"];
        pub(super) const MPICH_NAMES: &[&str] = &["libmpi.12.dylib"];
        pub(super) const STANDARD_NAMES: &[&str] = &["libmpi_abi.1.dylib", "libmpi_abi.0.dylib"];
        pub(super) const SYSTEM_FOLDERS: &[&str] = &["/opt/homebrew/lib", "/usr/local/lib", "/opt/local/lib"];
    } else {
        pub(super) const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
        const OPEN_MPI_NAMES: &[&str] = &["libmpi.so.40"];
        /// They are MPICH's and Intel's, Debian's, and MVAPICH's.
        pub(super) const MPICH_NAMES: &[&str] = &["libmpi.so.12", "libmpich.so.12", "libmpi.so.0"];
        pub(super) const STANDARD_NAMES: &[&str] = &["libmpi_abi.so.1", "libmpi_abi.so.0"];
        /// Cray's default library, and those that Fedora keeps off the loader's path.
        pub(super) const SYSTEM_FOLDERS: &[&str] = &["/opt/cray/pe/lib64", "/usr/lib64/openmpi/lib", "/usr/lib64/mpich/lib"];
    }
}

/// Where an installation keeps its libraries.
pub(super) fn library_folders(prefix: &Path) -> [PathBuf; 4] {
    let on_debian = format!("lib/{}-linux-gnu", env::consts::ARCH);
    [&on_debian, "lib", "lib64", "lib/release"].map(|folder| prefix.join(folder))
}

/// The files of a folder that have one of these names, in the order of the names. Cray's count among MPICH's.
pub(super) fn libraries_in(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(names.iter().map(|name| folder.join(name)).filter(|file| file.exists()));
    if files.is_empty() && names.contains(&MPICH_NAMES[0]) {
        let is_crays = |name: &String| launchers::is_crays(name) && name.ends_with(".so.12");
        let entries = folder.read_dir().into_iter().flatten().flatten();
        // One folder may have them all. The compiler's own libraries are on the path only if its module is loaded.
        let compiler = env::var("PE_ENV").unwrap_or("gnu".into()).to_lowercase();
        let best = entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(is_crays);
        files.extend(best.min_by_key(|name| (!name.contains(&compiler), name.clone())).map(|name| folder.join(name)));
    }
    files
}

/// The names of the libraries that a kind of launcher can start. A standard-ABI library's name does not tell its kind.
pub(super) fn names(kind: Option<LauncherKind>) -> Vec<&'static str> {
    match kind {
        Some(LauncherKind::OpenMpi) => OPEN_MPI_NAMES.to_vec(),
        Some(LauncherKind::Hydra) => MPICH_NAMES.to_vec(),
        None => [OPEN_MPI_NAMES, MPICH_NAMES, STANDARD_NAMES].concat(),
    }
}

pub(super) fn library_path() -> Vec<PathBuf> {
    let path = env::var_os(LIBRARY_PATH).unwrap_or_default();
    if path.is_empty() { Vec::new() } else { env::split_paths(&path).collect() }
}

/// Cray's modules leave the loader's path alone.
pub(super) fn crays_folders() -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(env::split_paths(&env::var_os("CRAY_LD_LIBRARY_PATH").unwrap_or_default()));
    folders.extend(env::var_os("CRAY_MPICH_DIR").map(|prefix| Path::new(&prefix).join("lib")));
    folders
}
