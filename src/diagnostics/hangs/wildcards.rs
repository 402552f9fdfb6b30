//! Finding out which message a receive with a wildcard has got, while the program waits for something else. Otherwise
//! it would have to count as the taker of every message that suits it.

use super::ledger::ledger;
use crate::api::{self, MPI_Request, MPI_Status};
use crate::diagnostics::operation_record::{Envelope, Role};
use crate::lifecycle::{self, CallGuard, ThreadLevel};

/// # Safety
/// The request is the receive's only one, and is live for as long as the ledger has the receive as posted.
pub(in crate::diagnostics) unsafe fn follow(serial: u64, request: MPI_Request) {
    // Another thread could complete and free the request while this one asks about it.
    if lifecycle::level() != Some(ThreadLevel::Multiple) && request != api::MPI_REQUEST_NULL {
        ledger().wildcards.insert(serial, request);
    }
}

/// Gives each receive that is complete the peer and the tag of its message.
pub(super) fn resolve(_: &CallGuard) {
    let followed = ledger().wildcards.clone();
    for (serial, &request) in followed.iter() {
        let mut is_complete = 0;
        let mut status = MPI_Status::default();
        // SAFETY: the request is live, and the guard keeps other threads out. The call leaves it as it is.
        let asked = unsafe { api::MPI_Request_get_status(request, &mut is_complete, &mut status) };
        if asked.is_ok() && is_complete == 0 {
            continue;
        }
        ledger().wildcards.remove(serial);
        if asked.is_ok() {
            has_matched(serial, Envelope { peer: status.MPI_SOURCE, tag: status.MPI_TAG });
        }
    }
}

/// Gives a receive that is still under way the peer and the tag of its message.
pub(crate) fn has_matched(serial: u64, envelope: Envelope) {
    let mut ledger = ledger();
    ledger.changes += 1;
    if let Some(entry) = ledger.receives.get_mut(serial) {
        entry.operation.role = Role::Receive(envelope);
    }
}
