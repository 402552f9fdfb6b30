//! Where a job's time goes: the [profile] and the [trace].
//!
//! While the job runs, each rank only keeps records of its own. Their times are in [ticks](clock::ticks). The
//! leader puts them together at the end.

mod alignment;
mod profile;
mod table;
mod timeline;
pub(crate) mod trace;

use std::sync::OnceLock;
use std::time::Duration;

use self::alignment::{Alignment, Reading};
pub(super) use self::profile::next_collective_on;
pub(super) use self::trace::{record_receive, record_send, traces};
use super::call_record::CallRecord;
use super::clock;
use super::settings::Settings;
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// How this rank's clock stood when the job began. It is set only if there is a profile or a trace.
static AT_START: OnceLock<Reading> = OnceLock::new();

/// Collective over the team.
pub(super) fn start(guard: &CallGuard, settings: &Settings) -> Result<()> {
    if let Some(path) = &settings.trace {
        timeline::create_file(guard, path)?;
        trace::switch_on();
    }
    if settings.profile {
        profile::switch_on();
    }
    if settings.profile || settings.trace.is_some() {
        clock::choose_ticks();
        let reading = alignment::compare(guard)?;
        AT_START.get_or_init(|| reading);
    }
    Ok(())
}

/// For a call that ends now.
#[inline]
pub(super) fn record_call(record: &CallRecord) {
    let ended = clock::ticks();
    profile::record(record, ended);
    trace::record_call(record, ended);
}

/// Prints the profile and writes the trace, for a rank that began to finalise MPI at `ended`. Collective over the team.
pub(super) fn finish(guard: &CallGuard, ended: u64) -> Result<()> {
    if let Some(at_start) = AT_START.get() {
        let alignment = Alignment { first: *at_start, last: alignment::compare(guard)? };
        profile::finish(guard, &alignment, ended)?;
        timeline::write(guard, &alignment, ended)?;
    }
    Ok(())
}

/// How much longer than this rank another may need for [`save_alone`].
pub(super) const TIME_TO_SAVE: Duration = Duration::from_secs(1);

/// Prints this rank's profile so far and adds its events to the trace, for a rank that is about to be ended. It uses no
/// MPI, and other threads may be making calls. It says whether there is a profile or a trace.
pub(super) fn save_alone() -> bool {
    let Some(at_start) = AT_START.get() else { return false };
    let alignment = Alignment { first: *at_start, last: at_start.again() };
    profile::print_alone(&alignment);
    timeline::write_alone(&alignment);
    true
}
