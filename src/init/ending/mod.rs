//! How a rank ends: the [`steps`] that `MPI_Finalize` runs, and what happens when the process [exits](exit).

pub(super) mod exit;
pub(super) mod pmix;
pub(super) mod steps;
mod tcp;
mod unreceived;
mod windows;

use crate::base::{sigterm, test_reports};
use crate::lifecycle;

/// Dropping this finalises MPI. On any thread but the main one, it leaves that until the process exits.
#[derive(Debug)]
pub(crate) struct InitGuard(());

impl InitGuard {
    /// Has MPI finalised when the guard is dropped, or at the latest when the process exits.
    pub(super) fn new() -> Self {
        exit::register();
        Self(())
    }
}

impl Drop for InitGuard {
    fn drop(&mut self) {
        lifecycle::abort_if_unwinding();
        sigterm::yield_to_it();
        test_reports::note_closed();
        lifecycle::close();
        lifecycle::finalize_if_due(steps::before_own_finalize);
        lifecycle::yield_to_abort();
    }
}
