//! Chooses one MPI installation, for the header reader, the probe and the linker alike.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Result, launcher, output_of, setting, watch};

const PKG_CONFIG_NAMES: [&str; 3] = ["mpi-c", "ompi", "mpich"];

#[derive(Default)]
pub struct Installation {
    /// How it was chosen, for messages: `MPICC=mpicc.mpich`.
    pub origin: String,
    /// `-I` and `-D` flags.
    pub compile_flags: Vec<String>,
    pub link_dirs: Vec<PathBuf>,
    pub libraries: Vec<String>,
    pub launcher: Option<PathBuf>,
}

impl Installation {
    /// The folder that holds the MPI library, unless the linker is left to find it.
    pub fn library_dir(&self) -> Option<&Path> {
        let files: Vec<String> = (self.libraries.iter().filter(|name| name.contains("mpi")))
            .flat_map(|name| ["so", "dylib"].map(|extension| format!("lib{name}.{extension}")))
            .collect();
        self.link_dirs.iter().map(PathBuf::as_path).find(|dir| files.iter().any(|file| dir.join(file).exists()))
    }
}

pub fn installation() -> Result<Installation> {
    type Finder = fn(&str) -> Result<Installation>;
    let explicit: [(&str, Finder); 3] =
        [("MPI_PKG_CONFIG", from_pkg_config), ("MPICC", from_wrapper), ("CRAY_MPICH_DIR", from_cray)];
    for (name, find) in explicit {
        if let Some(value) = setting(name) {
            return attempt(format!("{name}={value}"), find(&value));
        }
    }
    if locate("mpicc").is_ok() {
        return attempt("mpicc on PATH".into(), from_wrapper("mpicc"));
    }
    let found = |name: &str| attempt(format!("pkg-config's {name}"), from_pkg_config(name)).ok();
    PKG_CONFIG_NAMES.into_iter().find_map(found).ok_or_else(|| {
        format!(
            "no MPI library found. MPI_PKG_CONFIG, MPICC and CRAY_MPICH_DIR are unset, mpicc is not on PATH, \
             and pkg-config knows none of {}.\n\
             Install one (Debian, Ubuntu: libopenmpi-dev or libmpich-dev; Fedora: openmpi-devel) or load your \
             cluster's MPI module. To do without MPI, turn off cobre-mpi's default features.",
            PKG_CONFIG_NAMES.join(", ")
        )
        .into()
    })
}

fn attempt(origin: String, found: Result<Installation>) -> Result<Installation> {
    let mut mpi = found.map_err(|cause| format!("{origin} gives no usable MPI: {cause}"))?;
    mpi.origin = origin;
    mpi.link_dirs.retain(|dir| dir.is_dir());
    Ok(mpi)
}

fn locate(program: &str) -> Result<PathBuf> {
    if !program.contains('/') {
        setting("PATH");
    }
    which::which(program).map_err(|_| format!("there is no program named `{program}`").into())
}

/// Takes the flags from a compiler wrapper. Its compiler is not used: it need not be installed.
fn from_wrapper(program: &str) -> Result<Installation> {
    let wrapper = locate(program)?;
    let names: Vec<PathBuf> =
        std::iter::successors(Some(wrapper.clone()), |link| Some(link.parent()?.join(link.read_link().ok()?)))
            .collect();
    watch(&wrapper);
    // Debian switches MPI by repointing a link in this folder. Cargo sees that only if it watches the folder.
    names.iter().filter_map(|name| name.parent()).filter(|dir| dir.ends_with("alternatives")).for_each(watch);

    let mut command = Command::new(&wrapper);
    // Intel's wrapper prints a placeholder for its own prefix unless it is told it.
    if let (None, Some(prefix)) = (setting("I_MPI_ROOT"), wrapper.canonicalize()?.ancestors().nth(2)) {
        command.env("I_MPI_ROOT", prefix);
    }
    let shown = output_of(command.arg("-show")).map_err(|cause| format!("`{program} -show` failed: {cause}"))?;

    let mut mpi = Installation { launcher: launcher::beside_wrapper(&names), ..Installation::default() };
    let mut words = shlex::split(&shown).ok_or(format!("`{program} -show` printed unbalanced quotes"))?.into_iter();
    while let Some(word) = words.next() {
        let Some(flag) = ["-I", "-D", "-isystem", "-L", "-l"].into_iter().find(|flag| word.starts_with(flag)) else {
            continue;
        };
        let value = if word == flag { words.next().unwrap_or_default() } else { word[flag.len()..].to_owned() };
        match flag {
            "-L" => mpi.link_dirs.push(value.into()),
            "-l" => mpi.libraries.push(value),
            _ => mpi.compile_flags.push(format!("{flag}{value}")),
        }
    }
    if mpi.libraries.is_empty() {
        return Err(format!("`{program} -show` names no library, so it is not an MPI compiler wrapper").into());
    }
    Ok(mpi)
}

/// Takes a package's name, or the path of its `.pc` file.
fn from_pkg_config(name: &str) -> Result<Installation> {
    let package = pkg_config::Config::new().cargo_metadata(false).statik(false).probe(name)?;
    let includes = package.include_paths.iter().map(|dir| format!("-I{}", dir.display()));
    let defines = package.defines.iter().map(|(name, value)| format!("-D{name}={}", value.as_deref().unwrap_or("1")));
    let mut mpi = Installation {
        compile_flags: includes.chain(defines).collect(),
        link_dirs: package.link_paths,
        libraries: package.libs,
        ..Installation::default()
    };
    mpi.launcher = launcher::near_library(&mpi);
    Ok(mpi)
}

/// Cray's compiler answers no `-show`, and its jobs start under Slurm.
fn from_cray(dir: &str) -> Result<Installation> {
    Ok(Installation { launcher: Some("srun".into()), ..from_pkg_config(&format!("{dir}/lib/pkgconfig/mpich.pc"))? })
}
