//! A window's memory, as the operating system sees it.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[cfg(target_os = "linux")]
use rustix::param::page_size;

use crate::api::MPI_Win;

/// The addresses of a window's parts in this process.
#[derive(Clone, Debug, Default)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux can take pages back"))]
pub(super) struct Pages(Vec<Range<usize>>);

impl Pages {
    pub(super) fn of<T>(parts: &[NonNull<[T]>]) -> Self {
        let mut ranges = Vec::<Range<usize>>::new();
        for part in parts.iter().filter(|part| !part.is_empty()) {
            let start = part.cast::<u8>().as_ptr().expose_provenance();
            let end = start + part.len() * size_of::<T>();
            match ranges.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => ranges.push(start..end),
            }
        }
        Self(ranges)
    }

    /// Gives the whole pages back to the system. They stay mapped.
    ///
    /// # Safety
    /// They are mapped, and no process needs their contents.
    #[inline]
    pub(super) unsafe fn give_back(&self) {
        #[cfg(target_os = "linux")]
        for range in &self.0 {
            // The library may keep its own data just before or after a part.
            let start = range.start.next_multiple_of(page_size());
            let len = (range.end - range.end % page_size()).saturating_sub(start);
            let start = std::ptr::with_exposed_provenance_mut(start);
            // SAFETY: the pages lie within the parts. If this fails, the memory goes when the window is freed.
            let _ = unsafe { rustix::mm::madvise(start, len, rustix::mm::Advice::LinuxRemove) };
        }
    }
}

/// Zeroes a part, unless its pages cannot be had: touching those would be a bus error.
///
/// # Safety
/// The part is mapped, and nothing else uses it.
pub(super) unsafe fn zero<T>(part: NonNull<[T]>) -> bool {
    let start = part.cast::<u8>().as_ptr();
    let len = part.len() * size_of::<T>();
    #[cfg(target_os = "linux")]
    {
        let before = start.addr() % page_size();
        let pages = start.wrapping_sub(before).cast();
        // SAFETY: the pages are mapped, and this changes no contents. Kernels before 5.14 answer `INVAL`.
        let populated = unsafe { rustix::mm::madvise(pages, len + before, rustix::mm::Advice::LinuxPopulateWrite) };
        if len > 0 && matches!(populated, Err(rustix::io::Errno::FAULT | rustix::io::Errno::NOMEM)) {
            return false;
        }
    }
    // SAFETY: the part is mapped, and nothing else uses it.
    unsafe { start.write_bytes(0, len) };
    true
}

/// How many ranks have dropped a window. It lies in a window of its own, so that the user's has the size that was
/// asked.
#[derive(Debug)]
pub(super) struct DropCounter {
    pub(super) window: MPI_Win,
    pub(super) count: NonNull<usize>,
}

// SAFETY: the count is reached only as an atomic.
unsafe impl Send for DropCounter {}
// SAFETY: the count is reached only as an atomic.
unsafe impl Sync for DropCounter {}

impl DropCounter {
    /// Gives the new count.
    ///
    /// # Safety
    /// The counter's window has not been freed.
    #[inline]
    pub(super) unsafe fn add_one(&self) -> usize {
        // SAFETY: the count is mapped and aligned, and all ranks use it through this function alone.
        unsafe { AtomicUsize::from_ptr(self.count.as_ptr()) }.fetch_add(1, SeqCst) + 1
    }
}
