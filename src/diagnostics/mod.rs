//! Why a job hangs, and where its time goes: `COBRE_MPI_CHECK`, `COBRE_MPI_PROFILE` and `COBRE_MPI_TRACE`.
//!
//! The layers above tell this one of each of the user's [calls](Call), and of each [operation](Tracked) while it is under
//! way. [`hangs`] and [`timing`] keep their own records of those.
//!
//! | Files, each of which imports only from its own row and those below | Job |
//! |---|---|
//! | [`call`], [`tracked`] | What the layers above use. They pass each event on to the observers. |
//! | [`watcher`] | The thread that reports long calls and SIGTERM, with no variable set |
//! | [`hangs`], [`timing`] | The observers |
//! | [`team`], [`meeting`], [`messages`] | The ranks that report together, and their own messages |
//! | [`call_record`], [`operation_record`], [`identity`] | What is known of a call, an operation and a communicator |
//! | [`settings`], [`site`], [`clock`], [`wording`] | What all of those use |

mod call;
mod call_record;
mod clock;
pub(crate) mod hangs;
mod identity;
mod meeting;
mod messages;
mod operation_record;
pub(crate) mod settings;
mod site;
mod team;
pub(crate) mod timing;
mod tracked;
mod watcher;
mod wording;

#[cfg(feature = "serde")]
pub(crate) use call::as_one_call_at;
pub(crate) use call::{Call, as_one_call};
pub(crate) use call_record::{add_bytes, place_of_call, set_bytes};
pub(crate) use identity::{Identity, Origin};
pub(crate) use operation_record::{Arrived, Contents, Envelope};
pub(crate) use settings::{Settings, checks, is_on, is_strict};
pub(crate) use site::caller;
pub(crate) use tracked::Tracked;
pub(crate) use watcher::join as join_watcher;
pub(crate) use wording::ranks;

use crate::base::sigterm::Sigterm;
use crate::base::stderr::say;
use crate::error::Result;
use crate::lifecycle::current::Site;
use crate::lifecycle::{self, CallGuard, Process};

/// Starts the [watcher], and switches on what the settings ask for. It is for when the safe layer has just been opened. `site` is where the user
/// did that.
pub(crate) fn start(process: Process, settings: &Settings, site: Site, sigterm: Option<Sigterm>) -> Result<()> {
    lifecycle::current::enter("init", site);
    lifecycle::current::leave();
    if let Some(timeout) = settings.given_timeout {
        lifecycle::watchdog::USERS_TIMEOUT.get_or_init(|| timeout);
    }
    watcher::start(process, settings.timeout(), sigterm)?;
    if settings.ask_for_nothing() {
        return Ok(());
    }
    let guard = CallGuard::to_begin()?;
    team::join(&guard, process, settings)?;
    if settings.check.is_some() {
        hangs::start(&guard, settings.timeout(), site)?;
    }
    timing::start(&guard, settings)?;
    lifecycle::Reason::Diagnostics.add();
    settings.switch_on();
    Ok(())
}

/// Gives the reports that are due at the end. It is for when MPI is being finalised, and is collective over the team.
pub(crate) fn finish(guard: &CallGuard) {
    if let Err(error) = give_reports(guard) {
        say(format_args!("warning: the reports at the end of the job are incomplete: {error}"));
    }
}

fn give_reports(guard: &CallGuard) -> Result<()> {
    let ended = clock::ticks();
    if checks() {
        hangs::finish(guard)?;
    }
    timing::finish(guard, ended)?;
    // SAFETY: nothing follows but `MPI_Finalize`.
    unsafe { team::leave(guard) }
}
