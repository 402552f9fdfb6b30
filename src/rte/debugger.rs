//! Waiting for a debugger.

use std::io::{self, Write};
use std::time::Duration;
use std::{env, thread};

use super::{Runtime, gather_texts, parse_list};
use crate::system::process_status;
use crate::{Communicator, Error, MpiErrorClass, Result, lifecycle};

const VARIABLE: &str = "COBRE_MPI_DEBUG_RANK";
const POLL: Duration = Duration::from_millis(20);

/// The value on the first rank that has one. Launchers do not always pass a variable to every node.
pub(super) fn agreed_setting(comm: &Communicator) -> Result<String> {
    let settings = gather_texts(comm, env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().trim())?;
    Ok(settings.into_iter().find(|setting| !setting.is_empty()).unwrap_or_default())
}

impl Runtime {
    /// Returns at once, unless `COBRE_MPI_DEBUG_RANK` named some of its processes when the run time was made.
    ///
    /// Each of those prints its host and process id, and waits until a debugger attaches. The others wait for them.
    /// The variable has ranks of the world, like `0,2-3`, or `all`. Anything else is an error on every process.
    pub fn wait_for_debugger(&self) -> Result<()> {
        let setting = &self.debug_setting;
        let size = lifecycle::process().ok_or(Error::Finalized)?.size as u32;
        let ranks = match &*setting.to_lowercase() {
            "" => return Ok(()),
            "all" => Some(vec![0..=size - 1; 1]),
            list => parse_list(list).filter(|ranks| ranks.iter().all(|range| *range.end() < size)),
        };
        let problem = format_args!("it is \"{setting:.60}\", but must be `all` or ranks below {size}, like 0,2-3");
        let ranks = ranks.ok_or_else(|| Error::invalid(MpiErrorClass::Arg, VARIABLE, problem))?;
        let is_named = |vpid| ranks.iter().any(|range| range.contains(&vpid));
        if !self.peers.iter().any(|peer| is_named(peer.vpid)) {
            return Ok(());
        }
        if is_named(self.name().vpid) {
            self.wait_for_a_tracer()?;
        }
        let mut others = self.start_barrier()?;
        while others.is_active() {
            thread::sleep(POLL);
        }
        others.wait()
    }

    fn wait_for_a_tracer(&self) -> Result<()> {
        let unknown = || Error::NotSupported("only Linux tells whether a debugger has attached".into());
        let name = self.name();
        let host = &self.info.nodename;
        let pid = self.info.pid;
        admit_tracers(true);
        let _ = io::stderr().write_all(format!("{name} waits for a debugger on {host}: gdb -p {pid}\n").as_bytes());
        while process_status("TracerPid").ok_or_else(unknown)? == "0" {
            thread::sleep(POLL);
        }
        admit_tracers(false);
        Ok(())
    }
}

/// Under Yama, as on Ubuntu, a user may otherwise attach only to the debugger's own children.
fn admit_tracers(_any: bool) {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{PTracer, set_ptracer};
        let _ = set_ptracer(if _any { PTracer::Any } else { PTracer::None });
    }
}
