//! A thread that says what a rank is waiting in, once that has taken too long.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::state::{self, Process};
use crate::base::stderr::say;

/// The longest time between two looks at the waits.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// It is set in checked mode, and then every wait is watched.
static TIMEOUT: OnceLock<Duration> = OnceLock::new();

struct Wait {
    since: Instant,
    timeout: Duration,
    /// What the rank did, as in "called barrier".
    what: String,
}

/// The waits that are under way and have not been reported, by the number of their [`Watch`].
fn waits() -> MutexGuard<'static, BTreeMap<u64, Wait>> {
    static WAITS: Mutex<BTreeMap<u64, Wait>> = Mutex::new(BTreeMap::new());
    WAITS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A wait is watched for as long as this lives.
pub(crate) struct Watch(u64);

/// Has [`watch`] report every wait that lasts longer than `timeout`.
pub(crate) fn enable(timeout: Duration) {
    TIMEOUT.get_or_init(|| timeout);
}

/// Watches a wait, if the watchdog is enabled. `describe` says what the rank did, as in "called barrier".
#[inline(always)]
pub(crate) fn watch(describe: impl FnOnce() -> String) -> Option<Watch> {
    TIMEOUT.get().map(|timeout| watch_for(*timeout, describe()))
}

/// Watches a wait even if the watchdog is not enabled.
#[cold]
pub(crate) fn watch_for(timeout: Duration, what: String) -> Watch {
    static THREAD: Once = Once::new();
    static NEXT: AtomicU64 = AtomicU64::new(0);
    THREAD.call_once(|| {
        let _ = thread::Builder::new().spawn(report_late_waits);
    });
    let number = NEXT.fetch_add(1, Relaxed);
    waits().insert(number, Wait { since: Instant::now(), timeout, what });
    Watch(number)
}

fn report_late_waits() {
    let pause = TIMEOUT.get().map_or(LONGEST_PAUSE, |timeout| *timeout / 4);
    loop {
        thread::sleep(pause.clamp(Duration::from_millis(1), LONGEST_PAUSE));
        waits().retain(|_, Wait { since, timeout, what }| {
            let is_late = since.elapsed() > *timeout;
            if is_late && let Some(Process { rank, size, .. }) = state::process() {
                say(format_args!("rank {rank} of {size} has waited {timeout:?} since it {what}"));
            }
            !is_late
        });
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        waits().remove(&self.0);
    }
}
