//! How the library came to be loaded.

use std::fmt;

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
    /// It is installed with the launcher that started the process.
    Launcher,
    /// It is installed with the `mpiexec` on `PATH`.
    Mpiexec,
    /// It is the system's.
    System,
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
            Self::System => "the system's",
        })
    }
}
