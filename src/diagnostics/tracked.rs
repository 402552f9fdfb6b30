//! One send, receive or collective, from when MPI is given it until it is complete.

use std::sync::Arc;

use super::call_record::{self, Instance};
use super::clock::ticks;
use super::identity::Identity;
use super::operation_record::{Arrived, Contents, Envelope, OperationRecord, Role};
use super::settings::checks;
use super::site::caller;
use super::{hangs, timing};
use crate::api::MPI_Request;
use crate::base::ids::next_serial;
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// An operation that diagnostics follow. A persistent one begins and ends many times.
pub(crate) struct Tracked {
    record: OperationRecord,
    /// While it is under way, a number that is greater than that of any operation begun before it.
    serial: Option<u64>,
    instance: Option<Instance>,
}

impl Tracked {
    fn new(name: &'static str, comm: Arc<Identity>, role: Role, contents: Contents) -> Self {
        let site = call_record::outermost().map_or(caller(), |call| call.site);
        Self { record: OperationRecord { name, site, comm, role, contents }, serial: None, instance: None }
    }

    /// Whether anything follows single messages. The profile does not.
    #[inline]
    pub(crate) fn follows_messages() -> bool {
        checks() || timing::traces()
    }

    pub(crate) fn send(name: &'static str, comm: &Arc<Identity>, to: Envelope, contents: Contents) -> Self {
        Self::new(name, comm.clone(), Role::Send(to), contents)
    }

    pub(crate) fn receive(name: &'static str, comm: &Arc<Identity>, from: Envelope, contents: Contents) -> Self {
        Self::new(name, comm.clone(), Role::Receive(from), contents)
    }

    /// `number` is from [`Identity::count_begun`], or 0 outside checked mode.
    pub(crate) fn collective(name: &'static str, comm: &Arc<Identity>, number: u64) -> Self {
        Self::new(name, comm.clone(), Role::Collective(number), Contents::NOTHING)
    }

    /// The rounds of a persistent collective.
    pub(crate) fn rounds(name: &'static str, comm: &Identity) -> Self {
        Self::new(name, comm.for_plan(), Role::Round(0), Contents::NOTHING)
    }

    /// For a nonblocking collective. The profile then looks for its time in the call that completes it.
    pub(crate) fn outlasting_its_call(mut self) -> Self {
        self.instance = call_record::take_collective();
        self
    }

    /// For just before MPI is given the operation, once its arguments have passed their checks. It does nothing while
    /// the operation is under way. It gives the [serial number](Self::serial).
    #[cold]
    pub(crate) fn begin(&mut self, guard: &CallGuard) -> u64 {
        if let Some(serial) = self.serial {
            return serial;
        }
        let serial = *self.serial.insert(next_serial());
        let OperationRecord { comm, role, .. } = &mut self.record;
        match role {
            Role::Send(to) => timing::record_send(comm, *to, serial),
            Role::Round(number) => {
                *number = comm.count_begun();
                self.instance = timing::next_collective_on(comm, ticks());
            }
            Role::Receive(_) | Role::Collective(_) => {}
        }
        if checks() {
            hangs::begin(guard, serial, &self.record);
        }
        serial
    }

    /// Tells checked mode the request that MPI has just given, so that it can find out what a wildcard has matched.
    ///
    /// # Safety
    /// The request stays live until the operation ends, or is cancelled or dropped. It is not persistent, since MPICH 5
    /// ends a persistent request's round when it is asked about it.
    #[cold]
    pub(crate) unsafe fn has_request(&self, request: MPI_Request) {
        let has_wildcard = self.wanted().is_some_and(|from| from.peer < 0 || from.tag < 0);
        if let Some(serial) = self.serial.filter(|_| has_wildcard && checks()) {
            // SAFETY: the caller vouches for the request, and a receive has only one.
            unsafe { hangs::wildcards::follow(serial, request) };
        }
    }

    /// For a probe that does not wait, and has found no message.
    pub(crate) fn was_in_vain(&self) {
        if checks() {
            hangs::probed_in_vain(self.record.clone());
        }
    }

    /// `None` unless it is under way.
    pub(crate) fn serial(&self) -> Option<u64> {
        self.serial
    }

    /// A receive has its peer and tag.
    pub(crate) fn wanted(&self) -> Option<Envelope> {
        self.record.role.wanted()
    }

    /// For when the operation is complete, with the message if it is a receive that has taken one.
    ///
    /// # Errors
    /// In checked mode, class `Type` if the message was sent as another type.
    #[cold]
    pub(crate) fn end(&mut self, guard: &CallGuard, arrived: Option<Arrived>) -> Result<()> {
        let Some(serial) = self.serial.take() else { return Ok(()) };
        if let Some(instance) = self.instance.take() {
            call_record::give_collective(instance);
        }
        if let Some(arrived) = arrived {
            timing::record_receive(&self.record.comm, arrived.envelope, serial);
        }
        if checks() { hangs::end(guard, serial, &self.record, arrived) } else { Ok(()) }
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        if let Some(serial) = self.serial.filter(|_| checks()) {
            hangs::forget(serial);
        }
    }
}
