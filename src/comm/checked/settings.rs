//! The variables that switch checked mode on.

use std::env;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::base::settings::parse_switch;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, watchdog};

const SWITCH: &str = "COBRE_MPI_CHECK";
const TIMEOUT: &str = "COBRE_MPI_CHECK_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

static IS_ON: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Switches checked mode on if the environment asks for it. It is for before MPI is initialised.
pub(crate) fn read_settings() -> Result<()> {
    let switch = env::var_os(SWITCH).unwrap_or_default();
    let timeout = env::var_os(TIMEOUT).unwrap_or_default();
    if let Some(timeout) = parse_settings(&switch.to_string_lossy(), &timeout.to_string_lossy())? {
        IS_ON.store(true, Relaxed);
        watchdog::enable(timeout);
        lifecycle::disable_fast_path();
    }
    Ok(())
}

/// The timeout, if the mode is on.
pub(crate) fn parse_settings(switch: &str, timeout: &str) -> Result<Option<Duration>> {
    match parse_switch(switch) {
        Some(false) => Ok(None),
        Some(true) => parse_timeout(timeout).map(Some),
        None => Err(refused(SWITCH, &switch.trim().to_lowercase(), "1 or 0")),
    }
}

fn parse_timeout(text: &str) -> Result<Duration> {
    let text = text.trim().to_lowercase();
    if text.is_empty() {
        return Ok(DEFAULT_TIMEOUT);
    }
    if let Ok(seconds) = text.trim_end_matches('s').trim().parse()
        && let Ok(timeout) = Duration::try_from_secs_f64(seconds)
        && !timeout.is_zero()
    {
        return Ok(timeout);
    }
    Err(refused(TIMEOUT, &text, "a positive number of seconds"))
}

fn refused(variable: &str, value: &str, rule: &str) -> Error {
    Error::invalid(MpiErrorClass::Arg, variable, format_args!("it is \"{value:.60}\", but must be {rule}"))
}
