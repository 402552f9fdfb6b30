//! The persistent mode. Where a library lacks a persistent collective or gets it wrong, it is emulated.

use std::any::Any;
use std::mem::ManuallyDrop;

use super::nonblocking::output_of;
use super::{Called, Calls, Mode, checked};
use crate::api::{self, MPI_Comm, MPI_Info, MPI_REQUEST_NULL, MPI_Request};
use crate::comm::checked::CallMode;
use crate::comm::{Communicator, Info, inbox};
use crate::diagnostics::{self, Tracked};
use crate::error::{Error, Result};
use crate::library;
use crate::lifecycle::{CallGuard, FinalizeGuard, OwnedHandle};
use crate::request::extra::{Extra, Part, StartAnew};
use crate::request::limit::Counted;
use crate::request::operation::{Kind, Operation};
use crate::request::owned::Owned;
use crate::request::pending::Pending;
use crate::request::raw::RawRequest;
use crate::request::tracking;

struct Persistent<'g> {
    guard: &'g CallGuard,
    operation: &'static str,
    hints: Info,
    extra: Box<Extra>,
    /// Where emulated collectives run. Nonblocking collectives match by their order, so each plan needs its own.
    duplicate: Option<Communicator>,
}

impl Persistent<'_> {
    /// Collective the first time.
    fn duplicate_of(&mut self, comm: &Communicator) -> Result<MPI_Comm> {
        if let Some(duplicate) = &self.duplicate {
            return Ok(duplicate.as_raw());
        }
        Ok(self.duplicate.insert(comm.duplicate()?).as_raw())
    }
}

impl Mode for Persistent<'_> {
    type Stop = Error;
    const IS_BLOCKING: bool = false;

    fn guard(&self) -> &CallGuard {
        self.guard
    }

    fn post(
        &mut self,
        comm: &Communicator,
        calls: Calls<
            impl FnOnce(&CallGuard, MPI_Comm) -> Called,
            impl Fn(MPI_Comm, *mut MPI_Request) -> Called + 'static,
            impl FnOnce(MPI_Comm, MPI_Info, *mut MPI_Request) -> Called,
        >,
    ) -> Result<()> {
        let Calls { collective, nonblocking, persistent, .. } = calls;
        let mut request = MPI_REQUEST_NULL;
        let mut is_native = false;
        if collective.is_none_or(library::trusts_persistent) {
            match persistent(comm.as_raw(), self.hints.as_raw(), &mut request) {
                Ok(()) => is_native = true,
                Err(api::Error::FeatureLevel(_)) => {}
                Err(error) => return Err(Error::from_api(self.operation, error)),
            }
        }
        let start_on = |comm| -> StartAnew { Box::new(move |request| nonblocking(comm, request)) };
        let start_anew = if !is_native {
            Some(start_on(self.duplicate_of(comm)?))
        } else if collective.is_none() {
            // Open MPI frees a persistent request that has failed. A send or a receive can carry on without it.
            Some(start_on(comm.as_raw()))
        } else {
            None
        };
        // SAFETY: the request is new, or null.
        let handle = unsafe { OwnedHandle::new(request) };
        self.extra.parts.push(Part { handle, start_anew });
        Ok(())
    }

    fn keep(&mut self, thing: impl Any) {
        self.extra.kept.push(Box::new(thing));
    }

    fn expect_no_data(&mut self) {
        self.extra.expects_no_data = true;
    }

    fn before(&mut self, step: impl Fn() + 'static) {
        self.extra.before.push(Box::new(step));
    }

    fn after(&mut self, step: impl Fn() + 'static) {
        self.extra.after.push(Box::new(step));
    }
}

/// Makes an operation's persistent requests. No round is under way afterwards.
///
/// # Safety
/// What the output borrows outlives the result, and is left alone during rounds.
#[track_caller]
pub(crate) unsafe fn prepare<O: Operation>(
    comm: &Communicator,
    mut operation: O,
    hints: &Info,
) -> Result<Pending<O::Output>> {
    if O::KIND == Kind::Matched {
        return Err(Error::NotSupported("a message is received once, so mrecv has no persistent form".into()));
    }
    if O::KIND == Kind::ReceiveVec {
        return Err(Error::NotSupported("each message needs a new vector, so recv_vec has no persistent form".into()));
    }
    let turn = comm.take_turn_if(O::KIND == Kind::Collective, "persistent", diagnostics::caller())?;
    let guard = turn.guard();
    if O::KIND == Kind::Collective {
        inbox::before_blocking(guard);
    }
    checked::compare(guard, comm, CallMode::Persistent, &mut operation)?;
    let hints = hints.snapshot()?;
    let counted = Counted::new(O::NAME)?;
    let mut operation = ManuallyDrop::new(operation);
    let mut mode = Persistent { guard, operation: O::NAME, hints, extra: Box::default(), duplicate: None };
    if let Some(identity) = &comm.identity {
        guard.is_about(O::NAME);
        mode.extra.bytes = tracking::bytes_at_start(&mut *operation);
        mode.extra.tracked = match O::KIND {
            Kind::Collective => Some(Tracked::rounds(O::NAME, identity)),
            _ => tracking::track_message(comm, &mut *operation),
        };
    }
    // SAFETY: the result keeps the output from now on.
    if let Err(error) = unsafe { operation.post(comm, &mut mode) } {
        // The requests go before the buffers that they point to.
        drop(mode);
        drop(ManuallyDrop::into_inner(operation));
        return Err(error);
    }
    let duplicate = mode.duplicate.take();
    mode.keep(duplicate);
    mode.keep(counted);
    // SAFETY: the requests are the operation's own, and none is active.
    let request = unsafe { RawRequest::new(comm, &mut *operation, MPI_REQUEST_NULL, Some(mode.extra)) };
    // SAFETY: the operation is never used or dropped again.
    let output = unsafe { output_of(&mut *operation) };
    Ok(Pending::new(Owned::new(request, FinalizeGuard::new()), output))
}
