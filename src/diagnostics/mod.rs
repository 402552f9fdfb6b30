//! Why a job hangs, and where its time goes: `COBRE_MPI_CHECK`, `COBRE_MPI_PROFILE` and `COBRE_MPI_TRACE`.
//!
//! The layers above tell this one of each of the user's [calls](Call), and of each [operation](Tracked) while it is under
//! way. [`hangs`] and [`timing`] keep their own records of those. While any of the variables is set there is no fast
//! path, so only the slow paths know of this module.
//!
//! Types that derive `SerBin` are `pub` only because that macro cannot read `pub(super)`.

mod call;
pub(crate) mod hangs;
mod identity;
mod meeting;
pub(crate) mod settings;
mod team;
pub(crate) mod timing;
mod tracked;
mod values;
mod wording;

use std::panic::Location;
use std::sync::OnceLock;

#[cfg(feature = "serde")]
pub(crate) use call::as_one_call_at;
pub(crate) use call::{Call, Site, add_bytes, as_one_call, place_of_call, set_bytes};
pub(crate) use identity::{Identity, Origin};
pub(crate) use settings::{Settings, checks, is_on, is_strict};
pub(crate) use tracked::{Arrived, Contents, Envelope, Tracked};
pub(crate) use wording::ranks;

use self::team::Team;
use crate::base::stderr::say;
use crate::error::Result;
use crate::lifecycle::{self, CallGuard, Process};

static TEAM: OnceLock<Team> = OnceLock::new();

/// It exists whenever any diagnostics are on.
fn team() -> &'static Team {
    TEAM.get().expect("the team is made before anything is switched on")
}

/// Switches on what the settings ask for. It is for when the safe layer has just been opened. `site` is where the user
/// did that.
pub(crate) fn start(process: Process, settings: &Settings, site: Site) -> Result<()> {
    if settings.ask_for_nothing() {
        return Ok(());
    }
    let guard = CallGuard::to_begin()?;
    let joined = Team::join(&guard, process, settings)?;
    TEAM.get_or_init(|| joined);
    if let Some(timeout) = settings.check_timeout() {
        hangs::start(&guard, timeout, site)?;
    }
    timing::start(&guard, settings)?;
    lifecycle::Reason::Diagnostics.add();
    lifecycle::set_final_reports(finish);
    settings.switch_on();
    Ok(())
}

/// Gives the reports that are due at the end. It is for when MPI is being finalised, and is collective over the team.
fn finish(guard: &CallGuard) {
    let ended = timing::ticks();
    let met = if checks() { hangs::finish(guard) } else { Ok(()) };
    if let Err(error) = met.and_then(|()| timing::finish(guard, ended)).and_then(|()| meeting::finish(guard)) {
        say(format_args!("warning: the reports at the end of the job are incomplete: {error}"));
    }
}

/// The place in the user's source that has led here, through functions that are all `#[track_caller]`.
#[track_caller]
#[inline(always)]
pub(crate) fn caller() -> Site {
    Location::caller()
}
