//! Finding the launcher that started this process, and the launcher that belongs to a library.

use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::{env, fs, iter};

use super::super::family::Family;
use crate::api::origin::FoundBy;
use crate::base::launchers::{HYDRA, MVAPICH, MVAPICH2, OPEN_MPI};

/// The libraries that a launcher can start.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LauncherKind {
    OpenMpi,
    /// MPICH and its relatives.
    Hydra,
}

pub(super) struct Launcher {
    /// The folder that it is installed in, which has its `bin`.
    pub(super) prefix: PathBuf,
    pub(super) kind: Option<LauncherKind>,
}

impl Launcher {
    /// `None` unless the program, whose links have been followed, has a known launcher's name.
    fn at(program: &Path) -> Option<Self> {
        let kind = match program.file_name()?.to_str()? {
            "orterun" | "orted" | "prterun" | "prte" | "prted" => Some(LauncherKind::OpenMpi),
            "hydra_pmi_proxy" | "mpiexec.hydra" | "mpirun_rsh" | "mpispawn" => Some(LauncherKind::Hydra),
            "mpiexec" | "mpirun" => None,
            _ => return None,
        };
        Some(Self { prefix: program.parent()?.parent()?.to_owned(), kind })
    }

    /// The nearest launcher among this process's ancestors. Only Linux tells who they are.
    pub(super) fn that_started_us() -> Option<Self> {
        let parent_of = |id: &u32| -> Option<u32> {
            let status = fs::read(format!("/proc/{id}/status")).ok()?;
            String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
        };
        iter::successors(Some(parent_id()), parent_of)
            .find_map(|id| Self::at(&fs::read_link(format!("/proc/{id}/exe")).ok()?))
    }

    /// The installations of the first `mpiexec` and the first `mpicc` on `PATH`, in its order. A module may give only
    /// `mpicc`, and then comes before the system's `mpiexec`.
    pub(super) fn on_path() -> Vec<(FoundBy, Self)> {
        let path = env::var_os("PATH").unwrap_or_default();
        let first = |name: &str| {
            let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
            let (position, file) =
                folders.map(|folder| folder.join(name)).enumerate().find(|(_, file)| file.is_file())?;
            Some((position, file.canonicalize().ok()?))
        };
        let mpiexec = first("mpiexec");
        let mut found =
            Vec::from_iter(mpiexec.as_ref().and_then(|(_, file)| Some((FoundBy::Mpiexec, Self::at(file)?))));
        if let Some((position, mpicc)) = first("mpicc")
            && let Some(prefix) = mpicc.ancestors().nth(2)
        {
            let is_earlier = mpiexec.is_some_and(|(other, _)| position < other);
            found.insert(
                if is_earlier { 0 } else { found.len() },
                (FoundBy::Mpicc, Self { prefix: prefix.into(), kind: None }),
            );
        }
        found
    }
}

/// The kind of launcher whose variables this process has.
pub(super) fn kind_by_variables() -> Option<LauncherKind> {
    let is_set = |name| env::var_os(name).is_some();
    if is_set(OPEN_MPI.rank) {
        Some(LauncherKind::OpenMpi)
    } else if [HYDRA.rank, MVAPICH.rank, MVAPICH2.rank].into_iter().any(is_set) {
        Some(LauncherKind::Hydra)
    } else {
        None
    }
}

/// Cray's libraries are named after a compiler, with or without its version.
pub(super) fn is_crays(library: &str) -> bool {
    let compilers = ["gnu", "cray", "intel", "aocc", "amd", "nvidia"];
    library.strip_prefix("libmpi_").is_some_and(|rest| compilers.iter().any(|compiler| rest.starts_with(compiler)))
}

/// Looks in the `bin` that is beside the library's `lib`.
pub(super) fn installed_with(library: &Path, family: Family) -> Option<String> {
    let library = library.canonicalize().ok()?;
    let name = library.file_name()?.to_str()?;
    if is_crays(name) {
        return Some("srun".into());
    }
    let on_debian = if family == Family::OpenMpi { "bin/mpiexec.openmpi" } else { "bin/mpiexec.mpich" };
    let lib = library.ancestors().find(|folder| folder.ends_with("lib") || folder.ends_with("lib64"))?;
    let mut candidates = [on_debian, "bin/mpiexec"].into_iter().map(|name| lib.with_file_name(name));
    Some(candidates.find(|file| file.is_file())?.to_str()?.to_owned())
}
