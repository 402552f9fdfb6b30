//! A thread that warns of the few waits that are known to go wrong, once one has taken too long. It needs no setting.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::state::{self, Process};
use crate::base::stderr::say;
use crate::base::threads;

/// The time between two looks at the waits.
const PAUSE: Duration = Duration::from_millis(250);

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

/// Has the rank say so if the result lives for longer than `timeout`. `what` is what the rank did.
#[cold]
pub(crate) fn watch_for(timeout: Duration, what: String) -> Watch {
    static THREAD: Once = Once::new();
    static NEXT: AtomicU64 = AtomicU64::new(0);
    THREAD.call_once(|| {
        let _ = threads::spawn(report_late_waits);
    });
    let number = NEXT.fetch_add(1, Relaxed);
    waits().insert(number, Wait { since: Instant::now(), timeout, what });
    Watch(number)
}

fn report_late_waits() {
    loop {
        thread::sleep(PAUSE);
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
