//! Waiting for whichever of several operations completes first.

use std::collections::VecDeque;
use std::{fmt, mem};

use super::kind::Kind;
use super::outcome::Outcome;
use super::owned::Owned;
use super::pending::{Home, Pending};
use super::raw::RawRequest;
use super::running::{Completed, Entry, Running};
use super::status::Status;
use crate::data::Buffer;
use crate::diagnostics::{self, Call, hangs};
use crate::error::Result;

/// A set of nonblocking operations, which gives back each one as it completes.
///
/// Each operation has one buffer, and all buffers are of one type. So the set takes sends, receives and in-place
/// collectives. None of its methods is collective.
///
/// If an operation fails, its error is returned, and [`PendingSet::take_failed`] has its key and buffer. The other
/// operations stay in the set, complete or not. Dropping the set drops the operations that it has not given back, so
/// the messages of its [owned](Owned) receives go to the next matching receives.
pub struct PendingSet<K, B, H: Home = Owned> {
    running: Running<K, B, H>,
    finished: VecDeque<Entry<K, B, H>>,
    failed: Vec<(K, B)>,
}

impl<K, B: Buffer, H: Home> PendingSet<K, B, H> {
    /// An empty set. It makes no MPI call.
    pub fn new() -> Self {
        Self { running: Running::new(), finished: VecDeque::new(), failed: Vec::new() }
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
        let (pending, status) = pending.without_status();
        self.running.insert(key, pending, status, &mut self.finished);
    }

    /// Waits until one operation is complete, and gives it back. It gives `None` if the set is empty.
    ///
    /// This does what `MPI_Waitany` does, by `MPI_Waitsome`, so emptying a set does not take quadratic time.
    ///
    /// # Errors
    /// The error of an operation that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Waitany")]
    #[track_caller]
    pub fn wait_any(&mut self) -> Result<Option<Completed<K, B>>> {
        self.wait_for_one("wait_any")?;
        self.give(0)
    }

    /// Gives back an operation that is complete, if there is one, without waiting.
    ///
    /// This does what `MPI_Testany` does, by `MPI_Testsome`.
    ///
    /// # Errors
    /// The error of an operation that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Testany")]
    #[track_caller]
    pub fn test_any(&mut self) -> Result<Option<Completed<K, B>>> {
        if self.finished.is_empty() {
            self.test("test_any")?;
        }
        self.give(0)
    }

    /// Waits until at least one operation is complete, unless the set is empty, and gives back all that are. So unlike
    /// [`PendingSet::wait_any`], it cannot keep passing one over.
    ///
    /// Calls `MPI_Waitsome`.
    ///
    /// # Errors
    /// The error of an operation that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Waitsome")]
    #[track_caller]
    pub fn wait_some(&mut self) -> Result<Vec<Completed<K, B>>> {
        if !self.finished.is_empty() {
            self.test("wait_some")?;
        }
        self.wait_for_one("wait_some")?;
        self.take_finished()
    }

    /// Gives back all the operations that are complete, without waiting.
    ///
    /// Calls `MPI_Testsome`.
    ///
    /// # Errors
    /// The error of an operation that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias("MPI_Testsome", "MPI_Testall"))]
    #[track_caller]
    pub fn test_some(&mut self) -> Result<Vec<Completed<K, B>>> {
        self.test("test_some")?;
        self.take_finished()
    }

    /// Waits for every operation, and gives them back in no particular order.
    ///
    /// This does what `MPI_Waitall` does, by an `MPI_Wait` for each operation.
    ///
    /// # Errors
    /// The error of an operation that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Waitall")]
    #[track_caller]
    pub fn wait_all(&mut self) -> Result<Vec<Completed<K, B>>> {
        self.running.advance_each(&*Call::to_finish("wait_all")?, &mut self.finished, RawRequest::wait);
        self.take_finished()
    }

    /// Cancels the receives, and then does what [`PendingSet::wait_all`] does. A receive that got no message has no
    /// status.
    ///
    /// Calls `MPI_Cancel` for each receive, and `MPI_Wait` for each operation.
    ///
    /// # Errors
    /// The error of an operation that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn cancel_all(&mut self) -> Result<Vec<Completed<K, B>>> {
        let call = Call::to_finish("cancel_all")?;
        self.running.advance_each(&call, &mut self.finished, |request, guard| match request.label.kind {
            Kind::Recv | Kind::RecvVec => request.cancel_and_wait(guard),
            _ => None,
        });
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

    #[track_caller]
    fn test(&mut self, name: &'static str) -> Result<()> {
        let call = Call::to_finish(name)?;
        self.running.test_some(&call, &mut self.finished)?;
        if diagnostics::checks()
            && self.finished.is_empty()
            && let Some(oldest) = self.running.serials().next()
        {
            hangs::tested_in_vain(oldest);
        }
        Ok(())
    }

    #[track_caller]
    fn wait_for_one(&mut self, name: &'static str) -> Result<()> {
        while self.finished.is_empty() && self.running.len() > 0 {
            self.running.wait_some(&*Call::to_finish(name)?, &mut self.finished)?;
        }
        Ok(())
    }

    /// Gives back one finished operation, or its error.
    fn give(&mut self, index: usize) -> Result<Option<Completed<K, B>>> {
        let Some(mut finished) = self.finished.remove(index) else { return Ok(None) };
        let result = finished.result();
        // SAFETY: the operation is complete.
        let completed = unsafe { finished.into_completed() };
        if let Err(error) = result {
            self.failed.push((completed.key, completed.buffer));
            return Err(error);
        }
        Ok(Some(completed))
    }

    /// Gives back all finished operations, or if one has failed, only its error.
    fn take_finished(&mut self) -> Result<Vec<Completed<K, B>>> {
        if let Some(index) = self.finished.iter_mut().position(|finished| finished.result().is_err()) {
            self.give(index)?;
        }
        // SAFETY: the operations are complete.
        Ok(self.finished.drain(..).map(|finished| unsafe { finished.into_completed() }).collect())
    }
}

impl<K, B, H: Home> Drop for PendingSet<K, B, H> {
    fn drop(&mut self) {
        self.finished.iter_mut().for_each(Entry::note_unreported);
    }
}

impl<K, B: Buffer, H: Home> Default for PendingSet<K, B, H> {
    fn default() -> Self {
        Self::new()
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
