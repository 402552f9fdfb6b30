//! Numbers that tell which of two receives or probes came first.
//!
//! Every nonblocking receive takes one, and an atomic addition would make the processor wait for its stores to the
//! peers' memory. So the main thread has a clock that only it writes, and the other threads share a second. Each clock
//! steps past the other, as Lamport's do.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::lifecycle;

/// It is even.
static OF_MAIN_THREAD: AtomicU64 = AtomicU64::new(0);
/// It is odd.
static OF_OTHER_THREADS: AtomicU64 = AtomicU64::new(1);

/// A number that never repeats, and is greater than any that was taken before.
#[inline]
pub(crate) fn next_order() -> u64 {
    let main = OF_MAIN_THREAD.load(Relaxed);
    if !lifecycle::is_main_thread() {
        return next_of_other_threads(main);
    }
    let next = (main + 2).max(OF_OTHER_THREADS.load(Relaxed) + 1);
    OF_MAIN_THREAD.store(next, Relaxed);
    next
}

fn next_of_other_threads(main: u64) -> u64 {
    OF_OTHER_THREADS.fetch_max(main + 1, Relaxed);
    OF_OTHER_THREADS.fetch_add(2, Relaxed) + 2
}
