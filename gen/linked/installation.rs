//! What it takes to compile, link and launch with one MPI installation.

use std::path::{Path, PathBuf};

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
        let mut files = Vec::new();
        for name in &self.libraries {
            if name.contains("mpi") {
                files.push(format!("lib{name}.so"));
                files.push(format!("lib{name}.dylib"));
            }
        }
        self.link_dirs.iter().map(PathBuf::as_path).find(|dir| files.iter().any(|file| dir.join(file).exists()))
    }
}
