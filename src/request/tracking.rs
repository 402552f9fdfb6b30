//! What a request tells [`diagnostics`] while it is under way.

use super::raw::RawRequest;
use crate::comm::inbox::Header;
use crate::diagnostics::hangs::{self, State};
use crate::diagnostics::{self, Arrived, Call, Tracked};
use crate::lifecycle::CallGuard;

/// It is empty while diagnostics are off.
#[derive(Default)]
pub(crate) struct Tracking {
    /// What diagnostics follow the operation by.
    pub(crate) tracked: Option<Tracked>,
    /// What each round adds to the profile as it starts. A receive's bytes count when it is complete.
    pub(crate) bytes: usize,
}

impl Tracking {
    pub(super) fn begin(&mut self, guard: &CallGuard) {
        diagnostics::add_bytes(self.bytes);
        if let Some(tracked) = &mut self.tracked {
            tracked.begin(guard);
        }
    }
}

impl RawRequest {
    pub(crate) fn tracked(&self) -> Option<&Tracked> {
        self.work.as_ref()?.tracking.tracked.as_ref()
    }

    /// Its number in checked mode's ledger, while it is under way there.
    pub(super) fn serial(&self) -> Option<u64> {
        self.tracked()?.serial()
    }

    /// Tells checked mode what has become of a request that is under way.
    pub(super) fn mark(&self, state: State) {
        if diagnostics::checks()
            && let Some(serial) = self.serial()
        {
            hangs::mark(serial, state);
        }
    }

    /// For the end of a call that has waited for this request, or tested it.
    pub(super) fn describe_call(&self, call: &Call) {
        call.is_about(self.label.name);
        if diagnostics::checks() && !self.is_complete() {
            hangs::tested_in_vain(self.serial());
        }
    }

    /// For an operation that is complete, with the message if it is a receive that has got one.
    pub(super) fn end_tracking(&mut self, guard: &CallGuard, header: Option<Header>) {
        let mut arrived = header.map(Arrived::from);
        if let Some(arrived) = &mut arrived {
            if self.result().is_err() {
                // The message was too long.
                arrived.bytes = None;
            }
            diagnostics::add_bytes(arrived.bytes.unwrap_or(0));
        }
        let Some(work) = &mut self.work else { return };
        if let Some(Err(error)) = work.tracking.tracked.as_mut().map(|tracked| tracked.end(guard, arrived)) {
            work.error = Some(error);
        }
    }
}
