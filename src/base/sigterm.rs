//! Holding back a SIGTERM that would end the process, until a thread has had time to act on it.
//!
//! The handler is installed with `sigaction`, so that it can tell when the program has installed another. That one may
//! call it in turn, as signal-hook's does, and then it does nothing.

use std::ffi::c_int;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, process, ptr, thread};

/// What the handler needs.
struct Installed {
    /// It tells this process from a forked child.
    process: u32,
    /// The default action, or the MPI library's handler, which tidies up and then ends the process.
    earlier: libc::sigaction,
    reader: PipeReader,
    writer: PipeWriter,
}

// SAFETY: the action is plain data, whatever pointers a system's type for it has.
unsafe impl Send for Installed {}
// SAFETY: likewise.
unsafe impl Sync for Installed {}

static INSTALLED: OnceLock<Installed> = OnceLock::new();
static IS_HELD_BACK: AtomicBool = AtomicBool::new(false);
/// Whether no thread waits for the signal any more. A program that has saved our handler may still put it back.
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

fn action() -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, and the call only fills it.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(libc::SIGTERM, ptr::null(), &mut action);
        action
    }
}

fn handler_address() -> libc::sighandler_t {
    handler as extern "C" fn(c_int) as libc::sighandler_t
}

/// Whether the program neither handles nor ignores SIGTERM. Ask before MPI is initialised, which may install a handler.
pub(crate) fn would_end_the_process() -> bool {
    action().sa_sigaction == libc::SIG_DFL
}

/// Never returns while a SIGTERM is held back, so that the process does not go on to end with success.
pub(crate) fn yield_to_it() {
    while IS_HELD_BACK.load(SeqCst) && INSTALLED.get().is_some_and(|installed| installed.process == process::id()) {
        thread::sleep(Duration::from_millis(10));
    }
}

/// It makes only calls that are safe in a handler, and none that sets `errno`.
extern "C" fn handler(_: c_int) {
    let Some(installed) = INSTALLED.get().filter(|_| action().sa_sigaction == handler_address()) else { return };
    let is_the_first = !IS_HELD_BACK.swap(true, SeqCst);
    if installed.process != process::id() || HAS_ENDED.load(SeqCst) {
        IS_HELD_BACK.store(false, SeqCst);
        installed.put_back();
        // SAFETY: it has no preconditions.
        unsafe { libc::raise(libc::SIGTERM) };
    } else if is_the_first {
        let _ = rustix::io::write(&installed.writer, &[0]);
    }
}

impl Installed {
    fn put_back(&self) {
        if action().sa_sigaction == handler_address() {
            // SAFETY: that action was installed before.
            unsafe { libc::sigaction(libc::SIGTERM, &self.earlier, ptr::null_mut()) };
        }
    }
}

/// While this lives, SIGTERM is held back. Dropping it delivers one that has come.
pub(crate) struct Sigterm(&'static Installed);

impl Sigterm {
    /// It is for one call in a process.
    pub(crate) fn hold_back() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let installed =
            INSTALLED.get_or_init(|| Installed { process: process::id(), earlier: action(), reader, writer });
        // SAFETY: zeros are a valid `sigaction`, and the handler is safe at any time.
        unsafe {
            let mut ours: libc::sigaction = mem::zeroed();
            ours.sa_sigaction = handler_address();
            ours.sa_flags = libc::SA_RESTART;
            libc::sigaction(libc::SIGTERM, &ours, ptr::null_mut());
        }
        Ok(Self(installed))
    }

    /// Waits for the signal for at most `timeout`, and says whether it has come.
    pub(crate) fn wait(&self, timeout: Duration) -> bool {
        let mut pipe = libc::pollfd { fd: self.0.reader.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one entry.
        unsafe { libc::poll(&mut pipe, 1, timeout.as_millis() as c_int) };
        IS_HELD_BACK.load(SeqCst)
    }
}

impl Drop for Sigterm {
    fn drop(&mut self) {
        HAS_ENDED.store(true, SeqCst);
        self.0.put_back();
        if IS_HELD_BACK.load(SeqCst) {
            // SAFETY: the set is initialised before it is used. Our threads block signals, so this one has to allow it.
            unsafe {
                let mut set = mem::zeroed();
                libc::sigemptyset(&mut set);
                libc::sigaddset(&mut set, libc::SIGTERM);
                libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
                libc::raise(libc::SIGTERM);
            }
            IS_HELD_BACK.store(false, SeqCst);
        }
    }
}
