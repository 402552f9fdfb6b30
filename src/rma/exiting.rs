//! Threads that still use a window while the process exits.
//!
//! Exiting finalises MPI, which frees the windows, and Rust lets other threads run until the very end.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::lifecycle;

/// How long the other threads have to come to rest.
const TIME_TO_STOP: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(1);

static ARE_WINDOWS_GONE: AtomicBool = AtomicBool::new(false);

/// For whatever hands out a window's memory. Once that has gone, the thread sleeps until the process ends.
#[inline(always)]
pub(super) fn stop_if_windows_are_gone() {
    #[cold]
    fn stop() -> ! {
        assert!(!lifecycle::is_main_thread(), "a window is used after MPI_Finalize");
        loop {
            thread::park();
        }
    }
    if ARE_WINDOWS_GONE.load(SeqCst) {
        stop();
    }
}

/// For just before windows that have not been dropped are freed. A thread that goes on running may be at work on a
/// slice that it took earlier, so the job then ends with the windows left in place.
pub(super) fn stop_other_threads() {
    ARE_WINDOWS_GONE.store(true, SeqCst);
    let start = Instant::now();
    while running_threads() > 1 {
        if start.elapsed() > TIME_TO_STOP {
            let reason = "it exits while another of its threads is running, and may be using a window or a table. Drop \
                          those first, or join the thread";
            lifecycle::abort(1, Some(&reason));
        }
        thread::sleep(POLL);
    }
}

/// This thread is one of them. It is 0 where the system does not tell.
fn running_threads() -> usize {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let statuses = threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok());
    // A thread in the state `D` may be waiting for a page of the window.
    statuses.filter(|status| status.contains("\nState:\tR") || status.contains("\nState:\tD")).count()
}
