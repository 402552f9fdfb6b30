//! An operation in MPI's hands: its requests, and everything but the buffers that they need kept alive.

use std::mem::{self, MaybeUninit};
use std::thread;
use std::time::{Duration, Instant};

use super::extra::{Extra, Kept};
use super::mode::Called;
use super::operation::{Kind, Operation};
use super::outcome::Outcome;
use super::receive::Cancelled;
use super::status::Status;
use crate::api::{self, MPI_REQUEST_NULL, MPI_Request, MPI_Status};
use crate::base::ids::next_serial;
use crate::base::stderr::say;
use crate::comm::inbox::{self, Destination, Header};
use crate::comm::{Communicator, Target};
use crate::diagnostics::hangs::Waiting;
use crate::diagnostics::{self, Call, Envelope};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::CallGuard;

/// How long a rank that is failing waits for a request before it says so.
const TIME_BEFORE_WARNING: Duration = Duration::from_secs(10);

/// What is known about an operation at compile time.
#[derive(Debug)]
pub(super) struct Label {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    /// For a receive, the size of its elements.
    pub(super) element_size: Option<usize>,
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
    /// It means nothing for a collective.
    pub(super) envelope: Envelope,
    pub(super) destination: Destination,
    /// For a receive, a number that tells when it was started. See [`inbox`].
    pub(super) order: u64,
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
        operation: &mut O,
        first: MPI_Request,
        extra: Option<Box<Extra>>,
    ) -> Self {
        let is_receive = O::Output::ELEMENT_SIZE.is_some();
        Self {
            current: first,
            label: const { &Label { name: O::NAME, kind: O::KIND, element_size: O::Output::ELEMENT_SIZE } },
            extra,
            target: operation.target(comm),
            envelope: operation.envelope().unwrap_or(Envelope { peer: 0, tag: 0 }),
            destination: operation.destination(),
            order: if is_receive { next_serial() } else { 0 },
        }
    }

    #[inline(always)]
    pub(super) fn is_complete(&self) -> bool {
        self.current == MPI_REQUEST_NULL && !self.awaits_match()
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
        status: &mut MPI_Status,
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
        if self.current != MPI_REQUEST_NULL {
            return;
        }
        let mut arrived = None;
        // SAFETY: that was the last part, and the caller vouches for the status.
        if self.label.element_size.is_some() && unsafe { self.settle(guard, status) } {
            // SAFETY: likewise.
            arrived = unsafe { Header::of_completed(guard, status) };
        }
        if diagnostics::is_on() && self.is_complete() {
            self.end_tracking(guard, arrived);
        }
        if let (Some(header), Some(size)) = (arrived, self.label.element_size)
            && let Err(error) = header.check_is_whole(self.label.name, size)
        {
            self.extra.get_or_insert_default().error.get_or_insert(error);
        }
    }

    pub(super) fn wait(&mut self, guard: &CallGuard) -> MPI_Status {
        if diagnostics::checks() {
            return self.poll_until_complete(guard);
        }
        let mut status = no_message();
        while !self.is_complete() {
            if self.awaits_match() || inbox::is_in_use() {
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
                self.note_completion(guard, handle, called, &mut status);
            }
        }
        status
    }

    /// Like [`Self::wait`], as far as it can go without waiting.
    pub(super) fn test(&mut self, guard: &CallGuard) -> MPI_Status {
        self.poll_inbox(guard);
        self.test_without_polling(guard)
    }

    /// [`Self::test`], for a caller that has just polled.
    pub(super) fn test_without_polling(&mut self, guard: &CallGuard) -> MPI_Status {
        self.follow_inbox(guard);
        let mut status = no_message();
        while self.current != MPI_REQUEST_NULL {
            let mut handle = self.current;
            let mut complete = 0;
            // SAFETY: a live request.
            let called = unsafe { api::MPI_Test(&mut handle, &mut complete, &mut status) };
            if called.is_ok() && complete == 0 {
                break;
            }
            // SAFETY: the call has completed the request.
            unsafe { self.note_completion(guard, handle, called, &mut status) };
        }
        status
    }

    /// A receive that was cancelled in time gets the status of no message.
    pub(super) fn cancel_and_wait(&mut self, guard: &CallGuard) -> MPI_Status {
        self.cancel(guard, Cancelled::ByUser);
        let mut status = self.wait(guard);
        // SAFETY: the wait has filled the status.
        if unsafe { Header::of_completed(guard, &status) }.is_none() {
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
            let _ = unsafe { inbox::discard_own_message(guard, self.target.communicator(), self.envelope.tag) };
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

    /// Gives up a receive, on a rank that is on its way out with a panic or an error.
    pub(super) fn give_up_while_failing(&mut self, guard: &CallGuard) {
        if thread::panicking() && self.waits_for_no_other_rank(guard) {
            // A later receive must not get a message that the code which has panicked sent to itself.
            self.cancel(guard, Cancelled::ByUser);
        } else {
            self.give_up(guard);
        }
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
        let for_the_inbox = self.pattern().filter(|pattern| inbox::must_take(*pattern));
        if self.label.element_size.is_some() {
            self.order = next_serial();
        }
        let extra = self.extra.get_or_insert_default();
        if guard.is_recorded() {
            guard.is_about(self.label.name);
            diagnostics::add_bytes(extra.bytes);
            if let Some(tracked) = &mut extra.tracked {
                tracked.begin(guard);
            }
        }
        if let Some(pattern) = for_the_inbox {
            extra.skip_round();
            self.enter_inbox(guard, pattern);
            return Ok(());
        }
        // SAFETY: the last round is complete.
        unsafe { extra.start_round(guard, self.label.name) };
        self.current = extra.next_request();
        if extra.error.is_some() {
            // Some parts may have started. Waiting for those that have not returns at once.
            self.wait(guard);
        }
        if guard.is_recorded() && self.is_complete() {
            self.end_tracking(guard, None);
        }
        self.result()
    }
}

/// The status of a request that the library has not completed.
pub(super) fn no_message() -> MPI_Status {
    let mut status = MPI_Status::default();
    status.MPI_SOURCE = api::MPI_PROC_NULL;
    status
}
