//! Choosing the library to load. `docs/building.md` gives the rules.

use std::collections::HashSet;
use std::env;
use std::path::{self, Path, PathBuf};

use super::launchers::{self, Kind, Launcher};
use super::shared_object::{Identity, SharedObject};
use crate::api::abi::loaded_file;
use crate::api::origin::FoundBy;

const VARIABLE: &str = "COBRE_MPI_LIBRARY";

cfg_if::cfg_if! {
    if #[cfg(target_vendor = "apple")] {
        const LIBRARY_PATH: &str = "DYLD_LIBRARY_PATH";
        const OPEN_MPI_NAMES: &[&str] = &["libmpi.40.dylib"];
        const MPICH_NAMES: &[&str] = &["libmpi.12.dylib"];
        const STANDARD_NAMES: &[&str] = &["libmpi_abi.1.dylib"];
        const SYSTEM_FOLDERS: &[&str] = &["/opt/homebrew/lib", "/usr/local/lib", "/opt/local/lib"];
    } else {
        const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
        const OPEN_MPI_NAMES: &[&str] = &["libmpi.so.40"];
        /// They are MPICH's and Intel's, Debian's, MVAPICH's, and Cray's.
        const MPICH_NAMES: &[&str] =
            &["libmpi.so.12", "libmpich.so.12", "libmpi.so.0", "libmpi_gnu.so.12", "libmpi_cray.so.12"];
        const STANDARD_NAMES: &[&str] = &["libmpi_abi.so.1"];
        /// Fedora keeps these off the loader's path.
        const SYSTEM_FOLDERS: &[&str] = &["/usr/lib64/openmpi/lib", "/usr/lib64/mpich/lib"];
    }
}

/// Where an installation keeps its libraries.
const LIBRARY_FOLDERS: [&str; 3] = ["lib", "lib64", "lib/release"];

/// The names of the libraries that a kind of launcher can start. Either kind may come with a standard-ABI library.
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
    let mut search = Search { present: in_process(), tried: HashSet::new(), refusals: String::new() };

    let setting = env::var_os(VARIABLE).unwrap_or_default();
    let named = Path::new(setting.to_str().map_or(&*setting, |text| text.trim().as_ref()));
    if !named.as_os_str().is_empty() {
        return search.named(named, kind).ok_or_else(|| {
            format!(
                "{VARIABLE} is \"{:.300}\", which gives no MPI library:{}\nSet it to a library's file, such as \
                 /opt/mpich/lib/{}, or to an installation's folder, or unset it",
                named.display(),
                search.refusals,
                MPICH_NAMES[0]
            )
        });
    }
    if let Some(file) = search.present.clone() {
        return search.file(&file, FoundBy::Process).ok_or_else(|| {
            format!("the MPI library that is already in this process cannot be used:{}", search.refusals)
        });
    }
    search.by_rules(launcher, kind).ok_or_else(|| {
        format!(
            "no MPI library was found. The search was for {}, on {LIBRARY_PATH}, with the launcher, with the mpiexec \
             on PATH and among the system's libraries.{}\nInstall one (Debian, Ubuntu: openmpi-bin or mpich; Fedora: \
             openmpi; conda or pip: mpich), load your cluster's MPI module, or set {VARIABLE} to its file or folder",
            names(kind).join(", "),
            search.refusals
        )
    })
}

struct Search {
    /// The library that is already in the process.
    present: Option<PathBuf>,
    tried: HashSet<PathBuf>,
    /// A line for each file that was refused.
    refusals: String,
}

impl Search {
    fn named(&mut self, path: &Path, kind: Option<Kind>) -> Option<Found> {
        let path = path::absolute(path).unwrap_or_else(|_| path.into());
        if !path.is_dir() {
            return self.file(&path, FoundBy::Variable);
        }
        // The launcher's kind comes first, for a folder that has several libraries.
        let names = [names(kind), names(None)].concat();
        let found = self.folders([path.clone()], &names, FoundBy::Variable);
        let found =
            found.or_else(|| self.folders(LIBRARY_FOLDERS.map(|folder| path.join(folder)), &names, FoundBy::Variable));
        if found.is_none() && self.refusals.is_empty() {
            self.refuse(&path, &format!("neither it nor its lib has any of {}", self::names(None).join(", ")));
        }
        found
    }

    fn by_rules(&mut self, launcher: Option<Launcher>, kind: Option<Kind>) -> Option<Found> {
        let folders = library_path().into_iter().filter(|folder| folder.is_absolute());
        if let Some(found) = self.folders(folders, &names(kind), FoundBy::LibraryPath) {
            return Some(found);
        }
        if let Some(launcher) = launcher
            && let Some(found) = self.installed_with(&launcher, kind, FoundBy::Launcher)
        {
            return Some(found);
        }
        if let Some(mpiexec) = Launcher::on_path()
            && (kind.is_none() || mpiexec.kind.is_none() || mpiexec.kind == kind)
            && let Some(found) = self.installed_with(&mpiexec, kind.or(mpiexec.kind), FoundBy::Mpiexec)
        {
            return Some(found);
        }
        let found = self.by_the_loader(&names(kind), FoundBy::System);
        found.or_else(|| self.folders(SYSTEM_FOLDERS.iter().map(PathBuf::from), &names(kind), FoundBy::System))
    }

    fn installed_with(&mut self, launcher: &Launcher, kind: Option<Kind>, rule: FoundBy) -> Option<Found> {
        let folders = LIBRARY_FOLDERS.map(|folder| launcher.prefix.join(folder));
        let found = self.folders(folders, &[&names(kind)[..], STANDARD_NAMES].concat(), rule);
        // A system's launcher has its library wherever the system keeps those.
        if found.is_none() && launcher.prefix == Path::new("/usr") {
            self.by_the_loader(&names(kind), rule)
        } else {
            found
        }
    }

    fn folders(&mut self, folders: impl IntoIterator<Item = PathBuf>, names: &[&str], rule: FoundBy) -> Option<Found> {
        let files = folders.into_iter().flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        files.filter(|file| file.exists()).find_map(|file| self.file(&file, rule))
    }

    /// Leaves the search to the system's loader, unless that would take a file from the current folder.
    fn by_the_loader(&mut self, names: &[&str], rule: FoundBy) -> Option<Found> {
        if cfg!(target_vendor = "apple") {
            return None;
        }
        let relative = Vec::from_iter(library_path().into_iter().filter(|folder| folder.is_relative()));
        names.iter().find_map(|name| {
            let Some(file) = relative.iter().map(|folder| folder.join(name)).find(|file| file.exists()) else {
                return self.file(name.as_ref(), rule);
            };
            self.refuse(&file, &format!("only an empty or relative entry of {LIBRARY_PATH} leads to it"));
            None
        })
    }

    fn file(&mut self, file: &Path, found_by: FoundBy) -> Option<Found> {
        if !self.tried.insert(file.into()) {
            return None;
        }
        self.take(file, found_by).map_err(|reason| self.refuse(file, &reason)).ok()
    }

    fn take(&self, file: &Path, found_by: FoundBy) -> Result<Found, String> {
        // A library finds those that it needs from its own folder, which a link to it would hide.
        let real =
            if file.is_absolute() { file.canonicalize().map_err(|error| error.to_string())? } else { file.into() };
        let library = SharedObject::open(&real)?;
        let identity = library.identify()?;
        let file = library.mpi_file().unwrap_or(real);
        if let Some(present) = self.present.as_ref().filter(|present| **present != file) {
            return Err(format!("this process has already loaded another MPI library, {}", present.display()));
        }
        SharedObject::load_globally(&file)?;
        Ok(Found { file, identity, found_by })
    }

    fn refuse(&mut self, file: &Path, reason: &str) {
        let file = file.display().to_string();
        self.refusals += &format!("\n  {file:.300}: {}", reason.strip_prefix(&format!("{file}: ")).unwrap_or(reason));
    }
}

fn library_path() -> Vec<PathBuf> {
    env::var_os(LIBRARY_PATH)
        .filter(|path| !path.is_empty())
        .map_or(Vec::new(), |path| env::split_paths(&path).collect())
}
