//! Waits that have a time of their own after which the rank says so, or ends the job.
//!
//! A waiting thread needs no timer: it holds a [`Watch`]. The one thread in `diagnostics::watcher` [looks](look) at them.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::abort::{abort, has_peers};
use super::state::{self, Process};
use crate::base::crowd;
use crate::base::ids::next_serial;
use crate::base::stderr::say;
use crate::base::test_overrides::fixed_wait;

/// The longest time between two looks at the waits.
pub(crate) const PAUSE: Duration = Duration::from_millis(250);

/// How long a rank that has failed waits for the others before it says so, and before it ends the job.
const TIME_TO_REPORT_A_FAILURE: Duration = Duration::from_secs(10);
const TIME_TO_GIVE_UP: Duration = Duration::from_secs(60);

/// The timeout that the user has set for calls, if any. A longer one also puts off giving up.
pub(crate) static USERS_TIMEOUT: OnceLock<Duration> = OnceLock::new();

struct WatchedWait {
    /// That of its [`Watch`].
    number: u64,
    since: Instant,
    timeout: Duration,
    ends_the_job: bool,
    /// What the rank did, as in "called barrier".
    what: String,
}

/// The waits that are under way and have not been reported.
fn waits() -> MutexGuard<'static, Vec<WatchedWait>> {
    static WAITS: Mutex<Vec<WatchedWait>> = Mutex::new(Vec::new());
    WAITS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A wait is watched for as long as this lives.
pub(crate) struct Watch(u64);

/// Has the rank say so if the result lives for longer than `timeout`. `what` is what the rank did.
#[cold]
pub(crate) fn watch_for(timeout: Duration, what: String) -> Watch {
    let number = next_serial();
    waits().push(WatchedWait { number, since: Instant::now(), timeout, ends_the_job: false, what });
    Watch(number)
}

/// For a rank that has failed, and cannot give its error before other ranks have done something. It soon says so, and in
/// the end it ends the job.
#[cold]
pub(crate) fn watch_failure(what: String) -> Watch {
    let watch = watch_for(fixed_wait(TIME_TO_REPORT_A_FAILURE), what.clone());
    if has_peers() {
        let timeout = fixed_wait(USERS_TIMEOUT.get().map_or(TIME_TO_GIVE_UP, |own| TIME_TO_GIVE_UP.max(*own)));
        waits().push(WatchedWait { number: watch.0, since: Instant::now(), timeout, ends_the_job: true, what });
    }
    watch
}

impl Drop for Watch {
    fn drop(&mut self) {
        waits().retain(|wait| wait.number != self.0);
    }
}

/// How every report of a long wait begins.
pub(crate) fn headline(rank: i32, size: i32, timeout: Duration, what: &str) -> String {
    format!("rank {rank} of {size} has waited {timeout:?} since it {what}")
}

/// Acts on each wait that has become late.
pub(crate) fn look() {
    let Some(Process { rank, size, .. }) = state::process() else { return };
    let late = Vec::from_iter(waits().extract_if(.., |wait| wait.since.elapsed() > wait.timeout));
    for WatchedWait { timeout, ends_the_job, what, .. } in late {
        if ends_the_job {
            abort(1, Some(&format_args!("it has waited {timeout:?} since it {what}")));
        }
        if crowd::may_speak(rank, &what) {
            say(headline(rank, size, timeout, &what));
        }
    }
}
