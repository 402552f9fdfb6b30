//! An operation in MPI's hands: the request that the library has, and any work of our own that goes with it.

use std::mem::{self, MaybeUninit};

use super::call::Called;
use super::kind::{Kind, Label};
use super::limit::Counted;
use super::own::Own;
use super::receive::{Cancelled, Matching};
use super::schedule::{Kept, Schedule};
use super::tracking::Tracking;
use crate::api::{self, MPI_REQUEST_NULL, MPI_Request, MPI_Status};
use crate::comm::inbox::{self, Header};
use crate::comm::{RawEnvelope, Target};
use crate::data::Span;
use crate::diagnostics::{self, Call, hangs};
use crate::error::{Error, Result};
use crate::lifecycle::{CallGuard, current};

/// It is complete when `current` is null, unless it [is polled](Self::is_polled). It must not be dropped before.
///
/// A request that has failed counts as complete. A method that makes progress gives a receive's message if that very
/// call has completed the receive.
pub struct RawRequest {
    /// The MPI request to wait for next.
    pub(crate) current: MPI_Request,
    pub(super) label: &'static Label,
    /// One plain call does without it, and allocates nothing.
    pub(super) work: Option<Box<Work>>,
    pub(super) target: Target,
    /// For a collective it is only the [`Subject`](crate::lifecycle::Subject) that names the communicator.
    pub(super) envelope: RawEnvelope,
    /// A receive's buffer. For any other operation it is no memory, and only [has a length](Self::set_bytes).
    pub(super) buffer: Span<u8>,
    /// For a receive, a number that tells when it was started. See [`inbox`].
    pub(super) order: u64,
}

/// What this crate does for a request, beyond waiting for the library.
#[derive(Default)]
pub(crate) struct Work {
    pub(crate) schedule: Schedule,
    pub(crate) own: Own,
    pub(crate) matching: Matching,
    pub(crate) tracking: Tracking,
    /// A nonblocking operation has one until it is complete, if the requests are being counted.
    pub(crate) counted: Option<Counted>,
    /// The first error of this round.
    pub(super) error: Option<Error>,
}

// SAFETY: what it holds is handles and plain data, or buffers whose own type decides where they may go.
unsafe impl Send for RawRequest {}
// SAFETY: nothing is reached through a shared reference but `current`, `label` and the kind of arrival.
unsafe impl Sync for RawRequest {}

impl Work {
    /// The next request to wait for. If there is none, it finishes the round and gives the null request.
    fn next_request(&mut self) -> MPI_Request {
        if let Some(request) = self.schedule.next_request() {
            return request;
        }
        self.counted = None;
        if self.error.is_none() {
            self.schedule.after.iter().for_each(|step| step());
        }
        MPI_REQUEST_NULL
    }
}

impl RawRequest {
    /// # Safety
    /// `current` is null or is the operation's live request, and the envelope is checked for the target.
    #[inline(always)]
    pub(crate) unsafe fn new(
        current: MPI_Request,
        order: u64,
        label: &'static Label,
        target: Target,
        envelope: RawEnvelope,
        buffer: Span<u8>,
    ) -> Self {
        Self { current, label, work: None, target, envelope, buffer, order }
    }

    /// Tells about how much data the operation moves, which a receive knows already.
    #[inline(always)]
    pub(crate) fn set_bytes(&mut self, bytes: usize) {
        if !self.label.kind.is_receive() {
            self.buffer.len = bytes;
        }
    }

    pub(crate) fn work(&mut self) -> &mut Work {
        self.work.get_or_insert_default()
    }

    #[inline]
    pub(super) fn is_complete(&self) -> bool {
        self.current == MPI_REQUEST_NULL && !self.is_polled()
    }

    /// Whether it is under way, but not in the library's hands.
    #[inline]
    pub(super) fn is_polled(&self) -> bool {
        self.awaits_match() || self.runs_own_work()
    }

    /// How it ended, or has gone so far.
    pub(crate) fn result(&self) -> Result<()> {
        match self.work.as_ref().and_then(|work| work.error.as_ref()) {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Makes `error` the round's, unless it has one.
    #[cold]
    pub(super) fn fail(&mut self, error: Error) {
        self.work().error.get_or_insert(error);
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
            self.work().schedule.kept.push(output);
        }
    }

    /// Starts a round of the schedule. After a failure, MPI is using nothing of the operation.
    ///
    /// # Safety
    /// The last round is complete, and the buffers are left alone until this one is.
    pub(crate) unsafe fn start_round(&mut self, guard: &Call) -> Result<()> {
        let Label { name, kind, .. } = *self.label;
        let is_for_the_inbox =
            |pattern: &_| kind == Kind::RecvVec || (kind == Kind::Recv && inbox::must_take(*pattern));
        let for_the_inbox = self.pattern().filter(is_for_the_inbox);
        if kind.is_receive() {
            self.order = inbox::next_order();
        }
        let work = self.work();
        work.error = None;
        work.matching.arrival = None;
        if guard.is_recorded() {
            work.tracking.begin(guard);
        }
        if work.own.start(guard) {
            return Ok(());
        }
        if let Some(pattern) = for_the_inbox {
            work.schedule.skip_round();
            self.enter_inbox(guard, pattern);
            return Ok(());
        }
        // SAFETY: the caller makes the same promise.
        work.error = unsafe { work.schedule.start_round(guard, name) }.err();
        let has_failed = work.error.is_some();
        self.current = work.next_request();
        if has_failed {
            // Some parts may have started. Waiting for those that have not returns at once.
            self.wait(guard);
        }
        if guard.is_recorded() && self.is_complete() {
            self.end_tracking(guard, None);
        }
        self.result()
    }

    /// Waits until the request is complete. It polls while another rank may need this one to, and otherwise blocks in
    /// the library.
    pub(crate) fn wait(&mut self, guard: &CallGuard) -> Option<Header> {
        self.note_as_awaited();
        self.advance_own_work(guard, true);
        let mut message = None;
        while !self.is_complete() {
            if self.awaits_match() || must_poll() {
                let polled = poll_until(guard, [self.serial()], || {
                    let message = self.test(guard);
                    self.is_complete().then_some(message)
                });
                if let Some(message) = polled {
                    return message;
                }
                // A request that is in the library is left for that to fail.
                if self.awaits_match() {
                    self.cancel(guard, Cancelled::ByUser);
                    self.fail(Error::waits_for_ever(self.label.name));
                    continue;
                }
            }
            let mut handle = self.current;
            let mut status = no_message();
            // SAFETY: a live request, which the call completes even if it fails.
            message = unsafe {
                let called = api::MPI_Wait(&mut handle, &mut status);
                self.note_completion(guard, handle, called, &status)
            };
        }
        message
    }

    /// Has the record of calls say that this thread waits for this request.
    #[inline]
    pub(super) fn note_as_awaited(&self) {
        current::note_operation(&self.label.name, self.envelope.as_subject());
    }

    /// Waits for a request that has no work of ours, and leaves it fit only to be [ended](Self::end_plain).
    ///
    /// # Safety
    /// The status can be written, or is to be ignored.
    #[inline(always)]
    pub(super) unsafe fn wait_for_plain_call(&mut self, _: &CallGuard, status: *mut MPI_Status) -> Called {
        // SAFETY: a live or null request, which the call completes even if it fails.
        unsafe { api::MPI_Wait(&mut { self.current }, status) }
    }

    /// Drops a request that is complete and has no work of ours, with less code than `drop` takes.
    #[inline(always)]
    pub(super) fn end_plain(self) {
        mem::forget(self.work);
        self.target.release();
    }

    /// Like [`Self::wait`], as far as it can go without waiting.
    pub(crate) fn test(&mut self, guard: &CallGuard) -> Option<Header> {
        self.poll_inbox(guard);
        self.test_without_polling(guard)
    }

    /// [`Self::test`], for a caller that has just polled.
    pub(super) fn test_without_polling(&mut self, guard: &CallGuard) -> Option<Header> {
        self.advance_own_work(guard, false);
        self.follow_inbox(guard);
        let mut message = None;
        while self.current != MPI_REQUEST_NULL {
            let mut handle = self.current;
            let mut status = no_message();
            let mut complete = 0;
            // SAFETY: a live request.
            let called = unsafe { api::MPI_Test(&mut handle, &mut complete, &mut status) };
            if called.is_ok() && complete == 0 {
                break;
            }
            // SAFETY: the call has completed the request.
            message = unsafe { self.note_completion(guard, handle, called, &status) };
        }
        message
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
    ) -> Option<Header> {
        let Label { name, element_size, .. } = *self.label;
        self.current = MPI_REQUEST_NULL;
        if let Err(error) = called {
            self.fail(Error::from_api(name, error));
        }
        if let Some(work) = &mut self.work {
            // SAFETY: the caller vouches for the handle.
            if let Err(error) = unsafe { work.schedule.note_completion(handle) } {
                work.error = Some(error);
            }
            self.current = work.next_request();
        }
        if self.current != MPI_REQUEST_NULL {
            return None;
        }
        // SAFETY: that was the last part, and the caller vouches for the status.
        let message = element_size.and_then(|_| unsafe { self.settle(guard, status) });
        if diagnostics::is_on() && self.is_complete() {
            self.end_tracking(guard, message);
        }
        if let Err(error) = message?.check_is_whole(name, element_size?) {
            self.fail(error);
        }
        self.give_stage_back();
        message
    }
}

/// Whether a wait must poll, where it would otherwise block in the library.
pub(super) fn must_poll() -> bool {
    inbox::is_in_use() || diagnostics::checks()
}

/// The loop of a wait that [must poll](must_poll) for any of the operations with these numbers. It gives `None` if
/// nothing can end the wait, except in checked mode, which ends it with its own report.
pub(super) fn poll_until<T>(
    guard: &CallGuard,
    serials: impl IntoIterator<Item = Option<u64>>,
    poll: impl FnMut() -> Option<T>,
) -> Option<T> {
    if diagnostics::checks() { Some(hangs::wait_for(guard, serials, poll)) } else { inbox::wait_for(guard, poll) }
}

/// The status of a request that the library has not completed.
pub(super) fn no_message() -> MPI_Status {
    let mut status = MPI_Status::default();
    status.MPI_SOURCE = api::MPI_PROC_NULL;
    status
}
