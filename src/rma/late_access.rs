//! Threads that still use a window while the process exits.
//!
//! Exiting finalises MPI, which unmaps the windows, and Rust lets other threads run until the very end. A thread that
//! touches such a window is stopped there, as it would be a moment later anyway, and does not crash the job.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::{mem, ptr};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use rustix::param::page_size;

struct Watched {
    addresses: Vec<Range<usize>>,
    /// The thread that is exiting, which nothing may stop.
    exiting_thread: usize,
    previous_action: libc::sigaction,
}

static WATCHED: OnceLock<Watched> = OnceLock::new();

/// From now on, any other thread that faults on one of these addresses sleeps until the process ends.
pub(super) fn stop_threads_that_touch(addresses: Vec<Range<usize>>) {
    if addresses.is_empty() {
        return;
    }
    // SAFETY: zero is a valid action, and the handler uses only what is set before it is installed.
    unsafe {
        let mut previous_action = mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &mut previous_action);
        WATCHED.get_or_init(|| Watched { addresses, exiting_thread: libc::pthread_self() as usize, previous_action });
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
    }
}

unsafe extern "C" fn on_fault(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let Some(watched) = WATCHED.get() else { return };
    // SAFETY: the kernel has filled `info`, and a signal handler may make these calls.
    unsafe {
        let address = (*info).si_addr().addr();
        let is_ours = watched.addresses.iter().any(|range| range.contains(&address));
        if is_ours && libc::pthread_self() as usize != watched.exiting_thread {
            loop {
                libc::pause();
            }
        }
        // The instruction faults again, and is then handled as it would have been without us.
        libc::sigaction(libc::SIGSEGV, &watched.previous_action, ptr::null_mut());
    }
}

/// Keeps a freed window's addresses from being given to something else, if a thread may still touch them.
pub(super) fn keep_inaccessible(addresses: &[Range<usize>]) {
    let Some(watched) = WATCHED.get() else { return };
    for range in addresses.iter().filter(|range| watched.addresses.contains(range)) {
        let start = range.start - range.start % page_size();
        let len = range.end - start;
        // SAFETY: the address is only a hint, so nothing is replaced. A mapping elsewhere is ours to remove.
        unsafe {
            let mapped = mmap_anonymous(ptr::without_provenance_mut(start), len, ProtFlags::empty(), MapFlags::PRIVATE);
            if let Ok(mapped) = mapped
                && mapped.addr() != start
            {
                let _ = munmap(mapped, len);
            }
        }
    }
}
