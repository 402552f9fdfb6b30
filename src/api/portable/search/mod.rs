//! Choosing the library to load. `docs/portable.md` gives the rules.

mod elf;
mod files;
mod identity;
mod intel;
mod launchers;
mod opening;

use std::path::{self, Path, PathBuf};
use std::{env, iter};

use elf::is_for_another_architecture;
use files::{LIBRARY_PATH, MPICH_NAMES, STANDARD_NAMES, SYSTEM_FOLDERS};
use files::{crays_folders, libraries_in, library_folders, library_path, names};
use identity::Identity;
use launchers::{Launcher, LauncherKind};

use super::family::{Family, Version};
use crate::api::abi::loaded_file;
use crate::api::origin::{FoundBy, HOW_TO_INSTALL};
use crate::base::{self, loader};

const VARIABLE: &str = "COBRE_MPI_LIBRARY";

/// A library that has been loaded for good.
pub(super) struct Found {
    pub(super) family: Family,
    /// The newest version of the standard whose constants it has.
    pub(super) version: Version,
    pub(super) found_by: FoundBy,
    /// The launcher that is installed with it.
    pub(super) launcher: Option<String>,
    pub(super) is_built_in: bool,
}

impl Found {
    fn built_in(found_by: FoundBy) -> Self {
        Self { family: Family::Standard, version: (5, 0), found_by, launcher: None, is_built_in: true }
    }
}

/// The file of an MPI library that is already in the process.
pub(super) fn in_process() -> Option<PathBuf> {
    // Python's extensions keep their libraries' symbols to themselves.
    let kept_local = || names(None).iter().rev().find_map(|name| opening::mpi_file(&loader::if_loaded(name.as_ref())?));
    loaded_file().or_else(kept_local)
}

/// Loads the library that the first rule to give one gives. An error is the whole message for the user.
pub(super) fn load() -> Result<Found, String> {
    let launcher = Launcher::that_started_us();
    let kind = launcher.as_ref().and_then(|launcher| launcher.kind).or_else(launchers::kind_by_variables);
    let setting = env::var_os(VARIABLE).unwrap_or_default();
    let named = Path::new(setting.to_str().map_or(&*setting, |text| text.trim().as_ref()));
    // Each process would run as a job of its own.
    let is_launched = launcher.is_some() || base::launchers::has_started_this_process();
    if named.as_os_str().eq_ignore_ascii_case("none") {
        return match in_process() {
            _ if is_launched => Err(format!("{VARIABLE} is none, which is for one process with no launcher. Unset it")),
            Some(file) => Err(format!("{VARIABLE} is none, but this process has already loaded {}", file.display())),
            None => Ok(Found::built_in(FoundBy::Variable)),
        };
    }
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
    let mut has_found_any = false;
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
        has_found_any |= !opening::means_no_such_file(&reason);
        refusals += &format!("\n  {}: {reason}", file.display());
    }
    if !has_found_any && !is_launched {
        return Ok(Found::built_in(FoundBy::Default));
    }
    Err(format!(
        "no MPI library was found on {LIBRARY_PATH}, with the launcher, with the mpiexec or the mpicc on PATH or in the \
         system.{refusals}\n{HOW_TO_INSTALL}"
    ))
}

fn load_named(path: &Path, kind: Option<LauncherKind>) -> Result<Found, String> {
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
fn candidates(launcher: Option<Launcher>, kind: Option<LauncherKind>) -> Vec<Candidate> {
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
    add(FoundBy::CrayModule, &crays_folders(), &names(kind));
    // Open MPI 5 tells where it is, since its launcher may be installed apart from it.
    if kind == Some(LauncherKind::OpenMpi)
        && let Some(folder) = env::var_os("OMPI_LIBDIR_LOC")
    {
        add(FoundBy::Launcher, &[folder.into()], &or_standard(kind));
    }
    if let Some(launcher) = launcher {
        add(FoundBy::Launcher, &library_folders(&launcher.prefix), &or_standard(kind));
    }
    for (found_by, tool) in Launcher::on_path() {
        if kind.is_none() || tool.kind.is_none() || tool.kind == kind {
            add(found_by, &library_folders(&tool.prefix), &names(kind.or(tool.kind)));
        }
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
    let library = opening::open(&file).map_err(|reason| reason.replace(&format!("{}: ", file.display()), ""))?;
    let Identity { family, version, is_intel } = identity::identify(&library)?;
    let file = opening::mpi_file(&library).unwrap_or(file);
    opening::load_globally(&file)?;
    if is_intel {
        intel::load_its_libfabric(&file);
    }
    Ok(Found { family, version, found_by, launcher: launchers::installed_with(&file, family), is_built_in: false })
}
