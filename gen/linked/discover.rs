//! Chooses one MPI installation, for the header reader, the probe and the linker alike.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::super::cargo::{setting, watch_path, watch_variable};
use super::super::error::Result;
use super::command::output_of;
use super::installation::Installation;
use super::launcher;

const PKG_CONFIG_NAMES: [&str; 3] = ["mpi-c", "ompi", "mpich"];
const INSTALL: &str = "Install MPI with its headers (Debian, Ubuntu: libopenmpi-dev or libmpich-dev; Fedora: \
                       openmpi-devel), or load your cluster's MPI module.";

/// The first setting that the user has made decides. With none, `mpicc` is tried, and then pkg-config.
pub fn installation() -> Result<Installation> {
    if let Some(name) = setting("MPI_PKG_CONFIG") {
        return with_origin(format!("MPI_PKG_CONFIG={name}"), from_pkg_config(&name));
    }
    if let Some(program) = setting("MPICC") {
        return with_origin(format!("MPICC={program}"), from_wrapper(&program));
    }
    if let Some(dir) = setting("CRAY_MPICH_DIR") {
        return with_origin(format!("CRAY_MPICH_DIR={dir}"), from_cray(&dir));
    }
    if locate("mpicc").is_ok() {
        return with_origin("mpicc on PATH".into(), from_wrapper("mpicc"));
    }
    for name in PKG_CONFIG_NAMES {
        if let Ok(mpi) = with_origin(format!("pkg-config's {name}"), from_pkg_config(name)) {
            return Ok(mpi);
        }
    }
    let message = format!(
        "no MPI library found. MPI_PKG_CONFIG, MPICC and CRAY_MPICH_DIR are unset, mpicc is not on PATH, \
         and pkg-config knows none of {}.\n{INSTALL} To do without MPI, turn off cobre-mpi's default features.",
        PKG_CONFIG_NAMES.join(", ")
    );
    Err(message.into())
}

/// Records how the installation was chosen, in it or in the error, and drops link folders that do not exist.
fn with_origin(origin: String, found: Result<Installation>) -> Result<Installation> {
    let mut mpi = found.map_err(|cause| format!("{origin} gives no usable MPI: {cause}\n{INSTALL}"))?;
    mpi.origin = origin;
    mpi.link_dirs.retain(|dir| dir.is_dir());
    Ok(mpi)
}

fn locate(program: &str) -> Result<PathBuf> {
    if !program.contains('/') {
        watch_variable("PATH");
    }
    which::which(program).map_err(|_| format!("there is no program named `{program}`").into())
}

/// Takes the flags from a compiler wrapper. Its compiler is not used: it need not be installed.
fn from_wrapper(program: &str) -> Result<Installation> {
    let wrapper = locate(program)?;
    let names = follow_links(&wrapper);
    watch_path(&wrapper);
    for dir in names.iter().filter_map(|name| name.parent()) {
        // Debian switches MPI by repointing a link in this folder. Cargo sees that only if it watches the folder.
        if dir.ends_with("alternatives") {
            watch_path(dir);
        }
    }

    let mut command = Command::new(&wrapper);
    // Intel's wrapper prints a placeholder for its own prefix unless it is told the prefix.
    let intel_root = setting("I_MPI_ROOT");
    let real_wrapper = wrapper.canonicalize()?;
    if intel_root.is_none()
        && let Some(prefix) = real_wrapper.ancestors().nth(2)
    {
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

/// `path`, followed by the target of each symbolic link on the way to the real file.
fn follow_links(path: &Path) -> Vec<PathBuf> {
    let target_of = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), target_of).collect()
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
    let mut mpi = from_pkg_config(&format!("{dir}/lib/pkgconfig/mpich.pc"))?;
    mpi.launcher = Some("srun".into());
    Ok(mpi)
}
