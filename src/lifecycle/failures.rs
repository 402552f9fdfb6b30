//! Failing the job for what goes wrong where no call can return an error: in a drop, or in `MPI_Finalize`.
//!
//! The process fails only when it exits. Ending the job at once would lose its other results too, and would hide an
//! error that is on its way out of `main`.

use std::mem;
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};

use super::state::{self, Process};
use crate::base::ids::next_serial;
use crate::base::stderr::say;

/// The first thing that went wrong.
static CAUSE: OnceLock<&str> = OnceLock::new();

/// Has the process exit with status 1 in place of 0. `cause` follows "because of".
pub(super) fn fail_at_exit(cause: &'static str) {
    CAUSE.get_or_init(|| cause);
}

/// The number and the message of each live [`PendingLoss`].
fn pending() -> MutexGuard<'static, Vec<(u64, String)>> {
    static PENDING: Mutex<Vec<(u64, String)>> = Mutex::new(Vec::new());
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Unless this is [dismissed](Self::dismiss), the process prints its message and exits with a failure. That holds
/// whether it is dropped, is forgotten, or is still alive at the exit.
#[derive(Debug)]
pub(crate) struct PendingLoss(u64);

impl PendingLoss {
    pub(crate) fn new(message: String) -> Self {
        static HOOK: Once = Once::new();
        // Where we have initialised MPI, the hook that finalises it does this, and knows the exit status.
        if state::process().is_some_and(|process| process.is_hosted) {
            // SAFETY: the hook does not unwind.
            HOOK.call_once(|| _ = unsafe { libc::atexit(exit_if_failed) });
        }
        let number = next_serial();
        pending().push((number, message));
        Self(number)
    }

    /// The data is safe, or the program knows that it is not.
    pub(crate) fn dismiss(self) {
        self.take_message();
    }

    fn take_message(&self) -> Option<String> {
        let mut pending = pending();
        let index = pending.iter().position(|(number, _)| *number == self.0)?;
        Some(pending.remove(index).1)
    }
}

impl Drop for PendingLoss {
    fn drop(&mut self) {
        if let Some(message) = self.take_message() {
            report_loss(message);
        }
    }
}

fn report_loss(message: String) {
    fail_at_exit("a file that was never closed");
    say(message);
}

/// For a process that is exiting.
pub(crate) extern "C" fn exit_if_failed() {
    let Some(Process { rank, size, .. }) = state::process() else { return };
    for (_, message) in mem::take(&mut *pending()) {
        report_loss(message);
    }
    if let Some(cause) = CAUSE.get() {
        say(format_args!("rank {rank} of {size} exits with status 1, because of {cause}"));
        // SAFETY: glibc and macOS let an exit hook exit again. Unlike `_exit`, that still runs the remaining hooks,
        // which write out what C and Fortran code has buffered.
        unsafe { libc::exit(1) };
    }
}
