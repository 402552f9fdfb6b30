//! Parallel files. What a file should hold is checked with `std::fs`.

mod arrays;
mod failures;
mod losses;
#[cfg(target_os = "linux")]
mod permissions;
mod replacing;
mod sharing;
mod slices;

use std::ffi::OsString;
use std::fmt::Debug;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bytemuck::Pod;
use cobre_mpi::{Communicator, Error};
use tempfile::TempDir;

/// A new folder that all ranks know. Making and dropping it are collective.
pub struct Folder {
    pub path: PathBuf,
    comm: Communicator,
    _owner: Option<TempDir>,
}

impl Folder {
    pub fn new(comm: &Communicator) -> Self {
        let owner = if comm.rank() == 0 { Some(tempfile::tempdir().unwrap()) } else { None };
        let mut path = owner.as_ref().map_or(Vec::new(), |owner| owner.path().as_os_str().to_owned().into_vec());
        comm.broadcast_vec(&mut path, 0).unwrap();
        Self { path: OsString::from_vec(path).into(), comm: comm.clone(), _owner: owner }
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    /// Has the first rank do something while the others wait.
    fn alone(&self, action: impl FnOnce()) {
        self.comm.barrier().unwrap();
        if self.comm.rank() == 0 {
            action();
        }
        self.comm.barrier().unwrap();
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.comm.barrier().unwrap();
    }
}

fn contents<T: Pod>(path: &Path) -> Vec<T> {
    bytemuck::pod_collect_to_vec(&fs::read(path).unwrap())
}

fn names_in(folder: &Path) -> Vec<OsString> {
    let mut names = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()));
    names.sort();
    names
}

#[track_caller]
fn assert_fails<T: Debug>(result: cobre_mpi::Result<T>, expected: ErrorKind, path: &Path, cause: &str) {
    match result {
        Err(Error::Io { kind, message })
            if kind == expected && message.contains(&*path.to_string_lossy()) && message.contains(cause) => {}
        other => panic!("expected {expected:?} with {cause:?} for {path:?}, but got {other:?}"),
    }
}
