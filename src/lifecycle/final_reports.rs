//! When the diagnostics give their reports, for which the ranks wait for each other.
//!
//! `MPI_Finalize` first runs other code's callbacks, which may still send what another rank is waiting for. So the
//! reports come after those, unless an earlier step has to wait for other ranks anyway. Checked mode could not see into
//! that wait.

use std::sync::{Mutex, PoisonError};

use super::guard::CallGuard;

static DUE: Mutex<Option<fn(&CallGuard)>> = Mutex::new(None);

pub(crate) fn set_final_reports(give: fn(&CallGuard)) {
    *DUE.lock().unwrap_or_else(PoisonError::into_inner) = Some(give);
}

/// It does nothing the second time.
pub(crate) fn give_final_reports(guard: &CallGuard) {
    let due = DUE.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(give) = due {
        give(guard);
    }
}
