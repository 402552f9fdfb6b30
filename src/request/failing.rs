//! Ending a request on a rank that is on its way out with a panic or an error, and so will post no more receives.

use std::{mem, thread};

use super::raw::RawRequest;
use super::receive::Cancelled;
use crate::api;
use crate::comm::inbox;
use crate::diagnostics::hangs;
use crate::lifecycle::{CallGuard, current, watchdog};

impl RawRequest {
    /// If the request is a send to this rank itself, throws its message away. Earlier ones with its tag go first.
    pub(super) fn discard_if_sent_to_self(&self, guard: &CallGuard) {
        if self.label.kind.is_send() && !self.is_complete() && !self.target.is_freed() {
            // SAFETY: the communicator is live.
            let _ = unsafe { inbox::discard_own_message(guard, self.target.communicator(), self.envelope.tag) };
        }
    }

    /// Frees a send to this rank itself on a freed communicator, which nothing can receive, and says whether it was one.
    /// The library may still read the buffers, so they are never dropped.
    pub(super) fn free_if_lost(&mut self, _: &CallGuard) -> bool {
        let is_under_way = self.label.kind.is_send() && self.current != api::MPI_REQUEST_NULL;
        let is_lost = is_under_way && self.target.has_lost_messages_to(self.envelope.peer);
        if is_lost {
            // The rest of the work is dropped with the request, which takes it out of checked mode's ledger.
            mem::forget(mem::take(&mut self.work().schedule));
            // SAFETY: a live request, whose buffers now stay.
            let _ = unsafe { api::MPI_Request_free(&mut self.current) };
        }
        is_lost
    }

    /// Whether it is under way on a communicator of this rank alone.
    pub(super) fn waits_for_no_other_rank(&self, _: &CallGuard) -> bool {
        let comm = self.target.communicator();
        let mut size = 0;
        let mut is_inter = 0;
        // SAFETY: the communicator is live.
        let is_known = !self.is_complete()
            && !self.target.is_freed()
            && unsafe { api::MPI_Comm_size(comm, &mut size).and(api::MPI_Comm_test_inter(comm, &mut is_inter)) }
                .is_ok();
        is_known && size == 1 && is_inter == 0
    }

    pub(super) fn give_up_while_failing(&mut self, guard: &CallGuard) {
        if thread::panicking() && self.waits_for_no_other_rank(guard) {
            // A later receive must not get a message that the code which has panicked sent to itself.
            self.cancel(guard, Cancelled::ByUser);
        } else {
            self.give_up(guard);
        }
    }

    /// `error` is what the rank cannot return meanwhile. In a panic there is none.
    pub(super) fn wait_while_failing(&mut self, guard: &CallGuard, error: Option<&str>) {
        self.test(guard);
        if self.is_complete() {
            return;
        }
        let is_alone = self.waits_for_no_other_rank(guard);
        self.note_as_awaited();
        let place = current::site().map(|site| format!(" at {}:{}", site.file(), site.line())).unwrap_or_default();
        let error = error.map(|error| format!(": {error}")).unwrap_or_default();
        let name = self.label.name;
        let what = format!("failed in a scope{place}, whose {name} no rank has matched yet{error}");
        let _watch = watchdog::watch_failure(what);
        // On one rank, the loop itself ends the wait.
        hangs::wait_for(guard, [self.serial().filter(|_| !is_alone)], || {
            if is_alone {
                self.discard_if_sent_to_self(guard);
            }
            self.test(guard);
            self.is_complete().then_some(())
        });
    }
}
