//! The one watcher of long waits. It warns of a wait once that has taken too long, and needs no setting.
//!
//! A waiting thread needs no timer of its own: it holds a [`Watch`]. One thread, the [`Watchdog`], looks at all of them.
//! The first watch starts that thread, unless checked mode has, whose thread also watches the other ranks.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::state::{self, Process, Stage};
use crate::base::ids::next_serial;
use crate::base::stderr::say;
use crate::base::threads;

/// The longest time between two looks at the waits.
pub(crate) const PAUSE: Duration = Duration::from_millis(250);

static WATCHDOGS: AtomicUsize = AtomicUsize::new(0);

struct WatchedWait {
    /// That of its [`Watch`].
    number: u64,
    since: Instant,
    timeout: Duration,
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
    let mut waits = waits();
    waits.push(WatchedWait { number, since: Instant::now(), timeout, what });
    if WATCHDOGS.load(SeqCst) == 0 {
        let watchdog = Watchdog::new();
        let _ = threads::spawn(|| watchdog.run());
    }
    Watch(number)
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

/// The duty to [look](Self::look) at the waits after each [`PAUSE`]. While a thread holds it, no other is started.
pub(crate) struct Watchdog(());

impl Watchdog {
    pub(crate) fn new() -> Self {
        WATCHDOGS.fetch_add(1, SeqCst);
        Self(())
    }

    /// Reports each wait that has become late.
    pub(crate) fn look(&self) {
        waits().retain(|WatchedWait { since, timeout, what, .. }| {
            let is_late = since.elapsed() > *timeout;
            if is_late && let Some(Process { rank, size, .. }) = state::process() {
                say(headline(rank, size, *timeout, what));
            }
            !is_late
        });
    }

    /// Looks again and again, until MPI has ended and no wait is left.
    pub(crate) fn run(self) {
        while state::stage() < Stage::Finalized || !waits().is_empty() {
            thread::sleep(PAUSE);
            self.look();
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        WATCHDOGS.fetch_sub(1, SeqCst);
    }
}
