//! What operations and requests tell [`diagnostics`]. Nothing here is called while those are off.

use super::operation::{Kind, Operation};
use super::outcome::Outcome;
use super::raw::RawRequest;
use crate::api::MPI_Status;
use crate::comm::Communicator;
use crate::comm::inbox::Header;
use crate::data::Sealed;
use crate::diagnostics::hangs::{self, State, Waiting};
use crate::diagnostics::{self, Arrived, Call, Tracked};
use crate::lifecycle::CallGuard;

/// What follows a send or a receive, if anything does.
pub(super) fn track_message<O: Operation>(comm: &Communicator, operation: &mut O) -> Option<Tracked> {
    // A matched message has been followed by its probe.
    let identity = comm.identity.as_ref().filter(|_| Tracked::follows_messages() && O::KIND != Kind::Matched)?;
    let envelope = operation.envelope().filter(|envelope| envelope.peer != Communicator::PROC_NULL)?;
    let track = if O::KIND == Kind::Send { Tracked::send } else { Tracked::receive };
    Some(track(O::NAME, identity, envelope, operation.contents()))
}

/// The bytes that count when an operation is started. A receive's count when it is complete.
pub(super) fn bytes_at_start<O: Operation>(operation: &mut O) -> usize {
    let has_null_peer = operation.envelope().is_some_and(|envelope| envelope.peer == Communicator::PROC_NULL);
    if matches!(O::KIND, Kind::Send | Kind::Collective) && !has_null_peer { operation.contents().bytes } else { 0 }
}

/// The bytes of a blocking operation that has succeeded.
pub(super) fn bytes_of_blocking<O: Operation>(operation: &mut O) -> usize {
    // SAFETY: the output is initialised, and MPI has finished with it.
    match unsafe { O::Output::parts(operation.output(Sealed), Sealed) } {
        // It is carried out by another receive, which has counted them.
        _ if O::KIND == Kind::ReceiveVec => 0,
        (_, Some(status)) => status.count.max(0) as usize * operation.contents().element_size,
        (_, None) => bytes_at_start(operation),
    }
}

impl RawRequest {
    /// Its number in checked mode's ledger, while it is under way there.
    pub(super) fn serial(&self) -> Option<u64> {
        self.extra.as_ref()?.tracked.as_ref()?.serial()
    }

    /// Tells checked mode what has become of a request that is under way.
    #[inline]
    pub(super) fn mark(&self, state: State) {
        if diagnostics::checks()
            && let Some(serial) = self.serial()
        {
            hangs::mark(serial, state);
        }
    }

    /// For the end of a call that has waited for this request, or tested it.
    #[cold]
    pub(super) fn describe_call(&self, call: &Call) {
        call.is_about(self.label.name);
        if diagnostics::checks() && !self.is_complete() {
            hangs::tested_in_vain(self.serial());
        }
    }

    /// [`Self::wait`] in checked mode.
    #[cold]
    pub(super) fn poll_until_complete(&mut self, guard: &CallGuard) -> MPI_Status {
        let mut status = self.test(guard);
        if !self.is_complete() {
            let waiting = Waiting::for_any([self.serial()]);
            while !self.is_complete() {
                waiting.pause(guard);
                status = self.test(guard);
            }
        }
        status
    }

    /// For an operation that is complete, with the message if it is a receive that has got one.
    #[cold]
    pub(super) fn end_tracking(&mut self, guard: &CallGuard, header: Option<Header>) {
        let mut arrived = header.map(Arrived::from);
        if let Some(arrived) = &mut arrived {
            if self.result().is_err() {
                // The message was too long.
                arrived.bytes = None;
            }
            diagnostics::add_bytes(arrived.bytes.unwrap_or(0));
        }
        let Some(extra) = &mut self.extra else { return };
        if let Some(Err(error)) = extra.tracked.as_mut().map(|tracked| tracked.end(guard, arrived)) {
            extra.error = Some(error);
        }
    }
}
