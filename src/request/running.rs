//! The operations of a [`PendingSet`](super::PendingSet) that are still under way, and the calls that complete them.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use super::call::Called;
use super::pending::{Home, Pending, Progress};
use super::raw::{RawRequest, must_poll, no_message, poll_until};
use super::status::Status;
use crate::api::{self, MPI_REQUEST_NULL, MPI_Request, MPI_Status};
use crate::comm::inbox::{self, Header};
use crate::data::Buffer;
use crate::diagnostics;
use crate::error::{Error, Result};
use crate::lifecycle::CallGuard;

/// An operation that is complete, and has left a [`PendingSet`](super::PendingSet).
#[derive(Debug)]
#[non_exhaustive]
pub struct Completed<K, B> {
    /// The key that the operation was inserted with.
    pub key: K,
    /// The operation's buffer.
    pub buffer: B,
    /// The message's status, if the operation was a receive.
    pub status: Option<Status>,
}

/// Where operations go when they are complete.
type Queue<K, B, H> = VecDeque<Entry<K, B, H>>;

pub(super) struct Entry<K, B, H: Home> {
    key: K,
    pending: Pending<B, H>,
    /// A receive has one.
    status: Option<Status>,
    /// Whether the program knew it to be complete before it came into the set.
    was_reported: bool,
}

impl<K, B, H: Home> Entry<K, B, H> {
    pub(super) fn result(&mut self) -> Result<()> {
        self.pending.request_mut().result()
    }

    /// For an operation that is complete, when its set is dropped. Its message then goes to the next receive.
    pub(super) fn note_unreported(&mut self) {
        if let Some(status) = self.status.filter(|_| !self.was_reported) {
            self.pending.request_mut().note_unreported(status);
        }
    }
}

impl<K, B: Buffer, H: Home> Entry<K, B, H> {
    /// # Safety
    /// The operation is complete.
    pub(super) unsafe fn into_completed(mut self) -> Completed<K, B> {
        self.pending.take_arrived();
        // SAFETY: the request is complete.
        Completed { key: self.key, buffer: unsafe { self.pending.into_output() }, status: self.status }
    }
}

/// `MPI_Waitsome` or `MPI_Testsome`.
type CompleteSome = unsafe fn(c_int, *mut MPI_Request, *mut c_int, *mut c_int, *mut MPI_Status) -> Called;

/// The operations stay in the order in which they came, since MPICH is slow to cancel any receive but the oldest.
pub(super) struct Running<K, B, H: Home> {
    /// An operation that has finished leaves a gap.
    entries: Vec<Option<Entry<K, B, H>>>,
    /// The request of each entry, as MPI takes them. That of a gap is null, and so is that of a receive that
    /// awaits its match, and that of our own work.
    requests: Vec<MPI_Request>,
    gaps: usize,
    /// Whether an operation may be polled. The inbox may have a receive's match ready, and so be no longer in use.
    has_polled: bool,
    /// Room for what [`CompleteSome`] gives.
    indices: Vec<c_int>,
    statuses: Vec<MPI_Status>,
}

impl<K, B, H: Home> Running<K, B, H> {
    pub(super) fn new() -> Self {
        Self {
            entries: Vec::new(),
            requests: Vec::new(),
            gaps: 0,
            has_polled: false,
            indices: Vec::new(),
            statuses: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len() - self.gaps
    }

    /// Closes the gaps once they are half of all, which costs a constant for each operation.
    fn close_gaps(&mut self) {
        if 2 * self.gaps > self.entries.len() {
            let mut is_kept = self.entries.iter().map(Option::is_some);
            self.requests.retain(|_| is_kept.next() == Some(true));
            self.entries.retain(Option::is_some);
            self.gaps = 0;
        }
    }
}

impl<K, B: Buffer, H: Home> Running<K, B, H> {
    pub(super) fn insert(
        &mut self,
        key: K,
        mut pending: Pending<B, H>,
        status: Option<Status>,
        out: &mut Queue<K, B, H>,
    ) {
        self.close_gaps();
        self.requests.push(MPI_REQUEST_NULL);
        let was_reported = pending.request_mut().is_complete();
        self.entries.push(Some(Entry { key, pending, status, was_reported }));
        self.finish_if_complete(self.entries.len() - 1, out);
    }

    /// Waits until some MPI request is complete. That need not finish an operation, which may have several.
    pub(super) fn wait_some(&mut self, guard: &CallGuard, out: &mut Queue<K, B, H>) -> Result<()> {
        if let Some(oldest) = self.entries.iter_mut().flatten().next() {
            oldest.pending.request_mut().note_as_awaited();
        }
        if self.has_polled || must_poll() {
            let running = self.len();
            let serials = if diagnostics::checks() { self.serials().collect() } else { Vec::new() };
            let polled = poll_until(guard, serials, || {
                let tested = self.test_some(guard, out);
                (tested.is_err() || self.len() < running).then_some(tested)
            });
            // If none can end, waiting for the oldest fails it.
            if polled.is_none()
                && let Some(oldest) = self.entries.iter().position(Option::is_some)
            {
                self.advance(guard, oldest, RawRequest::wait, out);
            }
            return polled.unwrap_or(Ok(()));
        }
        self.complete_some(guard, api::MPI_Waitsome, out)?;
        // A library may take in only one message for each call. Messages tend to come in order, so this finds the
        // others without going through all the requests for each.
        for index in 0..self.entries.len() {
            self.advance(guard, index, RawRequest::test, out);
            if self.entries[index].is_some() {
                break;
            }
        }
        Ok(())
    }

    /// The operations' numbers in checked mode's ledger, the oldest first.
    pub(super) fn serials(&mut self) -> impl Iterator<Item = Option<u64>> {
        self.entries.iter_mut().flatten().map(|entry| entry.pending.request_mut().serial())
    }

    pub(super) fn test_some(&mut self, guard: &CallGuard, out: &mut Queue<K, B, H>) -> Result<()> {
        if inbox::is_in_use() || self.has_polled {
            inbox::poll_all(guard);
            self.has_polled = false;
            for index in 0..self.entries.len() {
                let follow = |entry: &mut Entry<K, B, H>| {
                    let request = entry.pending.request_mut();
                    request.follow_inbox(guard) || request.runs_own_work()
                };
                if self.entries[index].as_mut().is_some_and(follow) {
                    self.advance(guard, index, RawRequest::test_without_polling, out);
                }
                self.has_polled |= self.is_polled(index);
            }
        }
        self.complete_some(guard, api::MPI_Testsome, out)
    }

    fn is_polled(&mut self, index: usize) -> bool {
        self.entries[index].as_mut().is_some_and(|entry| entry.pending.request_mut().is_polled())
    }

    /// Makes progress on each operation in turn, the oldest first.
    pub(super) fn advance_each(&mut self, guard: &CallGuard, out: &mut Queue<K, B, H>, progress: Progress) {
        for index in 0..self.entries.len() {
            self.advance(guard, index, progress, out);
        }
    }

    fn complete_some(&mut self, guard: &CallGuard, call: CompleteSome, out: &mut Queue<K, B, H>) -> Result<()> {
        self.close_gaps();
        if self.len() == 0 {
            return Ok(());
        }
        let count = self.requests.len().try_into().unwrap_or(c_int::MAX);
        let mut indices = mem::take(&mut self.indices);
        let mut statuses = mem::take(&mut self.statuses);
        indices.resize(self.requests.len(), 0);
        statuses.resize(self.requests.len(), MPI_Status::default());
        let mut named = 0;
        // SAFETY: there are that many live or null requests, and room for an index and a status for each.
        let called =
            unsafe { call(count, self.requests.as_mut_ptr(), &mut named, indices.as_mut_ptr(), statuses.as_mut_ptr()) };

        // MPI has freed these requests, so a panic in dropping a user's closure has to wait until all are noted.
        let mut first_panic = Ok(());
        let mut has_found_failure = false;
        for (&index, status) in indices.iter().zip(&mut statuses).take(named.try_into().unwrap_or(0)) {
            // The field is set only if the call has failed.
            let code = mem::replace(&mut status.MPI_ERROR, api::MPI_SUCCESS);
            let mut result = Ok(());
            if called.is_err() && code != api::MPI_SUCCESS {
                result = Err(api::Error::Mpi { procedure: "MPI_Waitsome", code });
                has_found_failure = true;
            }
            // SAFETY: the call has completed this request, with that result.
            let message = unsafe { self.note_completion(guard, index as usize, result, status) };
            // Any further MPI requests of the operation may be complete too.
            hold_panic(&mut first_panic, || self.advance_or_finish(guard, index as usize, message, out));
        }
        self.indices = indices;
        self.statuses = statuses;

        if called.is_err() {
            // On an error, Open MPI frees every request that has failed, whether it names it or not.
            for index in 0..self.entries.len() {
                if self.entries[index].is_some() && self.requests[index] == MPI_REQUEST_NULL && !self.is_polled(index) {
                    // SAFETY: the call has completed this request, which has failed.
                    let message = unsafe { self.note_completion(guard, index, called, &no_message()) };
                    hold_panic(&mut first_panic, || self.advance_or_finish(guard, index, message, out));
                    has_found_failure = true;
                }
            }
        }
        if let Err(payload) = first_panic {
            panic::resume_unwind(payload);
        }
        if has_found_failure { Ok(()) } else { called.map_err(|error| Error::from_api("wait_some", error)) }
    }

    /// # Safety
    /// A call on all the requests has completed this one with that result, and that status if it succeeded.
    unsafe fn note_completion(
        &mut self,
        guard: &CallGuard,
        index: usize,
        result: Called,
        status: &MPI_Status,
    ) -> Option<Header> {
        let request = self.entries[index].as_mut()?.pending.request_mut();
        // SAFETY: the call has left that handle.
        unsafe { request.note_completion(guard, self.requests[index], result, status) }
    }

    /// For an operation of which a request has completed, with that message if it is a receive.
    fn advance_or_finish(
        &mut self,
        guard: &CallGuard,
        index: usize,
        message: Option<Header>,
        out: &mut Queue<K, B, H>,
    ) {
        let progress = |request: &mut RawRequest, guard: &CallGuard| {
            if request.is_complete() { message } else { request.test(guard) }
        };
        self.advance(guard, index, progress, out);
    }

    /// `progress` gives the message of a receive that it completes.
    fn advance(
        &mut self,
        guard: &CallGuard,
        index: usize,
        progress: impl FnOnce(&mut RawRequest, &CallGuard) -> Option<Header>,
        out: &mut Queue<K, B, H>,
    ) {
        let Some(entry) = &mut self.entries[index] else { return };
        let request = entry.pending.request_mut();
        let message = progress(request, guard);
        if request.is_complete() && entry.status.is_some() {
            entry.status = Some(Status::of::<B::Item>(message));
        }
        self.finish_if_complete(index, out);
    }

    fn finish_if_complete(&mut self, index: usize, out: &mut Queue<K, B, H>) {
        let place = &mut self.entries[index];
        if let Some(entry) = place {
            self.requests[index] = entry.pending.request_mut().current;
            self.has_polled |= entry.pending.request_mut().is_polled();
        }
        let is_complete = |entry: &mut Entry<K, B, H>| entry.pending.request_mut().is_complete();
        let Some(mut entry) = place.take_if(is_complete) else { return };
        self.gaps += 1;
        // Dropping a user's closure may panic, which must not come while the set gives operations back. A receive has
        // none, and may yet need what it keeps.
        let work = entry.pending.request_mut().work.as_mut().filter(|_| entry.status.is_none());
        let kept = work.map(|work| mem::take(&mut work.schedule.kept));
        out.push_back(entry);
        drop(kept);
    }
}

/// Runs `work`, and keeps its panic if that is the first.
fn hold_panic(first: &mut thread::Result<()>, work: impl FnOnce()) {
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    if first.is_ok() {
        *first = result;
    } else {
        // Dropping a payload may panic in turn.
        mem::forget(result);
    }
}
