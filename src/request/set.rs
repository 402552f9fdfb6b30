//! Waiting for whichever of several operations completes first.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::{fmt, mem};

use super::operation::Kind;
use super::outcome::Outcome;
use super::owned::Owned;
use super::pending::{Home, Pending, Progress};
use super::raw::RawRequest;
use super::status::Status;
use crate::api::{self, MPI_REQUEST_NULL, MPI_Request, MPI_Status};
use crate::data::Buffer;
use crate::error::{Error, Result};
use crate::lifecycle::{CallGuard, watchdog};

/// An operation that is complete, and has left a [`PendingSet`].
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

/// A set of nonblocking operations, which gives back each one as it completes.
///
/// Each operation has one buffer, and all buffers are of one type. So the set takes sends, receives and in-place
/// collectives. None of its methods is collective.
///
/// If an operation fails, its error is returned, and [`PendingSet::take_failed`] has its key and buffer. The other
/// operations stay in the set, complete or not.
///
/// Dropping the set drops its receives first, and then the rest.
pub struct PendingSet<K, B, H: Home = Owned> {
    running: Vec<Running<K, B, H>>,
    /// The request of each running operation, as MPI takes them.
    requests: Vec<MPI_Request>,
    finished: VecDeque<Finished<K, B>>,
    failed: Vec<(K, B)>,
}

struct Running<K, B, H: Home> {
    key: K,
    pending: Pending<B, H>,
    /// A receive has one.
    status: Option<Status>,
}

struct Finished<K, B> {
    completed: Completed<K, B>,
    result: Result<()>,
}

impl<K, B: Buffer, H: Home> PendingSet<K, B, H> {
    /// An empty set. It makes no MPI call.
    pub fn new() -> Self {
        Self { running: Vec::new(), requests: Vec::new(), finished: VecDeque::new(), failed: Vec::new() }
    }

    /// The number of operations that the set has not yet given back. It makes no MPI call.
    pub fn len(&self) -> usize {
        self.running.len() + self.finished.len()
    }

    /// Whether the set has given back all its operations. It makes no MPI call.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds an operation, with a key by which to know it later. Keys need not differ. It does not communicate.
    pub fn insert<T: Outcome<Buffers = B>>(&mut self, key: K, pending: Pending<T, H>) {
        let (mut pending, status) = pending.without_status();
        self.requests.push(pending.request_mut().current);
        self.running.push(Running { key, pending, status });
        self.finish_if_complete(self.running.len() - 1);
    }

    /// Waits until one operation is complete, and gives it back. It gives `None` if the set is empty.
    ///
    /// Calls `MPI_Waitany`.
    ///
    /// # Errors
    /// The error of an operation that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Waitany")]
    pub fn wait_any(&mut self) -> Result<Option<Completed<K, B>>> {
        self.wait_for_one()?;
        self.give(0)
    }

    /// Gives back an operation that is complete, if there is one, without waiting.
    ///
    /// This does what `MPI_Testany` does, by an `MPI_Test` for each operation.
    ///
    /// # Errors
    /// The error of an operation that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Testany")]
    pub fn test_any(&mut self) -> Result<Option<Completed<K, B>>> {
        if self.finished.is_empty() {
            self.advance_each(RawRequest::test)?;
        }
        self.give(0)
    }

    /// Waits until at least one operation is complete, unless the set is empty, and gives back all that are. So unlike
    /// [`PendingSet::wait_any`], it cannot keep passing one over.
    ///
    /// This does what `MPI_Waitsome` does, by `MPI_Waitany` and an `MPI_Test` for each operation.
    ///
    /// # Errors
    /// The error of an operation that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Waitsome")]
    pub fn wait_some(&mut self) -> Result<Vec<Completed<K, B>>> {
        self.wait_for_one()?;
        self.advance_each(RawRequest::test)?;
        self.take_finished()
    }

    /// Waits for every operation, and gives them back in no particular order.
    ///
    /// This does what `MPI_Waitall` does, by an `MPI_Wait` for each operation.
    ///
    /// # Errors
    /// The error of an operation that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Waitall")]
    pub fn wait_all(&mut self) -> Result<Vec<Completed<K, B>>> {
        self.advance_each(RawRequest::wait)?;
        self.take_finished()
    }

    /// Cancels the receives, and then does what [`PendingSet::wait_all`] does. A receive that got no message has no
    /// status.
    ///
    /// Calls `MPI_Cancel` for each receive, and `MPI_Wait` for each operation.
    ///
    /// # Errors
    /// The error of an operation that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    pub fn cancel_all(&mut self) -> Result<Vec<Completed<K, B>>> {
        self.advance_each(|request, guard| {
            if request.label.kind == Kind::Receive { request.cancel_and_wait(guard) } else { MPI_Status::default() }
        })?;
        let mut all = self.wait_all()?;
        for completed in &mut all {
            if completed.status == Some(Status::NOTHING) {
                completed.status = None;
            }
        }
        Ok(all)
    }

    /// The keys and buffers of the operations whose errors have been returned, in that order. It makes no MPI call.
    pub fn take_failed(&mut self) -> Vec<(K, B)> {
        mem::take(&mut self.failed)
    }

    fn wait_for_one(&mut self) -> Result<()> {
        while self.finished.is_empty() && !self.running.is_empty() {
            let guard = CallGuard::to_finish()?;
            let _watch = watchdog::watch(|| format!("began to wait for any of {} operations", self.running.len()));
            let count = self.requests.len().try_into().unwrap_or(c_int::MAX);
            let mut named = api::MPI_UNDEFINED;
            let mut status = MPI_Status::default();
            // SAFETY: there are that many live requests.
            let called = unsafe { api::MPI_Waitany(count, self.requests.as_mut_ptr(), &mut named, &mut status) };
            let Some(named) = usize::try_from(named).ok().filter(|&named| named < self.running.len()) else {
                called.map_err(|error| Error::from_api("wait_any", error))?;
                return Err(Error::Internal("wait_any: MPI named no request".into()));
            };
            // On an error, Open MPI frees every request that has failed, not only the one that it names.
            let suspects = if called.is_err() { 0..self.running.len() } else { named..named + 1 };
            for index in suspects.rev() {
                let handle = self.requests[index];
                if index == named || handle == MPI_REQUEST_NULL {
                    // SAFETY: the call has completed this request, and left that handle.
                    unsafe { self.running[index].pending.request_mut().note_completion(&guard, handle, called) };
                    self.note_progress(&guard, index, &status);
                }
            }
        }
        Ok(())
    }

    /// It makes one call for each operation, since libraries disagree on how the calls for many report errors.
    fn advance_each(&mut self, progress: Progress) -> Result<()> {
        let guard = CallGuard::to_finish()?;
        for index in (0..self.running.len()).rev() {
            let status = progress(self.running[index].pending.request_mut(), &guard);
            self.note_progress(&guard, index, &status);
        }
        Ok(())
    }

    /// `status` is from the call that made the progress.
    fn note_progress(&mut self, guard: &CallGuard, index: usize, status: &MPI_Status) {
        let running = &mut self.running[index];
        let request = running.pending.request_mut();
        self.requests[index] = request.current;
        if request.is_complete() && running.status.is_some() {
            // SAFETY: the call that completed the receive has filled the status.
            running.status = Some(unsafe { Status::from_raw::<B::Item>(guard, status) });
        }
        self.finish_if_complete(index);
    }

    /// The last running operation takes the place of one that is finished.
    fn finish_if_complete(&mut self, index: usize) {
        let request = self.running[index].pending.request_mut();
        if !request.is_complete() {
            return;
        }
        let result = request.result();
        self.requests.swap_remove(index);
        let Running { key, pending, status } = self.running.swap_remove(index);
        // SAFETY: the request is complete.
        let buffer = unsafe { pending.into_output() };
        self.finished.push_back(Finished { completed: Completed { key, buffer, status }, result });
    }

    /// Gives back one finished operation, or its error.
    fn give(&mut self, index: usize) -> Result<Option<Completed<K, B>>> {
        let Some(Finished { completed, result }) = self.finished.remove(index) else { return Ok(None) };
        if let Err(error) = result {
            self.failed.push((completed.key, completed.buffer));
            return Err(error);
        }
        Ok(Some(completed))
    }

    /// Gives back all finished operations, or if one has failed, only its error.
    fn take_finished(&mut self) -> Result<Vec<Completed<K, B>>> {
        if let Some(index) = self.finished.iter().position(|finished| finished.result.is_err()) {
            self.give(index)?;
        }
        Ok(self.finished.drain(..).map(|finished| finished.completed).collect())
    }
}

impl<K, B: Buffer, H: Home> Default for PendingSet<K, B, H> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K, B, H: Home> Drop for PendingSet<K, B, H> {
    fn drop(&mut self) {
        self.running.retain_mut(|running| running.pending.request_mut().label.kind != Kind::Receive);
    }
}

impl<K, B, H: Home> fmt::Debug for PendingSet<K, B, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingSet")
            .field("running", &self.running.len())
            .field("finished", &self.finished.len())
            .finish()
    }
}
