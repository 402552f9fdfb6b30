//! Numbers that tell objects apart.

use std::ptr;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// A new positive number, for a `raw_handle` method. Numbers repeat only after 2^31 objects.
pub(crate) fn next_id() -> i32 {
    static COUNTER: AtomicU32 = AtomicU32::new(0);
    (COUNTER.fetch_add(1, Relaxed) % i32::MAX as u32) as i32 + 1
}

/// A new number that never repeats.
pub(crate) fn next_serial() -> u64 {
    static COUNTER: AtomicU64 = AtomicU64::new(0);
    COUNTER.fetch_add(1, Relaxed)
}

/// A number that no other living thread has. Unlike `thread::current`, this works while a thread is ending.
pub(crate) fn this_thread() -> usize {
    thread_local! {
        static MARK: u8 = const { 0 };
    }
    MARK.with(|mark| ptr::from_ref(mark).addr())
}
