//! Undoing what UCX does to the process's signals as soon as it is loaded.
//!
//! It takes over the signals of crashes, so that Rust no longer reports a stack overflow, and `SIGHUP`, with which it
//! turns its own log on. The MPI library loads it before `main`, or when we load that library, or in `MPI_Init`.

use std::ffi::{CStr, c_int, c_void};
use std::{env, mem, ptr};

/// Each signal that UCX takes, and the variables by which a user asks it to.
const SIGNALS: [(c_int, &[&str]); 5] = [
    (libc::SIGHUP, &["UCX_DEBUG_SIGNO"]),
    (libc::SIGSEGV, ON_CRASHES),
    (libc::SIGBUS, ON_CRASHES),
    (libc::SIGILL, ON_CRASHES),
    (libc::SIGFPE, ON_CRASHES),
];
const ON_CRASHES: &[&str] = &["UCX_HANDLE_ERRORS", "UCX_ERROR_SIGNALS"];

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
            disable_signal(file, signal);
        }
    }
}

/// The shared library that has the signal's handler.
fn file_of_handler(signal: c_int) -> Option<&'static CStr> {
    // SAFETY: zeros are valid for both structs, and the calls only fill them. A library whose handler is installed
    // stays loaded, and so does its name.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        let mut info: libc::Dl_info = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        if libc::dladdr(action.sa_sigaction as *const c_void, &mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        Some(CStr::from_ptr(info.dli_fname))
    }
}

fn disable_signal(libucs: &CStr, signal: c_int) {
    // SAFETY: this loads nothing, and the function has that prototype in UCX's `ucs/debug/debug.h`.
    unsafe {
        let library = libc::dlopen(libucs.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() {
            return;
        }
        let address = libc::dlsym(library, c"ucs_debug_disable_signal".as_ptr());
        if !address.is_null() {
            mem::transmute::<*mut c_void, unsafe extern "C" fn(c_int)>(address)(signal);
        }
        libc::dlclose(library);
    }
}
