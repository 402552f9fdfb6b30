//! An operation in MPI's hands: its requests, and everything but the buffers that they need kept alive.

use std::ffi::c_int;
use std::mem::{self, MaybeUninit};
use std::thread;
use std::time::{Duration, Instant};

use super::discard::discard_own_message;
use super::extra::{Arrival, Extra, Kept};
use super::matched::{Receiving, Room};
use super::mode::Called;
use super::operation::{Kind, Operation};
use super::status::Status;
use super::tracking::was_cancelled;
use super::unmatched;
use crate::api::{self, MPI_REQUEST_NULL, MPI_Request, MPI_Status};
use crate::base::stderr::say;
use crate::comm::{Communicator, Target};
use crate::diagnostics::hangs::{State, Waiting};
use crate::diagnostics::{self, Call};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::CallGuard;

/// How long a rank that is failing waits for a request before it says so.
const TIME_BEFORE_WARNING: Duration = Duration::from_secs(10);

/// What is known about an operation at compile time.
#[derive(Debug)]
pub(super) struct Label {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
}

/// It is complete when `current` is null, unless it [awaits a match](Self::awaits_match). It must not be dropped before.
///
/// A request that has failed counts as complete. The methods that give a status give the one of the call that completed
/// the request. It means nothing if the request is not complete, or was so already.
pub struct RawRequest {
    /// The MPI request to wait for next.
    pub(super) current: MPI_Request,
    pub(super) label: &'static Label,
    pub(super) extra: Option<Box<Extra>>,
    pub(super) target: Target,
    /// A send's tag, and 0 for any other kind.
    tag: c_int,
}

// SAFETY: what it holds is handles and plain data, or buffers whose own type decides where they may go.
unsafe impl Send for RawRequest {}
// SAFETY: nothing is reached through a shared reference but `current`, `label` and the kind of arrival.
unsafe impl Sync for RawRequest {}

impl RawRequest {
    /// # Safety
    /// `first` is null or live, and it and the requests in `extra` are the operation's, on `comm`.
    #[inline(always)]
    pub(super) unsafe fn new<O: Operation>(
        comm: &Communicator,
        operation: &O,
        first: MPI_Request,
        extra: Option<Box<Extra>>,
    ) -> Self {
        let tag = match operation.envelope() {
            Some(envelope) if O::KIND == Kind::Send => envelope.tag,
            _ => 0,
        };
        let label = const { &Label { name: O::NAME, kind: O::KIND } };
        Self { current: first, label, extra, target: operation.target(comm), tag }
    }

    #[inline(always)]
    pub(super) fn is_complete(&self) -> bool {
        self.current == MPI_REQUEST_NULL && !self.awaits_match()
    }

    /// Whether it is a receive of unknown length that has no MPI request yet.
    #[inline(always)]
    pub(super) fn awaits_match(&self) -> bool {
        self.extra.as_ref().is_some_and(|extra| matches!(extra.arrival, Some(Arrival::Unmatched(_))))
    }

    /// Takes on the MPI request, if a poll has made one. Otherwise, with `gives_up`, the receive ends with no message.
    fn take_match(&mut self, gives_up: bool) {
        let Some(extra) = &mut self.extra else { return };
        let Some(Arrival::Unmatched(place)) = extra.arrival.take_if(|arrival| matches!(arrival, Arrival::Unmatched(_)))
        else {
            return;
        };
        match place.take(gives_up) {
            Some(Ok(Receiving { request, room })) => {
                self.current = request;
                extra.arrival = Some(Arrival::Matched { place: Some(place), room });
            }
            Some(Err(error)) => extra.error = Some(error),
            None if gives_up => {}
            None => extra.arrival = Some(Arrival::Unmatched(place)),
        }
    }

    /// The vector of a receive of unknown length, once that has succeeded.
    pub(super) fn take_arrived(&mut self) -> Option<Box<dyn Room>> {
        if !self.is_complete() || self.result().is_err() {
            return None;
        }
        let Arrival::Matched { room, .. } = self.extra.as_mut()?.arrival.take()? else { return None };
        Some(room)
    }

    /// Drops a request that is complete and has no `extra`, with less code than `drop` takes.
    #[inline(always)]
    pub(super) fn drop_plain(self) {
        let Self { extra, target, .. } = self;
        mem::forget(extra);
        target.release();
    }

    /// Keeps the operation's output until the request is dropped.
    ///
    /// # Safety
    /// The output is initialised, and what it borrows outlives the request.
    pub(super) unsafe fn keep_output<T>(&mut self, output: MaybeUninit<T>) {
        struct Output<T>(MaybeUninit<T>);
        impl<T> Drop for Output<T> {
            fn drop(&mut self) {
                // SAFETY: the request is complete when it is dropped.
                unsafe { self.0.assume_init_drop() }
            }
        }
        if mem::needs_drop::<T>() {
            let output: Box<dyn Kept + '_> = Box::new(Output(output));
            // SAFETY: what the output borrows outlives the request, and so the box.
            let output = unsafe { mem::transmute::<Box<dyn Kept + '_>, Box<dyn Kept>>(output) };
            self.extra.get_or_insert_default().kept.push(output);
        }
    }

    /// How it ended, or has gone so far.
    pub(super) fn result(&self) -> Result<()> {
        match self.extra.as_ref().and_then(|extra| extra.error.as_ref()) {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Takes note of a call that has completed `current`, and moves on to the next MPI request.
    ///
    /// # Safety
    /// There was such a call, which left that `handle` of `current`, and filled the `status` if it succeeded.
    pub(super) unsafe fn note_completion(
        &mut self,
        guard: &CallGuard,
        handle: MPI_Request,
        called: Called,
        status: &MPI_Status,
    ) {
        self.current = MPI_REQUEST_NULL;
        if let Err(error) = called {
            self.extra.get_or_insert_default().error.get_or_insert(Error::from_api(self.label.name, error));
        }
        if let Some(extra) = &mut self.extra {
            // SAFETY: the call has succeeded, and so filled the status.
            if extra.expects_no_data && called.is_ok() && unsafe { Status::from_raw::<u8>(guard, status) }.count > 0 {
                let problem = "the buffer is empty, but the message is not";
                extra.error = Some(Error::invalid(MpiErrorClass::Truncate, self.label.name, problem));
            }
            // SAFETY: the caller vouches for the handle.
            unsafe { extra.note_completion(handle) };
            self.current = extra.next_request();
        }
        if diagnostics::is_on() && self.current == MPI_REQUEST_NULL {
            // SAFETY: that was the last part, and the caller vouches for the status.
            unsafe { self.end_tracking(guard, called, status) };
        }
    }

    pub(super) fn wait(&mut self, guard: &CallGuard) -> MPI_Status {
        if diagnostics::checks() {
            return self.poll_until_complete(guard);
        }
        let mut status = MPI_Status::default();
        while !self.is_complete() {
            if self.awaits_match() || unmatched::need_polling() {
                status = self.test(guard);
                if !self.is_complete() {
                    thread::yield_now();
                }
                continue;
            }
            let mut handle = self.current;
            // SAFETY: a live request, which the call completes even if it fails.
            unsafe {
                let called = api::MPI_Wait(&mut handle, &mut status);
                self.note_completion(guard, handle, called, &status);
            }
        }
        status
    }

    /// Like [`Self::wait`], as far as it can go without waiting.
    pub(super) fn test(&mut self, guard: &CallGuard) -> MPI_Status {
        unmatched::poll(guard);
        self.test_without_polling(guard)
    }

    /// [`Self::test`], for a caller that has just polled.
    pub(super) fn test_without_polling(&mut self, guard: &CallGuard) -> MPI_Status {
        self.take_match(false);
        let mut status = MPI_Status::default();
        while self.current != MPI_REQUEST_NULL {
            let mut handle = self.current;
            let mut complete = 0;
            // SAFETY: a live request.
            let called = unsafe { api::MPI_Test(&mut handle, &mut complete, &mut status) };
            if called.is_ok() && complete == 0 {
                break;
            }
            // SAFETY: the call has completed the request.
            unsafe { self.note_completion(guard, handle, called, &status) };
        }
        status
    }

    /// Cancels the request if it is a receive. It must still be waited for.
    pub(super) fn cancel(&mut self, _: &CallGuard) {
        self.take_match(true);
        if let Some(extra) = &mut self.extra {
            extra.leave_queue();
        }
        if self.label.kind == Kind::Receive && !self.is_complete() {
            self.mark(State::Cancelled);
            let mut handle = self.current;
            // SAFETY: a live receive.
            let _ = unsafe { api::MPI_Cancel(&mut handle) };
        }
    }

    /// A receive that was cancelled in time gets the status of no message.
    pub(super) fn cancel_and_wait(&mut self, guard: &CallGuard) -> MPI_Status {
        self.cancel(guard);
        if self.is_complete() {
            let mut status = MPI_Status::default();
            status.MPI_SOURCE = api::MPI_PROC_NULL;
            return status;
        }
        let mut status = self.wait(guard);
        if was_cancelled(guard, &status) {
            status.MPI_SOURCE = api::MPI_PROC_NULL;
        }
        status
    }

    /// If the request is a send to this rank itself, throws its message away. Earlier ones with its tag go first.
    ///
    /// It is for a rank that will post no more receives.
    pub(super) fn discard_if_sent_to_self(&self, guard: &CallGuard) {
        if self.label.kind == Kind::Send && !self.is_complete() {
            // SAFETY: the target keeps its communicator alive.
            let _ = unsafe { discard_own_message(guard, self.target.communicator(), self.tag) };
        }
    }

    /// Whether it is under way on a communicator of this rank alone.
    pub(super) fn waits_for_no_other_rank(&self, _: &CallGuard) -> bool {
        let comm = self.target.communicator();
        let mut size = 0;
        let mut is_inter = 0;
        // SAFETY: a communicator is live while a request on it is under way.
        let is_known = !self.is_complete()
            && unsafe { api::MPI_Comm_size(comm, &mut size).and(api::MPI_Comm_test_inter(comm, &mut is_inter)) }
                .is_ok();
        is_known && size == 1 && is_inter == 0
    }

    /// Waits, on a rank that is on its way out with a panic or an error, and so will post no more receives.
    pub(super) fn wait_while_failing(&mut self, guard: &CallGuard) {
        let start = Instant::now();
        let mut has_warned = false;
        // On one rank, the loop itself ends the wait.
        let serial = self.serial().filter(|_| !self.waits_for_no_other_rank(guard));
        let waiting = diagnostics::checks().then(|| Waiting::for_any([serial]));
        loop {
            self.test(guard);
            if self.is_complete() {
                return;
            }
            if self.waits_for_no_other_rank(guard) {
                self.discard_if_sent_to_self(guard);
            }
            if !has_warned && start.elapsed() > TIME_BEFORE_WARNING {
                has_warned = true;
                let name = self.label.name;
                say(format_args!("warning: after an error, a scope still waits for a {name} that no rank has matched"));
            }
            match &waiting {
                Some(waiting) => waiting.pause(guard),
                None => thread::yield_now(),
            }
        }
    }

    /// Starts a persistent operation's next round.
    ///
    /// # Safety
    /// The last round is complete, and the buffers are left alone until this one is.
    pub(super) unsafe fn restart(&mut self, guard: &Call) -> Result<()> {
        let extra = self.extra.get_or_insert_default();
        if let Some(wanted) = extra.wanted {
            unmatched::check_no_overlap(self.label.name, wanted)?;
        }
        if guard.is_recorded() {
            guard.is_about(self.label.name);
            diagnostics::add_bytes(extra.bytes);
            if let Some(tracked) = &mut extra.tracked {
                tracked.begin(guard);
            }
        }
        // SAFETY: the last round is complete.
        unsafe { extra.start_round(guard, self.label.name) };
        self.current = extra.next_request();
        if let Some(tracked) = extra.tracked.as_ref().filter(|_| guard.is_recorded()) {
            // SAFETY: this request keeps the two together.
            unsafe { tracked.has_request(self.current) };
        }
        if extra.error.is_some() {
            // Some parts may have started. Waiting for those that have not returns at once.
            self.wait(guard);
        }
        if guard.is_recorded() && self.is_complete() {
            self.end_tracking_of_empty(guard);
        }
        self.result()
    }
}
