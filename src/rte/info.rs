//! Facts about this process.

use std::ffi::c_int;
use std::{process, ptr};

use super::{Launcher, SessionDir, locality};
use crate::lifecycle::Pass;
use crate::system::process_status;
use crate::{Communicator, Result, api};

/// Facts about this process, as they were when its [`Runtime`](super::Runtime) was made. Processes are counted among
/// those that the run time covers. What neither the launcher nor the system tells is `None`.
#[derive(Debug)]
#[non_exhaustive]
pub struct ProcessInfo {
    /// Which of the programs in `mpiexec A : B` this is, from 0.
    #[doc(alias = "MPI_APPNUM")]
    pub app_num: Option<usize>,
    /// The operating system's id.
    pub pid: u32,
    /// The number of processes.
    pub num_procs: usize,
    /// This one's number among those on its node.
    pub my_local_rank: usize,
    /// Its number among all that the launcher has put on the node. With no launcher, it is the local rank.
    pub my_node_rank: usize,
    /// How many others are on its node.
    pub num_local_peers: usize,
    /// The host's name.
    pub nodename: String,
    /// The processors that it may run on, like `0-3,8`.
    pub cpuset: Option<String>,
    /// Whether those are fewer than the node has.
    pub is_bound: bool,
    /// What started it.
    pub launcher: Option<Launcher>,
    /// Where the launcher listens.
    pub launcher_uri: Option<String>,
    /// A directory that the processes on this node share.
    pub job_session_dir: SessionDir,
    /// This process's directory in that one.
    pub proc_session_dir: SessionDir,
}

impl ProcessInfo {
    pub(super) fn gather(comm: &Communicator, node: &Communicator, dirs: [SessionDir; 2]) -> Result<Self> {
        let launcher = Launcher::detect();
        let cpuset = process_status("Cpus_allowed_list");
        let [job_session_dir, proc_session_dir] = dirs;
        let my_local_rank = node.rank() as usize;
        Ok(Self {
            app_num: app_num()?,
            pid: process::id(),
            num_procs: comm.size() as usize,
            my_local_rank,
            my_node_rank: launcher.and_then(Launcher::node_rank).unwrap_or(my_local_rank),
            num_local_peers: node.size() as usize - 1,
            nodename: comm.processor_name()?,
            is_bound: cpuset.as_deref().is_some_and(locality::leaves_some_out),
            cpuset,
            launcher,
            launcher_uri: launcher.and_then(Launcher::uri),
            job_session_dir,
            proc_session_dir,
        })
    }
}

fn app_num() -> Result<Option<usize>> {
    let _pass = Pass::to_begin()?;
    let mut number = ptr::null::<c_int>();
    let mut is_set = 0;
    // SAFETY: inside the gate. The attribute points at an `int`.
    unsafe {
        api::MPI_Comm_get_attr(api::MPI_COMM_WORLD, api::MPI_APPNUM, (&raw mut number).cast(), &mut is_set)?;
        Ok(if is_set == 0 { None } else { (*number).try_into().ok() })
    }
}
