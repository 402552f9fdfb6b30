//! The variables that switch diagnostics on.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::base::settings::parse_switch;
use crate::base::{durations, wire};
use crate::error::{Error, MpiErrorClass, Result};

pub(crate) const CHECK: &str = "COBRE_MPI_CHECK";
pub(crate) const TIMEOUT: &str = "COBRE_MPI_CHECK_TIMEOUT";
const PROFILE: &str = "COBRE_MPI_PROFILE";
pub(super) const TRACE: &str = "COBRE_MPI_TRACE";
const USUAL_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const TIMEOUT_IN_CHECKED_MODE: Duration = Duration::from_secs(60);

static IS_ON: AtomicBool = AtomicBool::new(false);
static CHECKS: AtomicBool = AtomicBool::new(false);
static IS_STRICT: AtomicBool = AtomicBool::new(false);

/// Whether any diagnostics are on. It does not change once a communicator exists.
#[inline]
pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Whether checked mode is on.
#[inline]
pub(crate) fn checks() -> bool {
    CHECKS.load(Relaxed)
}

/// Whether every send is to be synchronous.
#[inline]
pub(crate) fn is_strict() -> bool {
    IS_STRICT.load(Relaxed)
}

/// What checked mode is asked to do.
#[derive(Clone, Copy)]
pub(crate) struct Check {
    is_strict: bool,
}

/// What ranks must agree on, to work together.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Modes {
    pub(super) checks: bool,
    profiles: bool,
    traces: bool,
}

wire::for_struct!(Modes { checks, profiles, traces });

pub(crate) struct Settings {
    pub(super) check: Option<Check>,
    pub(super) given_timeout: Option<Duration>,
    pub(super) profile: bool,
    pub(super) trace: Option<PathBuf>,
}

impl Settings {
    pub(crate) fn read() -> Result<Self> {
        let text_of = |variable| env::var_os(variable).unwrap_or_default().to_string_lossy().into_owned();
        let profile = text_of(PROFILE);
        Ok(Self {
            check: parse_check(&text_of(CHECK))?,
            given_timeout: parse_timeout(&text_of(TIMEOUT))?,
            profile: parse_switch(&profile).ok_or_else(|| refused(PROFILE, &profile, "1 or 0"))?,
            trace: parse_trace(env::var_os(TRACE).unwrap_or_default())?,
        })
    }

    pub(super) fn ask_for_nothing(&self) -> bool {
        self.check.is_none() && !self.profile && self.trace.is_none()
    }

    /// How long a call may take before that is reported.
    pub(super) fn timeout(&self) -> Duration {
        self.given_timeout.unwrap_or(if self.check.is_some() { TIMEOUT_IN_CHECKED_MODE } else { USUAL_TIMEOUT })
    }

    pub(super) fn modes(&self) -> Modes {
        Modes { checks: self.check.is_some(), profiles: self.profile, traces: self.trace.is_some() }
    }

    pub(super) fn switch_on(&self) {
        CHECKS.store(self.check.is_some(), Relaxed);
        IS_STRICT.store(self.check.is_some_and(|check| check.is_strict), Relaxed);
        IS_ON.store(true, Relaxed);
    }
}

/// `None` if checked mode is off.
pub(crate) fn parse_check(switch: &str) -> Result<Option<Check>> {
    let is_strict = switch.trim().eq_ignore_ascii_case("strict");
    if !is_strict && !parse_switch(switch).ok_or_else(|| refused(CHECK, switch, "1, strict or 0"))? {
        return Ok(None);
    }
    Ok(Some(Check { is_strict }))
}

/// `None` if it is blank.
pub(crate) fn parse_timeout(text: &str) -> Result<Option<Duration>> {
    if text.trim().is_empty() {
        return Ok(None);
    }
    let in_seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    match in_seconds.or_else(|| durations::parse(text)) {
        Some(timeout) if !timeout.is_zero() => Ok(Some(timeout)),
        _ => Err(refused(TIMEOUT, text, "a positive number of seconds, or a time such as 30m")),
    }
}

/// `None` if there is to be no trace.
fn parse_trace(value: OsString) -> Result<Option<PathBuf>> {
    let path = OsString::from_vec(value.as_bytes().trim_ascii().to_vec());
    match parse_switch(&path.to_string_lossy()) {
        Some(false) => Ok(None),
        Some(true) => Err(refused(TRACE, &path.to_string_lossy(), "the path of a file, such as run.json")),
        None => Ok(Some(path.into())),
    }
}

fn refused(variable: &str, value: &str, rule: &str) -> Error {
    let value = value.trim().to_lowercase();
    Error::invalid(MpiErrorClass::Arg, variable, format_args!("it is \"{value:.60}\", but must be {rule}"))
}
