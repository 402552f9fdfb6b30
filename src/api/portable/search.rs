//! Choosing the library to load. `docs/portable.md` gives the rules.

use std::path::{self, Path, PathBuf};
use std::{env, iter};

use super::launchers::{self, Kind, Launcher};
use super::shared_object::{Identity, SharedObject, is_for_another_architecture};
use crate::api::abi::loaded_file;
use crate::api::origin::FoundBy;

const VARIABLE: &str = "COBRE_MPI_LIBRARY";

cfg_if::cfg_if! {
    if #[cfg(target_vendor = "apple")] {
        const LIBRARY_PATH: &str = "DYLD_LIBRARY_PATH";
        const OPEN_MPI_NAMES: &[&str] = &["libmpi.40.dylib"];
        const MPICH_NAMES: &[&str] = &["libmpi.12.dylib"];
        const STANDARD_NAMES: &[&str] = &["libmpi_abi.1.dylib", "libmpi_abi.0.dylib"];
        const SYSTEM_FOLDERS: &[&str] = &["/opt/homebrew/lib", "/usr/local/lib", "/opt/local/lib"];
    } else {
        const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
        const OPEN_MPI_NAMES: &[&str] = &["libmpi.so.40"];
        /// They are MPICH's and Intel's, Debian's, and MVAPICH's.
        const MPICH_NAMES: &[&str] = &["libmpi.so.12", "libmpich.so.12", "libmpi.so.0"];
        const STANDARD_NAMES: &[&str] = &["libmpi_abi.so.1", "libmpi_abi.so.0"];
        /// Fedora keeps these off the loader's path.
        const SYSTEM_FOLDERS: &[&str] = &["/usr/lib64/openmpi/lib", "/usr/lib64/mpich/lib"];
    }
}

/// Where an installation keeps its libraries.
fn library_folders(prefix: &Path) -> [PathBuf; 4] {
    let on_debian = format!("lib/{}-linux-gnu", env::consts::ARCH);
    [&on_debian, "lib", "lib64", "lib/release"].map(|folder| prefix.join(folder))
}

/// The files of a folder that have one of these names, in the order of the names. Cray's count among MPICH's.
fn libraries_in(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(names.iter().map(|name| folder.join(name)).filter(|file| file.exists()));
    if files.is_empty() && names.contains(&MPICH_NAMES[0]) {
        // They are named after a compiler and its version.
        let is_crays = |name: &str| launchers::is_crays(name) && name.ends_with(".so.12");
        let entries = folder.read_dir().into_iter().flatten().flatten();
        files.extend(
            entries.filter(|entry| entry.file_name().to_str().is_some_and(is_crays)).map(|entry| entry.path()).min(),
        );
    }
    files
}

/// The names of the libraries that a kind of launcher can start. A standard-ABI library's name does not tell its kind.
fn names(kind: Option<Kind>) -> Vec<&'static str> {
    match kind {
        Some(Kind::OpenMpi) => OPEN_MPI_NAMES.to_vec(),
        Some(Kind::Hydra) => MPICH_NAMES.to_vec(),
        None => [OPEN_MPI_NAMES, MPICH_NAMES, STANDARD_NAMES].concat(),
    }
}

pub(super) struct Found {
    pub(super) file: PathBuf,
    pub(super) identity: Identity,
    pub(super) found_by: FoundBy,
}

/// The file of an MPI library that is already in the process.
pub(super) fn in_process() -> Option<PathBuf> {
    // Python's extensions keep their libraries' symbols to themselves.
    let kept_local = || names(None).iter().rev().find_map(|name| SharedObject::if_loaded(name.as_ref())?.mpi_file());
    loaded_file().or_else(kept_local)
}

/// Loads the library that the first rule to give one gives. An error is the whole message for the user.
pub(super) fn load() -> Result<Found, String> {
    let launcher = Launcher::that_started_us();
    let kind = launcher.as_ref().and_then(|launcher| launcher.kind).or_else(launchers::kind_by_variables);
    let setting = env::var_os(VARIABLE).unwrap_or_default();
    let named = Path::new(setting.to_str().map_or(&*setting, |text| text.trim().as_ref()));
    if !named.as_os_str().is_empty() {
        return load_named(named, kind).map_err(|reason| {
            format!(
                "{VARIABLE} is \"{:.300}\", which gives no MPI library: {reason}.\nSet it to a library's file, such as \
                 /opt/mpich/lib/{}, or to an installation's folder, or unset it",
                named.display(),
                MPICH_NAMES[0]
            )
        });
    }

    let mut refusals = String::new();
    for Candidate { file, found_by } in candidates(launcher, kind) {
        let reason = match take(&file, found_by) {
            Ok(found) => return Ok(found),
            Err(reason) => reason,
        };
        // Going on to another library would leave this rank with a different one from its peers'.
        if file.is_absolute() && !is_for_another_architecture(&file) {
            return Err(format!(
                "the MPI library {}, which is {found_by}, cannot be used: {reason}.\nMend that installation, or set \
                 {VARIABLE} to another",
                file.display()
            ));
        }
        refusals += &format!("\n  {}: {reason}", file.display());
    }
    Err(format!(
        "no MPI library was found on {LIBRARY_PATH}, with the launcher, with the mpiexec on PATH or in the system.\
         {refusals}\nInstall one (Debian, Ubuntu: openmpi-bin or mpich; Fedora: openmpi; conda or pip: mpich), \
         load your cluster's MPI module, or set {VARIABLE} to its file or folder"
    ))
}

fn load_named(path: &Path, kind: Option<Kind>) -> Result<Found, String> {
    let path = path::absolute(path).map_err(|error| error.to_string())?;
    if !path.is_dir() {
        return take(&path, FoundBy::Variable);
    }
    // The launcher's kind comes first, for a folder that has several libraries.
    let preferred = [names(kind), names(None)].concat();
    let mut folders = iter::once(path.clone()).chain(library_folders(&path));
    let Some(file) = folders.find_map(|folder| libraries_in(&folder, &preferred).into_iter().next()) else {
        return Err(format!("neither it nor its lib has any of {}", names(None).join(", ")));
    };
    take(&file, FoundBy::Variable).map_err(|reason| format!("{}: {reason}", file.display()))
}

struct Candidate {
    /// A file that exists, or a bare name for the system's loader to search for.
    file: PathBuf,
    found_by: FoundBy,
}

/// What the rules after the first give, in their order.
fn candidates(launcher: Option<Launcher>, kind: Option<Kind>) -> Vec<Candidate> {
    if let Some(file) = in_process() {
        return vec![Candidate { file: path::absolute(&file).unwrap_or(file), found_by: FoundBy::Process }];
    }
    let mut candidates = Vec::new();
    let mut add = |found_by, folders: &[PathBuf], names: &[&str]| {
        let files = folders.iter().filter(|folder| folder.is_absolute()).flat_map(|folder| libraries_in(folder, names));
        candidates.extend(files.map(|file| Candidate { file, found_by }));
    };
    let or_standard = |kind| [&names(kind)[..], STANDARD_NAMES].concat();

    add(FoundBy::LibraryPath, &library_path(), &names(kind));
    // Open MPI 5 tells where it is, since its launcher may be installed apart from it.
    if kind == Some(Kind::OpenMpi)
        && let Some(folder) = env::var_os("OMPI_LIBDIR_LOC")
    {
        add(FoundBy::Launcher, &[folder.into()], &or_standard(kind));
    }
    if let Some(launcher) = launcher {
        add(FoundBy::Launcher, &library_folders(&launcher.prefix), &or_standard(kind));
    }
    if let Some(mpiexec) = Launcher::on_path()
        && (kind.is_none() || mpiexec.kind.is_none() || mpiexec.kind == kind)
    {
        add(FoundBy::Mpiexec, &library_folders(&mpiexec.prefix), &names(kind.or(mpiexec.kind)));
    }
    add(FoundBy::System, &Vec::from_iter(SYSTEM_FOLDERS.iter().map(PathBuf::from)), &names(kind));
    // Apple's loader would look in the current folder.
    if !cfg!(target_vendor = "apple") {
        candidates.extend(names(kind).iter().map(|name| Candidate { file: name.into(), found_by: FoundBy::System }));
    }
    candidates
}

/// Loads a file for good, if it is a library that can be used. An error says why it is not.
fn take(file: &Path, found_by: FoundBy) -> Result<Found, String> {
    let mut file = file.to_owned();
    if file.is_absolute() {
        // A library finds those that it needs from its own folder, which a link to it would hide.
        file = file.canonicalize().map_err(|error| error.to_string())?;
    } else if found_by == FoundBy::System
        && library_path().iter().any(|folder| folder.is_relative() && folder.join(&file).exists())
    {
        return Err(format!("an empty or relative entry of {LIBRARY_PATH} would lead to it in the current folder"));
    }
    if let Some(present) = in_process().filter(|present| present.canonicalize().is_ok_and(|present| present != file)) {
        return Err(format!("this process has already loaded another MPI library, {}", present.display()));
    }
    let library = SharedObject::open(&file).map_err(|reason| reason.replace(&format!("{}: ", file.display()), ""))?;
    let identity = library.identify()?;
    let file = library.mpi_file().unwrap_or(file);
    SharedObject::load_globally(&file)?;
    Ok(Found { file, identity, found_by })
}

fn library_path() -> Vec<PathBuf> {
    let path = env::var_os(LIBRARY_PATH).unwrap_or_default();
    if path.is_empty() { Vec::new() } else { env::split_paths(&path).collect() }
}
