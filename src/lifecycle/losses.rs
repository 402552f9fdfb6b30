//! Failing the job for data that is lost where no call can return an error, as in a drop.
//!
//! The process fails only when it exits. Ending the job at once would lose its other results too, and would hide an
//! error that is on its way out of `main`.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use super::state::{self, Process};
use crate::base::stderr::say;

static HAS_LOST_DATA: AtomicBool = AtomicBool::new(false);

/// The message of each live [`PendingLoss`], by its number.
fn pending() -> MutexGuard<'static, BTreeMap<u64, String>> {
    static PENDING: Mutex<BTreeMap<u64, String>> = Mutex::new(BTreeMap::new());
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Unless this is [dismissed](Self::dismiss), the process prints its message and exits with a failure. That holds
/// whether it is dropped, is forgotten, or is still alive at the exit.
#[derive(Debug)]
pub(crate) struct PendingLoss(u64);

impl PendingLoss {
    pub(crate) fn new(message: String) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        static HOOK: Once = Once::new();
        // Where we have initialised MPI, the hook that finalises it does this, and knows the exit status.
        if state::process().is_some_and(|process| process.is_hosted) {
            // SAFETY: the hook does not unwind.
            HOOK.call_once(|| _ = unsafe { libc::atexit(fail_if_data_is_lost) });
        }
        let number = NEXT.fetch_add(1, SeqCst);
        pending().insert(number, message);
        Self(number)
    }

    /// The data is safe, or the program knows that it is not.
    pub(crate) fn dismiss(self) {
        pending().remove(&self.0);
    }
}

impl Drop for PendingLoss {
    fn drop(&mut self) {
        if let Some(message) = pending().remove(&self.0) {
            report(message);
        }
    }
}

fn report(message: String) {
    HAS_LOST_DATA.store(true, SeqCst);
    say(message);
}

/// For a process that is exiting.
pub(super) extern "C" fn fail_if_data_is_lost() {
    let Some(Process { rank, size, .. }) = state::process() else { return };
    mem::take(&mut *pending()).into_values().for_each(report);
    if HAS_LOST_DATA.load(SeqCst) {
        say(format_args!("rank {rank} of {size} exits with status 1, because of a file that was never closed"));
        // SAFETY: glibc and macOS let an exit hook exit again. Unlike `_exit`, that still runs the remaining hooks,
        // which write out what C and Fortran code has buffered.
        unsafe { libc::exit(1) };
    }
}
