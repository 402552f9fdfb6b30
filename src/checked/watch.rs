//! A thread that says what a rank is waiting in, once that has taken too long.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::PATIENCE;
use crate::lifecycle;

/// The waits that are under way and have not been reported.
fn waits() -> MutexGuard<'static, BTreeMap<u64, (Instant, String)>> {
    static WAITS: Mutex<BTreeMap<u64, (Instant, String)>> = Mutex::new(BTreeMap::new());
    WAITS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The wait lasts as long as this does.
pub(crate) struct Watch(u64);

/// `describe` says what the rank did, as in "called barrier".
#[inline(always)]
pub(crate) fn watch(describe: impl FnOnce() -> String) -> Option<Watch> {
    PATIENCE.get().map(|patience| watch_for(*patience, describe()))
}

/// Watches outside checked mode too. The first patience that is given holds for all waits.
#[cold]
pub(crate) fn watch_for(patience: Duration, what: String) -> Watch {
    static WATCHER: Once = Once::new();
    static NEXT: AtomicU64 = AtomicU64::new(0);
    WATCHER.call_once(|| drop(thread::Builder::new().spawn(move || keep_watch(patience))));
    let id = NEXT.fetch_add(1, Relaxed);
    waits().insert(id, (Instant::now(), what));
    Watch(id)
}

fn keep_watch(patience: Duration) {
    loop {
        thread::sleep((patience / 4).clamp(Duration::from_millis(1), Duration::from_secs(1)));
        waits().retain(|_, (since, what)| {
            let is_late = since.elapsed() > patience;
            if let Some(process) = lifecycle::process().filter(|_| is_late) {
                let line = format!(
                    "cobre-mpi: rank {} of {} has waited {patience:?} since it {what}\n",
                    process.rank, process.size
                );
                let _ = io::stderr().write_all(line.as_bytes());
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
