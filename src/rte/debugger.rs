//! Waiting for a debugger.

use std::time::Duration;

#[cfg(target_os = "linux")]
use rustix::process::{PTracer, set_ptracer};

use super::runtime::Runtime;
use crate::base::stderr::print_line;
use crate::base::system::process_status;
use crate::error::{Error, Result};
use crate::lifecycle;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

impl Runtime {
    /// Waits until a debugger has attached to each process that `COBRE_MPI_DEBUG_RANK` names. Collective.
    ///
    /// The variable is read when the run time is made. It holds ranks of the world, like `0,2-3`, or `all`. Each named
    /// process prints its host and process id, and waits for its debugger. All processes then meet in an
    /// `MPI_Ibarrier`. If the variable names none of the run time's processes, this returns at once and makes no MPI
    /// call.
    ///
    /// # Errors
    ///
    /// - [`Error::Mpi`] of class `Arg` on every process if the variable is neither `all` nor a list of the world's
    ///   ranks.
    /// - [`Error::NotSupported`] on a named process if the system does not tell whether a debugger has attached. Only
    ///   Linux does.
    /// - The [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn wait_for_debugger(&self) -> Result<()> {
        let size = lifecycle::process().ok_or(Error::Finalized)?.size as u32;
        let ranks = self.debug_ranks.parse(size)?;
        let is_named = |vpid| ranks.iter().any(|range| range.contains(&vpid));
        if !self.peers.iter().any(|peer| is_named(peer.vpid)) {
            return Ok(());
        }
        if is_named(self.name().vpid) {
            self.wait_for_a_tracer()?;
        }
        // Polling lets the process sleep, where `MPI_Wait` might keep a core busy for as long as the debugging takes.
        let mut others = self.start_barrier()?;
        lifecycle::sleep_until(POLL_INTERVAL, || !others.is_active());
        others.wait()
    }

    #[inline]
    fn wait_for_a_tracer(&self) -> Result<()> {
        let tracer = || process_status("TracerPid");
        if tracer().is_none() {
            return Err(Error::NotSupported("only Linux tells whether a debugger has attached".into()));
        }
        let name = self.name();
        let host = &self.info.nodename;
        let pid = self.info.pid;
        // Under Yama, as on Ubuntu, a debugger may otherwise attach only to its own children.
        #[cfg(target_os = "linux")]
        let _ = set_ptracer(PTracer::Any);
        print_line(format_args!("{name} waits for a debugger on {host}: gdb -p {pid}"));
        lifecycle::sleep_until(POLL_INTERVAL, || tracer().is_some_and(|pid| pid != "0"));
        #[cfg(target_os = "linux")]
        let _ = set_ptracer(PTracer::None);
        Ok(())
    }
}
