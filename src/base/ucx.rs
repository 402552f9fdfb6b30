//! What UCX does to the process. Its thread is not the program's, and what it does to signals is undone.
//!
//! It takes over the signals of crashes, so that Rust no longer reports a stack overflow, and `SIGHUP`, with which it
//! turns its own log on. The MPI library loads it before `main`, or when we load that library, or in `MPI_Init`.

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::{env, mem, ptr};

use super::loader;

/// Each signal that UCX takes, and the variables by which a user asks it to.
const SIGNALS: [(c_int, &[&str]); 5] = [
    (libc::SIGHUP, &["UCX_DEBUG_SIGNO"]),
    (libc::SIGSEGV, ON_CRASHES),
    (libc::SIGBUS, ON_CRASHES),
    (libc::SIGILL, ON_CRASHES),
    (libc::SIGFPE, ON_CRASHES),
];
const ON_CRASHES: &[&str] = &["UCX_HANDLE_ERRORS", "UCX_ERROR_SIGNALS"];

/// The name of the thread in which UCX waits for events.
pub(super) const THREAD: &str = "async";

pub(super) fn is_loaded() -> bool {
    loader::if_loaded(Path::new("libucs.so.0")).is_some()
}

/// The loader calls this after the libraries' initialisers, and before Rust's runtime starts. That installs its handler
/// for stack overflows only if it finds no other.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = take_signals_back;

/// Has UCX put back the handlers that it has replaced, unless the user has asked for its own.
pub(crate) extern "C" fn take_signals_back() {
    for (signal, variables) in SIGNALS {
        if let Some(file) = file_of_handler(signal)
            && file.to_string_lossy().contains("/libucs")
            && variables.iter().all(|variable| env::var_os(variable).is_none())
        {
            disable_signal(&file, signal);
        }
    }
}

/// The shared library that has the signal's handler.
fn file_of_handler(signal: c_int) -> Option<PathBuf> {
    // SAFETY: zeros are a valid `sigaction`, and the call only fills it.
    let action = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    };
    loader::file_of(action.sa_sigaction as *const c_void)
}

fn disable_signal(libucs: &Path, signal: c_int) {
    let Some(library) = loader::if_loaded(libucs) else { return };
    // SAFETY: the function has that prototype in UCX's `ucs/debug/debug.h`.
    unsafe {
        if let Ok(disable) = library.get::<unsafe extern "C" fn(c_int)>(b"ucs_debug_disable_signal") {
            disable(signal);
        }
    }
}
