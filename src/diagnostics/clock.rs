//! This host's clock.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds on this host's monotonic clock.
pub(super) fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

static HAS_COUNTER: AtomicBool = AtomicBool::new(false);

/// The kernel keeps time by the processor's counter only if that runs evenly, and alike on all cores.
pub(super) fn choose_ticks() {
    let source = fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    HAS_COUNTER.store(source.is_ok_and(|source| source.trim() == "tsc"), Relaxed);
}

/// The time for the profile and the trace, in a unit that is measured at the end. Reading [`now`] twice would take
/// half of all that the profile may add to a call.
#[inline]
pub(super) fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    if HAS_COUNTER.load(Relaxed) {
        // SAFETY: the kernel has processes read the counter themselves.
        return unsafe { std::arch::x86_64::_rdtsc() };
    }
    now()
}
