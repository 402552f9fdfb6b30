//! The one way from a description to the library, and the shortcut past it.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::{hint, ptr};

use super::accelerated;
use super::description::{Description, Special, new_request};
use super::operation::{Operation, label_of};
use super::routes::{self, Conditions, Route, Steps};
use super::{signature, staged};
use crate::api::MPI_REQUEST_NULL;
use crate::comm::checked::{Mode, SignatureExchange};
use crate::comm::inbox::{self, Header, Pattern};
use crate::comm::{Communicator, Info};
use crate::data::Sealed;
use crate::diagnostics::{self, Call, Contents, Tracked};
use crate::error::{Error, Result};
use crate::library;
use crate::lifecycle::current::Site;
use crate::lifecycle::current::{self, Shortcut};
use crate::lifecycle::{self, CallGuard, Purpose};
use crate::request::call::Nonblocking;
use crate::request::limit::{self, Counted};
use crate::request::{Kind, Label, Outcome, OwnWork, RawRequest, Schedule, Tracking, Work};

impl Communicator {
    /// Runs one of the [`ops`](crate::ops) in blocking mode, and gives back its buffers when it is complete.
    ///
    /// Calls the operation's blocking procedure, such as `MPI_Allreduce`. Collective if the operation is.
    ///
    /// # Errors
    /// Those that the operation lists for its arguments, and the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline(always)]
    pub fn run<O: Operation>(&self, mut operation: O) -> Result<O::Output> {
        if const { matches!(O::KIND, Kind::RecvVec) } {
            return self.start_and_wait(operation);
        }
        self.execute(&mut operation)?;
        // SAFETY: the operation is never used or dropped again.
        Ok(unsafe { ptr::read(ManuallyDrop::new(operation).output(Sealed)) })
    }

    /// [`Self::run`], for a caller that does not need the buffers back.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn execute<O: Operation>(&self, operation: &mut O) -> Result<()> {
        // SAFETY: the operation stays borrowed until its calls have returned.
        let message = unsafe {
            match operation.describe(self) {
                Ok(description) => match shortcut(self, &description, Mode::Blocking) {
                    Some(guard) => {
                        let procedure = const { O::KIND.procedures(false).blocking };
                        let name = &label_of::<O>().name;
                        let subject = description.count_as_begun(self);
                        let recorded = Shortcut::enter(guard, name, false, diagnostics::caller(), subject);
                        match description.to_call(self).run(guard, procedure) {
                            Ok(message) => {
                                recorded.leave();
                                Ok(message)
                            }
                            Err(error) => return Err(Error::from_shortcut(recorded, name, error)),
                        }
                    }
                    // Only this copy is put into memory, so the shortcut keeps its arguments in registers.
                    None => run(self, label_of::<O>(), Ok(&{ description })),
                },
                Err(error) => run(self, label_of::<O>(), Err(error)),
            }
        }?;
        if let (Kind::Recv, Some(header), Some(size)) = (O::KIND, message, O::Output::ELEMENT_SIZE) {
            header.check_is_whole(O::NAME, size)?;
            operation.output(Sealed).record(message);
        }
        Ok(())
    }
}

/// The shortcut: a guard, if [`submit`] would do nothing but make the one C call with the arguments as they are.
#[inline(always)]
pub(super) fn shortcut(comm: &Communicator, description: &Description<'_>, mode: Mode) -> Option<&'static CallGuard> {
    let Description { kind, total, .. } = *description;
    // The null peer and the wildcard are negative. The inbox may have to take a nonblocking receive from any source.
    if !kind.is_collective() && mode != Mode::Blocking && description.peer < 0 {
        return None;
    }
    let guard = CallGuard::at_once(match kind {
        Kind::Recv => Purpose::Receive,
        Kind::Allreduce if mode == Mode::Blocking => Purpose::BlockingAllreduce,
        _ if kind.is_collective() => Purpose::Collective,
        _ => Purpose::Other,
    })?;
    if kind.is_collective() && comm.acceleration.is_some() {
        return None;
    }
    // Empty buffers need other addresses, so leaving them out saves a test of each.
    let has_count = kind != Kind::Barrier && !kind.has_displacements();
    if has_count && !(1..=i32::MAX as usize).contains(&total) {
        return None;
    }
    if matches!(kind, Kind::Send | Kind::Recv | Kind::Allreduce | Kind::Broadcast) {
        // SAFETY: each of these has a buffer with `total` elements.
        unsafe { hint::assert_unchecked(description.bytes() > 0) };
    }
    is_one_call(comm, description, Conditions::usual(mode)).then_some(guard)
}

/// Whether the route is one C call, and its request would need no work of ours.
#[inline(always)]
fn is_one_call(comm: &Communicator, description: &Description<'_>, conditions: Conditions) -> bool {
    let Conditions { mode, is_polling, .. } = conditions;
    let envelope = description.envelope();
    let needs_work = || match description.kind {
        _ if description.has_owner() => true,
        Kind::Mrecv => true,
        // The wildcard is negative.
        Kind::Recv if is_polling || envelope.peer < 0 => {
            // SAFETY: a description's envelope is checked, and this one has a route.
            inbox::must_take(unsafe { Pattern::new(comm.as_raw(), envelope) })
        }
        _ => false,
    };
    routes::choose(comm, description, conditions) == Route::Direct && (mode == Mode::Blocking || !needs_work())
}

/// The mode that the caller of [`submit`] wants, with what goes with it.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Blocking,
    /// `has_many` says whether its caller has so many requests that they must be counted.
    Nonblocking {
        has_many: bool,
    },
    Persistent {
        hints: &'a Info,
    },
}

pub(super) enum Submitted {
    /// With the message, if it is an `MPI_Recv` that has got one.
    Complete(Option<Header>),
    Request(RawRequest),
}

/// [`submit`] in blocking mode.
///
/// # Safety
/// As for [`submit`].
#[track_caller]
#[cold]
pub(crate) unsafe fn run(
    comm: &Communicator,
    label: &'static Label,
    described: Result<&Description<'_>>,
) -> Result<Option<Header>> {
    if let Ok(description) = described
        && let Some(guard) = staged::shortcut(description)
    {
        // SAFETY: the caller makes the same promise.
        return unsafe { staged::run(guard, comm, label, description, diagnostics::caller()) };
    }
    // SAFETY: the caller makes the same promise.
    match unsafe { submit(comm, label, described, Wanted::Blocking, diagnostics::caller()) }? {
        Submitted::Complete(message) => Ok(message),
        Submitted::Request(_) => unreachable!("a blocking call leaves no request"),
    }
}

/// Carries an operation out, starts it, or makes its plan. One that has failed its checks comes here too, since checked
/// mode tells the other ranks of that.
///
/// # Safety
/// The description is for `comm`, and the caller leaves its buffers alone until the operation is complete.
#[inline(never)]
pub(super) unsafe fn submit(
    comm: &Communicator,
    label: &'static Label,
    described: Result<&Description<'_>>,
    wanted: Wanted<'_>,
    site: Site,
) -> Result<Submitted> {
    let (mode, call_name) = match wanted {
        Wanted::Blocking => (Mode::Blocking, label.name),
        Wanted::Nonblocking { .. } => (Mode::Nonblocking, "start"),
        Wanted::Persistent { .. } => (Mode::Persistent, "persistent"),
    };
    let is_collective = label.kind.is_collective();

    // Take the turn.
    let turn = comm.take_turn_if(is_collective, call_name, site)?;
    let guard = turn.guard();
    if is_collective && mode != Mode::Nonblocking {
        inbox::before_blocking(guard);
    }
    if let Ok(description) = described {
        current::note_operation(&label.name, description.count_as_begun(comm));
    }

    // Compare the call with the other ranks'. A nonblocking one does not wait for the answer.
    let mut comparison = None;
    if is_collective && diagnostics::checks() {
        let exchange = SignatureExchange::start(guard, comm, signature::of(comm, label, &described, mode)?)?;
        match mode {
            Mode::Nonblocking => comparison = Some(exchange.unless_failed(guard)?),
            Mode::Blocking | Mode::Persistent => exchange.wait(guard)?,
        }
    }
    let mut description = described.map_err(Error::noted)?;
    let synchronous;
    if description.kind == Kind::Send && diagnostics::is_strict() {
        synchronous = Description { kind: Kind::Ssend, ..*description };
        description = &synchronous;
    }

    // Record it.
    let number = comparison.as_ref().map_or(0, |exchange| exchange.number);
    let tracking = guard.is_recorded().then(|| record(guard, comm, label, description, mode, number));

    // Choose the route, and make the calls.
    let submission = Submission { guard, comm, label, description, conditions: Conditions::now(mode) };
    // SAFETY: the caller vouches for the description and its buffers.
    unsafe {
        match wanted {
            Wanted::Blocking => submission.block(tracking).map(Submitted::Complete),
            Wanted::Nonblocking { has_many } => {
                submission.start(tracking, comparison, limit::process_has_many() || has_many).map(Submitted::Request)
            }
            Wanted::Persistent { hints } => submission.plan(tracking, hints).map(Submitted::Request),
        }
    }
}

/// Tells diagnostics of an operation, and gives what its request would need. `number` is a compared collective's.
fn record(
    call: &Call,
    comm: &Communicator,
    label: &Label,
    description: &Description<'_>,
    mode: Mode,
    number: u64,
) -> Tracking {
    let Label { name, kind, .. } = *label;
    if mode != Mode::Blocking {
        call.is_about(name);
    }
    let envelope = description.envelope();
    if !kind.is_collective() && envelope.has_null_peer() {
        return Tracking::default();
    }
    let element = description.element;
    let contents = || Contents { element: element.name(), element_size: element.size, bytes: description.bytes() };
    let tracked = comm.identity.as_ref().and_then(|identity| match mode {
        Mode::Nonblocking if kind.is_collective() => {
            Some(Tracked::collective(name, identity, number).outlasting_its_call())
        }
        Mode::Persistent if kind.is_collective() => Some(Tracked::rounds(name, identity)),
        _ if kind.is_collective() || !Tracked::follows_messages() => None,
        _ if kind.is_send() => Some(Tracked::send(name, identity, envelope.as_given(), contents())),
        // Any other receive is followed by its probe.
        _ if mode == Mode::Blocking || kind == Kind::Mrecv => None,
        _ => Some(Tracked::receive(name, identity, envelope.as_given(), contents())),
    });
    Tracking { tracked, bytes: if kind.is_receive() { 0 } else { description.bytes() } }
}

/// An operation that has its turn. Each method asks of its caller what [`submit`] does.
struct Submission<'a> {
    guard: &'a Call,
    comm: &'a Communicator,
    label: &'static Label,
    description: &'a Description<'a>,
    conditions: Conditions,
}

impl Submission<'_> {
    /// Takes the steps of the route, at once unless there is a schedule. It gives what a blocking `MPI_Recv` has got.
    unsafe fn take_steps(&self, schedule: Option<&mut Schedule>) -> Result<Option<Header>> {
        let Self { guard, comm, label, description, conditions } = *self;
        let mut steps = Steps { guard, comm, operation: label.name, conditions, schedule, message: None };
        // SAFETY: the caller vouches for the description.
        unsafe { steps.take(description) }?;
        Ok(steps.message)
    }

    unsafe fn block(&self, tracking: Option<Tracking>) -> Result<Option<Header>> {
        let Self { guard, comm, label, description, .. } = *self;
        if label.kind.is_send() && self.conditions.is_polling {
            let nonblocking = Self { conditions: Conditions::now(Mode::Nonblocking), ..*self };
            // SAFETY: the request is complete before this returns.
            let mut request = unsafe { nonblocking.start(tracking, None, false) }?;
            request.wait(guard);
            return request.result().map(|()| None);
        }
        let mut message = None;
        // SAFETY: the calls are complete before this returns.
        unsafe {
            match accelerated::wanted(comm, description.kind) {
                Some(acceleration) => {
                    accelerated::run(comm, acceleration, label, description, &|| self.take_steps(None).map(drop))?;
                }
                None => message = self.take_steps(None)?,
            }
        }
        if let Some(tracking) = tracking {
            let received = match description.special {
                Special::Matched { header, .. } => Some(header),
                _ => message,
            };
            diagnostics::add_bytes(received.map_or(tracking.bytes, |header| header.bytes));
        }
        Ok(message)
    }

    unsafe fn start(
        &self,
        tracking: Option<Tracking>,
        comparison: Option<SignatureExchange>,
        has_many: bool,
    ) -> Result<RawRequest> {
        let Self { guard, comm, label, description, conditions } = *self;
        // Checked mode follows only the library's requests.
        if comparison.is_none()
            // SAFETY: the caller leaves the buffers alone.
            && let Some(work) = unsafe { accelerated::nonblocking(comm, description) }?
        {
            // SAFETY: likewise.
            unsafe {
                let mut request = self.request_of_own_work(tracking, work);
                return request.start_round(guard).map(|()| request);
            }
        }
        let may_be_counted = has_many && library::has_a_request_limit();
        let is_plain = tracking.is_none() && comparison.is_none() && !may_be_counted;
        if is_plain && is_one_call(comm, description, conditions) {
            let procedure = description.kind.procedures(false).nonblocking;
            // SAFETY: the caller leaves the buffers alone.
            return unsafe { start_one_call(comm, label, description, procedure, inbox::next_order) };
        }
        // SAFETY: likewise.
        let mut request = match unsafe { self.schedule(tracking, has_many) } {
            Ok(request) => request,
            Err(error) => {
                if let Some(exchange) = comparison {
                    lifecycle::finish_in_background(guard, exchange);
                }
                return Err(error);
            }
        };
        if let Some(exchange) = comparison {
            let first = exchange.request;
            let check = Box::new(move || {
                exchange.abort_on_a_mismatch();
                Ok(())
            });
            // SAFETY: the exchange is under way, and the check keeps it.
            unsafe { request.work().schedule.put_first(first, check) };
        }
        // SAFETY: there has been no round, and the caller leaves the buffers alone.
        unsafe { request.start_round(guard) }?;
        if let Special::Matched { header, order, .. } = description.special {
            request.expect_message(header, order);
        }
        if let Some(tracked) = request.tracked() {
            // SAFETY: the request keeps what tracks it.
            unsafe { tracked.has_request(request.current) };
        }
        if may_be_counted && label.kind.is_send() {
            // A short send is complete at once and takes no room in the library, so programs may have any number.
            request.test(guard);
            request.result()?;
        }
        Ok(request)
    }

    unsafe fn plan(&self, tracking: Option<Tracking>, hints: &Info) -> Result<RawRequest> {
        let Self { comm, label, description, .. } = *self;
        let hints = hints.snapshot()?;
        // SAFETY: the caller vouches for the description.
        if let Some(work) = unsafe { accelerated::plan(comm, label, description) }? {
            // SAFETY: likewise.
            return Ok(unsafe { self.request_of_own_work(tracking, work) });
        }
        // SAFETY: the caller vouches for the description.
        let mut request = unsafe { self.schedule(tracking, true) }?;
        let Work { schedule, counted, .. } = request.work();
        // SAFETY: likewise.
        unsafe { schedule.make_persistent(self.guard, label.name, comm, &hints) }?;
        // A plan counts between its rounds too.
        schedule.kept.push(Box::new(counted.take()));
        Ok(request)
    }

    /// A request with the route's calls, of which none has been made.
    unsafe fn schedule(&self, tracking: Option<Tracking>, is_counted: bool) -> Result<RawRequest> {
        // SAFETY: the caller vouches for the description.
        let mut request = unsafe { self.request_with_work(tracking) };
        let work = request.work();
        if is_counted {
            work.counted = Counted::new(self.label.name)?;
        }
        // SAFETY: likewise.
        unsafe { self.take_steps(Some(&mut work.schedule)) }?;
        Ok(request)
    }

    /// A request that makes none of the library's calls.
    unsafe fn request_of_own_work(&self, tracking: Option<Tracking>, work: Box<dyn OwnWork>) -> RawRequest {
        // SAFETY: the caller vouches for the description.
        let mut request = unsafe { self.request_with_work(tracking) };
        request.work().own.set(work);
        request
    }

    /// A request that has nothing to do yet.
    unsafe fn request_with_work(&self, tracking: Option<Tracking>) -> RawRequest {
        let Self { comm, label, description, .. } = *self;
        // SAFETY: it has no request yet. Each round gives it an order.
        let mut request = unsafe { new_request(MPI_REQUEST_NULL, 0, comm, label, description) };
        let work = request.work();
        if let Some(owner) = description.owner() {
            work.schedule.kept.push(Box::new(owner));
        }
        work.matching.destination = description.unusual_destination();
        work.tracking = tracking.unwrap_or_default();
        request
    }
}

/// # Safety
/// As for [`submit`]. This thread may call MPI, the description [is one call](is_one_call), and the procedure is its own.
#[inline(always)]
pub(super) unsafe fn start_one_call(
    comm: &Communicator,
    label: &'static Label,
    description: &Description<'_>,
    procedure: Nonblocking,
    next_order: impl FnOnce() -> u64,
) -> Result<RawRequest> {
    let order = if label.kind.is_receive() { next_order() } else { 0 };
    let mut request = MaybeUninit::uninit();
    // SAFETY: the caller vouches for the call.
    unsafe {
        procedure(&description.to_call(comm), request.as_mut_ptr())
            .map_err(|error| Error::from_api(label.name, error))?;
        Ok(new_request(request.assume_init(), order, comm, label, description))
    }
}
