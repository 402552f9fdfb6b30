//! How the library came to be loaded.

use std::fmt;

/// What the portable build's own library says it is.
pub(crate) const BUILT_IN: &str = "the built-in MPI for one process";

/// What it says of a call that nothing can end.
pub(crate) const WAITS_FOR_EVER: &str =
    "this would wait for ever: the process is alone, and nothing in it can match the call";

/// What to do where a real library is needed.
pub(crate) const HOW_TO_INSTALL: &str = "Install one (Debian, Ubuntu: openmpi-bin or mpich; Fedora: openmpi; conda or pip: \
                                         mpich), load your cluster's MPI module, or set COBRE_MPI_LIBRARY to its file or \
                                         folder";

/// How the loaded library was chosen. The portable build tries its rules in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FoundBy {
    /// The program is linked to it.
    Linker,
    /// `COBRE_MPI_LIBRARY` names it.
    Variable,
    /// Other code in the process had already loaded it.
    Process,
    /// It is on `LD_LIBRARY_PATH`, or on macOS `DYLD_LIBRARY_PATH`.
    LibraryPath,
    /// It is in a folder that the variables of Cray's modules name.
    CrayModule,
    /// It is installed with the launcher that started the process.
    Launcher,
    /// It is installed with the `mpiexec` on `PATH`.
    Mpiexec,
    /// It is installed with the `mpicc` on `PATH`.
    Mpicc,
    /// It is the system's.
    System,
    /// No other library was found, so it is the built-in one.
    Default,
}

impl fmt::Display for FoundBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Linker => "linked to the program",
            Self::Variable => "named by COBRE_MPI_LIBRARY",
            Self::Process => "already in the process",
            Self::LibraryPath => "on the loader's path",
            Self::Launcher => "installed with the launcher",
            Self::Mpiexec => "installed with the mpiexec on PATH",
            Self::CrayModule => "named by Cray's module",
            Self::Mpicc => "installed with the mpicc on PATH",
            Self::System => "the system's",
            Self::Default => "taken because no MPI library was found",
        })
    }
}
