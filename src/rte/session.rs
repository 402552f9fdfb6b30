//! Private directories that last as long as a run time.

use std::env;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Communicator, Error, MpiErrorClass, Result, lifecycle};

/// A directory under `TMPDIR` that only this user can enter. It goes, with all that is in it, when its
/// [`Runtime`](super::Runtime) ends.
#[derive(Debug)]
pub struct SessionDir(PathBuf);

impl SessionDir {
    /// Makes it, if this is its first use.
    pub fn path(&self) -> Result<&Path> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0).map_err(|error| {
            Error::invalid(MpiErrorClass::File, "session directory", format_args!("cannot make {:?}: {error}", self.0))
        })?;
        Ok(&self.0)
    }
}

/// One rank's share in a job directory. The last to be dropped removes it, or else the end of the process does.
pub(super) struct Claim {
    path: PathBuf,
    rank: i32,
    ranks: usize,
}

fn claimed() -> MutexGuard<'static, Vec<PathBuf>> {
    static CLAIMED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    CLAIMED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Claim {
    /// Takes the name that the node's first rank chooses. Nobody can guess it, so nobody else has made it. Collective.
    pub(super) fn new(node: &Communicator, jobid: u32) -> Result<Self> {
        let wish = env::temp_dir().join(format!("cobre-mpi-{jobid}-{:016x}", RandomState::new().hash_one(jobid)));
        let mut bytes = path::absolute(&wish).unwrap_or(wish).into_os_string().into_vec();
        node.broadcast_vec(&mut bytes, 0)?;
        let path = PathBuf::from(OsString::from_vec(bytes));
        lifecycle::LAST_WILL.get_or_init(|| || claimed().iter().for_each(|path| drop(fs::remove_dir_all(path))));
        claimed().push(path.clone());
        Ok(Self { path, rank: node.rank(), ranks: node.size() as usize })
    }

    /// The job's and the process's.
    pub(super) fn dirs(&self, vpid: u32) -> [SessionDir; 2] {
        [self.path.clone(), self.path.join(vpid.to_string())].map(SessionDir)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // The ranks sign off in the directory itself, since a drop that waited for them could hold up an error.
        let list = self.path.join(".ended");
        let _ = SessionDir(list.join(self.rank.to_string())).path();
        if fs::read_dir(list).is_ok_and(|ended| ended.count() == self.ranks) {
            let _ = fs::remove_dir_all(&self.path);
            claimed().retain(|path| *path != self.path);
        }
    }
}
