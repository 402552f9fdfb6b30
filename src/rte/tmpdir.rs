//! Private directories that last as long as a run time.

use std::env;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};

use crate::comm::Communicator;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle;

/// A directory under `TMPDIR` that only this user can enter. It is removed, with all that is in it, when its
/// [`Runtime`](super::Runtime) ends.
#[derive(Debug)]
pub struct SessionDir(PathBuf);

impl SessionDir {
    /// The directory's path. The directory is made now if it does not exist yet. Not collective, and it makes no MPI
    /// call.
    ///
    /// # Errors
    ///
    /// [`Error::Mpi`] of class `File` if the directory cannot be made.
    #[inline]
    pub fn path(&self) -> Result<&Path> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0).map_err(|error| {
            Error::invalid(MpiErrorClass::File, "session directory", format_args!("cannot make {:?}: {error}", self.0))
        })?;
        Ok(&self.0)
    }
}

/// One rank's hold on its node's job directory. The node's last guard to be dropped removes the directory. Failing
/// that, it is removed when the process ends.
pub(super) struct JobDirGuard {
    path: PathBuf,
    node_rank: i32,
    node_size: usize,
}

impl JobDirGuard {
    /// Takes the path that the node's first rank proposes. Its name is random, so nobody else can have made it.
    /// Collective over the node.
    #[inline]
    pub(super) fn new(node: &Communicator, jobid: u32) -> Result<Self> {
        let proposed = env::temp_dir().join(format!("cobre-mpi-{jobid}-{:016x}", RandomState::new().hash_one(jobid)));
        let mut bytes = path::absolute(&proposed).unwrap_or(proposed).into_os_string().into_vec();
        node.broadcast_vec(&mut bytes, 0)?;
        let path = PathBuf::from(OsString::from_vec(bytes));
        lifecycle::temporary_folders().push(path.clone());
        Ok(Self { path, node_rank: node.rank(), node_size: node.size() as usize })
    }

    #[inline]
    pub(super) fn job_dir(&self) -> SessionDir {
        SessionDir(self.path.clone())
    }

    #[inline]
    pub(super) fn process_dir(&self, vpid: u32) -> SessionDir {
        SessionDir(self.path.join(vpid.to_string()))
    }
}

impl Drop for JobDirGuard {
    #[inline]
    fn drop(&mut self) {
        // Each rank records in the directory itself that it has ended. A drop that waited for the other ranks instead
        // could hold up an error.
        let list = self.path.join(".ended");
        let _ = SessionDir(list.join(self.node_rank.to_string())).path();
        if fs::read_dir(list).is_ok_and(|ended| ended.count() == self.node_size) {
            let _ = fs::remove_dir_all(&self.path);
            lifecycle::temporary_folders().retain(|path| *path != self.path);
        }
    }
}
