//! The numbers that the `raw_handle` methods give.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A new positive number. Numbers repeat only after 2^31 objects.
pub(crate) fn next_id() -> i32 {
    static COUNTER: AtomicU32 = AtomicU32::new(0);
    (COUNTER.fetch_add(1, Relaxed) % i32::MAX as u32) as i32 + 1
}
