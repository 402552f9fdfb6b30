//! The nonblocking mode.

use std::any::Any;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ptr;

use super::stop::{FastPathStop, Stop, out_of_line};
use super::{Called, Calls, Mode, checked};
use crate::api::{self, MPI_Comm, MPI_Info, MPI_REQUEST_NULL, MPI_Request, MPI_STATUS_IGNORE};
use crate::comm::Communicator;
use crate::comm::checked::CallMode;
use crate::comm::inbox::{self, Header, Pattern};
use crate::data::Sealed;
use crate::diagnostics::{self, Call, Envelope, Site, Tracked};
use crate::error::{Error, Result};
use crate::lifecycle::{self, CallGuard, FinalizeGuard, OwnedHandle};
use crate::request::extra::{Extra, Part};
use crate::request::limit::{self, Counted};
use crate::request::operation::{Kind, Operation, fast_path_for};
use crate::request::pending::{Home, Pending};
use crate::request::raw::RawRequest;
use crate::request::receive::Arrival;
use crate::request::tracking;

struct Nonblocking<'g, S> {
    guard: &'g CallGuard,
    operation: &'static str,
    first: Option<MPI_Request>,
    extra: Option<Box<Extra>>,
    /// A receive has one if it is to wait in the inbox, and so makes no call yet.
    for_the_inbox: Option<Pattern>,
    stop: PhantomData<S>,
}

impl<'g, S> Nonblocking<'g, S> {
    #[inline(always)]
    fn new(guard: &'g CallGuard, operation: &'static str) -> Self {
        Self { guard, operation, first: None, extra: None, for_the_inbox: None, stop: PhantomData }
    }

    fn track(&mut self, tracked: Option<Tracked>) {
        if tracked.is_some() {
            self.extra.get_or_insert_default().tracked = tracked;
        }
    }

    fn add_later(&mut self, request: MPI_Request) {
        // SAFETY: the request is new. It is complete, and so null, by the time that the extra is dropped.
        let handle = unsafe { OwnedHandle::new(request) };
        self.extra.get_or_insert_default().parts.push(Part { handle, start_anew: None });
    }

    /// For when a call has failed, so that MPI uses nothing of the operation afterwards.
    fn wait_for_earlier_calls(&mut self) {
        if let Some(request) = &mut self.first {
            // SAFETY: a live request.
            let _ = unsafe { api::MPI_Wait(request, MPI_STATUS_IGNORE) };
        }
        for part in self.extra.iter_mut().flat_map(|extra| &mut extra.parts) {
            // SAFETY: a live request, which the call leaves null.
            let _ = unsafe { api::MPI_Wait(part.handle.raw_mut(), MPI_STATUS_IGNORE) };
        }
    }
}

impl Nonblocking<'_, Error> {
    /// In checked mode, this also begins to compare a collective with the other ranks' calls.
    #[cold]
    fn begin_diagnostics<O: Operation>(&mut self, call: &Call, comm: &Communicator, operation: &mut O) -> Result<()> {
        call.is_about(O::NAME);
        diagnostics::add_bytes(tracking::bytes_at_start(operation));
        if O::KIND != Kind::Collective {
            self.track(tracking::track_message(comm, operation));
            return Ok(());
        }
        let mut number = 0;
        if let Some(exchange) = checked::start_comparing(call, comm, CallMode::Nonblocking, operation)? {
            let exchange = exchange.unless_failed(call)?;
            number = exchange.number;
            self.first = Some(exchange.request);
            self.extra.get_or_insert_default().signatures = Some(Box::new(exchange));
        }
        if let Some(identity) = &comm.identity {
            let mut tracked = Tracked::collective(O::NAME, identity, number).outlasting_its_call();
            tracked.begin(call);
            self.track(Some(tracked));
        }
        Ok(())
    }
}

impl<S: Stop> Mode for Nonblocking<'_, S> {
    type Stop = S;
    const IS_BLOCKING: bool = false;

    #[inline(always)]
    fn guard(&self) -> &CallGuard {
        self.guard
    }

    #[inline(always)]
    fn post(
        &mut self,
        comm: &Communicator,
        calls: Calls<
            impl FnOnce(&CallGuard, MPI_Comm) -> Called,
            impl Fn(MPI_Comm, *mut MPI_Request) -> Called + 'static,
            impl FnOnce(MPI_Comm, MPI_Info, *mut MPI_Request) -> Called,
        >,
    ) -> Result<(), S> {
        debug_assert!(!S::FAST_PATH || self.first.is_none(), "an operation of several calls must leave the fast path");
        if !S::FAST_PATH
            && let Some(tracked) = self.extra.as_mut().and_then(|extra| extra.tracked.as_mut())
        {
            tracked.begin(self.guard);
        }
        let mut request = MaybeUninit::uninit();
        if let Err(error) = (calls.nonblocking)(comm.as_raw(), request.as_mut_ptr()) {
            let stop = S::from_api(self.operation, error);
            if !S::FAST_PATH {
                self.wait_for_earlier_calls();
            }
            return Err(stop);
        }
        // SAFETY: a call that succeeds has made a request.
        let request = unsafe { request.assume_init() };
        if S::FAST_PATH || self.first.is_none() {
            self.first = Some(request);
        } else {
            self.add_later(request);
        }
        Ok(())
    }

    #[inline(always)]
    fn keep(&mut self, thing: impl Any) {
        self.extra.get_or_insert_default().kept.push(Box::new(thing));
    }

    fn expect_no_data(&mut self) {
        self.extra.get_or_insert_default().expects_no_data = true;
    }

    fn leaves_to_inbox(&mut self, comm: &Communicator, envelope: Envelope, kind: Kind) -> bool {
        // SAFETY: the envelope is checked, and the request keeps the communicator.
        let pattern = unsafe { Pattern::new(&comm.target(), envelope) };
        self.for_the_inbox = (kind == Kind::ReceiveVec || inbox::must_take(pattern)).then_some(pattern);
        self.for_the_inbox.is_some()
    }

    fn expect_message(&mut self, header: Header, order: u64) {
        self.extra.get_or_insert_default().arrival = Some(Arrival::Matched { header, order, vector: None });
    }

    fn before(&mut self, step: impl Fn() + 'static) {
        step();
    }

    fn after(&mut self, step: impl Fn() + 'static) {
        self.extra.get_or_insert_default().after.push(Box::new(step));
    }

    fn verify(&mut self, check: impl FnOnce() -> Result<()> + 'static) {
        self.extra.get_or_insert_default().check = Some(Box::new(check));
    }
}

/// An operation's calls, once they have been made.
struct Started<K> {
    request: RawRequest,
    keeps_running: K,
}

/// What keeps MPI from being finalised under a request. It is made while the call's guard is still held.
pub(crate) trait KeepsRunning {
    fn new() -> Self;
}

impl KeepsRunning for FinalizeGuard {
    fn new() -> Self {
        FinalizeGuard::new()
    }
}

/// A request in a scope needs nothing, because the scope has one guard for all.
impl KeepsRunning for () {
    fn new() {}
}

/// Starts an operation, and has `home` take charge of its request. `has_many` says whether the home already has
/// [many](limit::MANY).
///
/// # Safety
/// The output is not touched, and what it borrows stays borrowed, until the request is complete.
#[track_caller]
#[inline(always)]
pub(crate) unsafe fn start<O: Operation, K: KeepsRunning, H: Home>(
    comm: &Communicator,
    operation: O,
    has_many: bool,
    home: impl FnOnce(RawRequest, K) -> H,
) -> Result<Pending<O::Output, H>> {
    let mut operation = ManuallyDrop::new(operation);
    // SAFETY: the caller leaves the buffers alone, and posting drops no part of an operation.
    let started = unsafe {
        let attempt = if has_many { Err(FastPathStop::TryAgain) } else { start_on_fast_path(comm, &mut *operation) };
        match attempt {
            Ok(started) => Ok(started),
            Err(FastPathStop::Failed(error)) => Err(error),
            Err(FastPathStop::TryAgain) => {
                let site = diagnostics::caller();
                out_of_line(&mut *operation, |moved| start_slowly(comm, moved, has_many, site))
            }
        }
    };
    match started {
        Ok(Started { request, keeps_running }) => {
            let home = home(request, keeps_running);
            // SAFETY: the operation is never used or dropped again.
            Ok(Pending::new(home, unsafe { output_of(&mut *operation) }))
        }
        Err(error) => {
            drop(ManuallyDrop::into_inner(operation));
            Err(*error)
        }
    }
}

/// # Safety
/// As for [`start`].
#[inline(always)]
unsafe fn start_on_fast_path<O: Operation, K: KeepsRunning>(
    comm: &Communicator,
    operation: &mut O,
) -> Result<Started<K>, FastPathStop> {
    let Some(fast_path) = fast_path_for::<O>(comm) else { return Err(FastPathStop::TryAgain) };
    let mut mode = Nonblocking::<FastPathStop>::new(fast_path, O::NAME);
    // SAFETY: the caller leaves the buffers alone.
    unsafe { operation.post(comm, &mut mode) }?;
    // SAFETY: the request is the operation's own, and new.
    let request = unsafe { RawRequest::new(comm, operation, mode.first.unwrap_or(MPI_REQUEST_NULL), mode.extra) };
    Ok(Started { request, keeps_running: K::new() })
}

/// # Safety
/// As for [`start`].
#[cold]
#[inline(never)]
unsafe fn start_slowly<O: Operation, K: KeepsRunning>(
    comm: &Communicator,
    operation: &mut O,
    has_many: bool,
    site: Site,
) -> Result<Started<K>, Box<Error>> {
    let turn = comm.take_turn_if(O::KIND == Kind::Collective, "start", site).map_err(Error::from)?;
    let guard = turn.guard();
    let mut counted = None;
    if has_many || lifecycle::unfinished_tasks() >= limit::MANY {
        counted = Counted::new(O::NAME)?;
    }
    let mut mode = Nonblocking::<Error>::new(guard, O::NAME);
    if guard.is_recorded() {
        mode.begin_diagnostics(guard, comm, operation)?;
    }
    // SAFETY: the caller leaves the buffers alone.
    if let Err(error) = unsafe { operation.post(comm, &mut mode) } {
        if let Some(extra) = &mut mode.extra {
            // The exchange of signatures may still be under way.
            mem::forget(extra.signatures.take());
        }
        return Err(Box::new(error));
    }
    let mut first = mode.first.unwrap_or(MPI_REQUEST_NULL);
    if counted.is_some() && O::KIND == Kind::Send {
        // A short send is complete at once and takes no room in the library, so programs may have any number.
        // SAFETY: a live or null request, which is the send's only one. It is complete if the call fails.
        unsafe { api::MPI_Test(&mut first, &mut 0, MPI_STATUS_IGNORE) }
            .map_err(|error| Error::from_api(O::NAME, error))?;
    }
    if first == MPI_REQUEST_NULL
        && mode.for_the_inbox.is_none()
        && let Some(extra) = &mut mode.extra
    {
        first = extra.next_request();
        if first == MPI_REQUEST_NULL {
            extra.tracked = None;
        }
    }
    if let Some(tracked) = mode.extra.as_mut().and_then(|extra| extra.tracked.as_mut()) {
        tracked.begin(guard);
        // SAFETY: the caller keeps the request together with what tracks it.
        unsafe { tracked.has_request(first) };
    }
    if counted.is_some() && first != MPI_REQUEST_NULL {
        mode.extra.get_or_insert_default().counted = counted;
    }
    // SAFETY: the requests are the operation's own, and new.
    let mut request = unsafe { RawRequest::new(comm, operation, first, mode.extra) };
    if let Some(pattern) = mode.for_the_inbox {
        request.enter_inbox(guard, pattern);
    }
    Ok(Started { request, keeps_running: K::new() })
}

/// Carries out a send by its nonblocking call, so that the wait can poll and diagnostics can follow it.
pub(super) fn start_and_wait<O: Operation>(guard: &CallGuard, comm: &Communicator, operation: &mut O) -> Result<()> {
    let mut mode = Nonblocking::<Error>::new(guard, O::NAME);
    mode.track(tracking::track_message(comm, operation));
    // SAFETY: the operation stays borrowed until its request, which is new, is complete.
    let mut request = unsafe {
        operation.post(comm, &mut mode)?;
        RawRequest::new(comm, operation, mode.first.unwrap_or(MPI_REQUEST_NULL), mode.extra)
    };
    request.wait(guard);
    request.result()
}

/// Moves the output out as mere bytes: moving a `Box` or a `&mut` would claim that nothing else points there.
///
/// # Safety
/// The operation is never used or dropped again.
#[inline(always)]
pub(super) unsafe fn output_of<O: Operation>(operation: &mut O) -> MaybeUninit<O::Output> {
    // SAFETY: the copy is the only one that is used from now on.
    unsafe { ptr::from_mut(operation.output(Sealed)).cast::<MaybeUninit<O::Output>>().read() }
}
