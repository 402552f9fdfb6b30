//! Checked mode: errors instead of hangs. While it is on there is no fast lane, so only the slow paths know of it.

mod call;
mod comparison;
mod watch;

use std::env;
use std::sync::OnceLock;
use std::time::Duration;

pub use call::Call;
pub(crate) use call::Verb;
pub(crate) use comparison::{Comparison, finish_abandoned};
pub(crate) use watch::{Watch, watch, watch_for};

use crate::ops::Operation;
use crate::{Communicator, Error, MpiErrorClass, Result};

const SWITCH: &str = "COBRE_MPI_CHECK";
const TIMEOUT: &str = "COBRE_MPI_CHECK_TIMEOUT";
const USUAL_TIMEOUT: Duration = Duration::from_secs(60);

/// Set if the mode is on.
static PATIENCE: OnceLock<Duration> = OnceLock::new();

#[inline(always)]
pub(crate) fn is_on() -> bool {
    PATIENCE.get().is_some()
}

pub(crate) fn read_settings() -> Result<()> {
    let [switch, timeout] = [SWITCH, TIMEOUT].map(|name| env::var_os(name).unwrap_or_default());
    if let Some(patience) = parse_settings(&switch.to_string_lossy(), &timeout.to_string_lossy())? {
        PATIENCE.get_or_init(|| patience);
    }
    Ok(())
}

/// The timeout, if the mode is on.
pub(crate) fn parse_settings(switch: &str, timeout: &str) -> Result<Option<Duration>> {
    let [switch, timeout] = [switch, timeout].map(|text| text.trim().to_lowercase());
    let refused = |name, value: &str, rule| {
        Error::invalid(MpiErrorClass::Arg, name, format_args!("it is \"{value:.60}\", but must be {rule}"))
    };
    match &*switch {
        "" | "0" | "false" | "no" | "off" => return Ok(None),
        "1" | "true" | "yes" | "on" => {}
        _ => return Err(refused(SWITCH, &switch, "1 or 0")),
    }
    let seconds =
        timeout.trim_end_matches('s').trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let patience = if timeout.is_empty() { Some(USUAL_TIMEOUT) } else { seconds.filter(|time| !time.is_zero()) };
    patience.map(Some).ok_or_else(|| refused(TIMEOUT, &timeout, "a positive number of seconds"))
}

/// Compares a collective with the other ranks', and waits for the answer.
///
/// # Safety
/// The caller is inside the gate.
#[cold]
pub(crate) unsafe fn compare<O: Operation>(comm: &Communicator, verb: Verb, operation: &mut O) -> Result<()> {
    // SAFETY: as for this function.
    Comparison::post(comm, unsafe { Call::of(comm, verb, operation) })?.wait()
}

impl Communicator {
    /// In checked mode, compares a collective that is no [`Operation`]. Elsewhere it does nothing.
    #[inline(always)]
    pub(crate) fn announce(&self, name: &'static str, describe: impl FnOnce(&mut Call) -> &mut Call) -> Result<()> {
        #[cold]
        fn compare(
            comm: &Communicator,
            name: &'static str,
            describe: impl FnOnce(&mut Call) -> &mut Call,
        ) -> Result<()> {
            let mut call = Call::new(Verb::Called, name);
            describe(&mut call);
            Comparison::post(comm, call)?.wait()
        }
        if is_on() { compare(self, name, describe) } else { Ok(()) }
    }

    /// In checked mode, tells the other ranks if this one's arguments to such a collective are wrong.
    #[inline(always)]
    pub(crate) fn announce_fault<T, E: ToString>(&self, name: &'static str, checked: Result<T, E>) -> Result<T, E> {
        checked.inspect_err(|fault| drop(self.announce(name, |call| call.fails(Error::Internal(fault.to_string())))))
    }
}
