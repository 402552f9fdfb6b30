//! What operations and requests tell [`diagnostics`]. Nothing here is called while those are off.

use super::extra::Arrival;
use super::mode::Called;
use super::operation::{Kind, Operation};
use super::outcome::Outcome;
use super::raw::RawRequest;
use super::status::Status;
use crate::api::{self, MPI_Status};
use crate::comm::Communicator;
use crate::data::Sealed;
use crate::diagnostics::hangs::{self, State, Waiting};
use crate::diagnostics::{self, Arrived, Call, Envelope, Tracked};
use crate::lifecycle::CallGuard;

/// What follows a send or a receive, if anything does.
pub(super) fn track_message<O: Operation>(comm: &Communicator, operation: &mut O) -> Option<Tracked> {
    let identity = comm.identity.as_ref().filter(|_| Tracked::follows_messages())?;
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

impl Status {
    /// For a status that counts bytes.
    pub(crate) fn as_arrived(self) -> Arrived {
        Arrived { envelope: Envelope { peer: self.source, tag: self.tag }, bytes: Some(self.count as usize) }
    }
}

impl RawRequest {
    /// Its number in checked mode's ledger, while it is under way there.
    pub(super) fn serial(&self) -> Option<u64> {
        let extra = self.extra.as_ref()?;
        match &extra.arrival {
            Some(Arrival::Unmatched(place)) => place.serial(),
            _ => extra.tracked.as_ref()?.serial(),
        }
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

    /// For an operation that is complete as soon as it is started, since it needs no MPI call or has failed.
    #[cold]
    pub(super) fn end_tracking_of_empty(&mut self, guard: &CallGuard) {
        if let Some(tracked) = self.extra.as_mut().and_then(|extra| extra.tracked.as_mut()) {
            let _ = tracked.end(guard, None);
        }
    }

    /// # Safety
    /// The call has completed the request's last part, and has filled the `status` if it succeeded.
    #[cold]
    pub(super) unsafe fn end_tracking(&mut self, guard: &CallGuard, called: Called, status: &MPI_Status) {
        let mut arrived = None;
        if !matches!(self.label.kind, Kind::Send | Kind::Collective) && called.is_ok() && !was_cancelled(guard, status)
        {
            // SAFETY: the status is filled.
            let in_bytes = unsafe { Status::from_raw::<u8>(guard, status) };
            diagnostics::add_bytes(in_bytes.count as usize);
            arrived = Some(in_bytes.as_arrived());
        }
        let Some(extra) = &mut self.extra else { return };
        let Some(tracked) = &mut extra.tracked else { return };
        if let Some(wanted) = tracked.wanted().filter(|_| called.is_err() || extra.error.is_some()) {
            // The message was too long. Libraries give its peer and its tag all the same.
            let peer = if wanted.peer >= 0 { wanted.peer } else { status.MPI_SOURCE };
            let tag = if wanted.tag >= 0 { wanted.tag } else { status.MPI_TAG };
            arrived = Some(Arrived { envelope: Envelope { peer, tag }, bytes: None });
        }
        if let Err(error) = tracked.end(guard, arrived) {
            extra.error = Some(error);
        }
    }
}

pub(super) fn was_cancelled(_: &CallGuard, status: &MPI_Status) -> bool {
    let mut cancelled = 0;
    // SAFETY: an initialised status.
    unsafe { api::MPI_Test_cancelled(status, &mut cancelled) }.is_ok() && cancelled != 0
}
