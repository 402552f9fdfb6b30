//! Numbers that tell which of two receives or probes came first.
//!
//! Every nonblocking receive takes one, and an atomic addition would make the processor wait for its stores to the
//! peers' memory. So the main thread has a clock that only it writes, and the other threads share a second. Each clock
//! steps past the other, as Lamport's do.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::lifecycle;

struct Clocks {
    /// It is even.
    main_thread: AtomicU64,
    /// It is odd.
    other_threads: AtomicU64,
}

static CLOCKS: Clocks = Clocks { main_thread: AtomicU64::new(0), other_threads: AtomicU64::new(1) };

/// A number that never repeats, and is greater than any that was taken before.
#[inline]
pub(crate) fn next_order() -> u64 {
    if lifecycle::is_main_thread() {
        return next_order_on_main_thread();
    }
    CLOCKS.other_threads.fetch_max(CLOCKS.main_thread.load(Relaxed) + 1, Relaxed);
    CLOCKS.other_threads.fetch_add(2, Relaxed) + 2
}

/// [`next_order`] for the shortcut, which knows its thread.
#[inline(always)]
pub(crate) fn next_order_on_main_thread() -> u64 {
    let next = (CLOCKS.main_thread.load(Relaxed) + 2).max(CLOCKS.other_threads.load(Relaxed) + 1);
    CLOCKS.main_thread.store(next, Relaxed);
    next
}
