//! Numbers that tell objects apart.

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
