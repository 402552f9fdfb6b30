//! Facts about this process.

use std::ffi::c_int;
use std::{process, ptr};

use super::launcher::Launcher;
use super::locality;
use super::tmpdir::SessionDir;
use crate::api;
use crate::base::system::process_status;
use crate::comm::Communicator;
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// Facts about this process, as they were when its [`Runtime`](super::Runtime) was made.
///
/// Processes are counted among those that the run time covers. A fact that neither the launcher nor the system tells is
/// `None`.
#[derive(Debug)]
#[non_exhaustive]
pub struct ProcessInfo {
    /// Which of the programs in `mpiexec A : B` this is, from 0.
    #[doc(alias = "MPI_APPNUM")]
    pub app_num: Option<usize>,
    /// The operating system's id for this process.
    pub pid: u32,
    /// The number of processes that the run time covers.
    pub num_procs: usize,
    /// This process's number among the run time's processes on its node.
    pub my_local_rank: usize,
    /// This process's number among all that the launcher has put on the node. If no launcher tells, it is the local
    /// rank.
    pub my_node_rank: usize,
    /// How many other processes of the run time are on this node.
    pub num_local_peers: usize,
    /// The host's name.
    pub nodename: String,
    /// The processors that this process may run on, like `0-3,8`.
    pub cpuset: Option<String>,
    /// Whether `cpuset` leaves out some of the node's processors.
    pub is_bound: bool,
    /// The program that started this process.
    pub launcher: Option<Launcher>,
    /// The address at which the launcher listens.
    pub launcher_uri: Option<String>,
    /// A directory that the processes on this node share.
    pub job_session_dir: SessionDir,
    /// This process's own directory, inside `job_session_dir`.
    pub proc_session_dir: SessionDir,
}

impl ProcessInfo {
    #[inline]
    pub(super) fn gather(
        comm: &Communicator,
        node: &Communicator,
        job_session_dir: SessionDir,
        proc_session_dir: SessionDir,
    ) -> Result<Self> {
        let launcher = Launcher::detect();
        let cpuset = process_status("Cpus_allowed_list");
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

    /// The list of the processors that this process is bound to, which is empty if it is not bound.
    #[inline]
    pub(super) fn binding(&self) -> &str {
        match &self.cpuset {
            Some(cpuset) if self.is_bound => cpuset,
            _ => "",
        }
    }
}

#[inline]
fn app_num() -> Result<Option<usize>> {
    let _guard = CallGuard::to_begin()?;
    let mut number = ptr::null::<c_int>();
    let mut is_set = 0;
    // SAFETY: the `CallGuard` shows that this thread may call MPI, and `number` has room for the attribute, a pointer.
    unsafe { api::MPI_Comm_get_attr(api::MPI_COMM_WORLD, api::MPI_APPNUM, (&raw mut number).cast(), &mut is_set) }?;
    if is_set == 0 {
        return Ok(None);
    }
    // SAFETY: the attribute is set, so it points at an `int` that the library keeps.
    let number = unsafe { *number };
    Ok(number.try_into().ok())
}
