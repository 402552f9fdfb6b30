//! Waiting for whichever of several operations is first.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::fmt;

use super::flight::{Flight, Kind};
use super::{Home, Outcome, Owned, Pending};
use crate::api::{self, MPI_Request, MPI_STATUS_IGNORE, MPI_Status};
use crate::lifecycle::Pass;
use crate::ops::Buffer;
use crate::{Error, Result, Status, checked};

/// An operation that has left a [`PendingSet`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Completed<K, B> {
    /// The key that it was inserted with.
    pub key: K,
    /// Its buffer.
    pub buffer: B,
    /// The message, if it was a receive.
    pub status: Option<Status>,
}

/// Started operations with one buffer each, all of one type: sends, receives and in-place collectives.
///
/// If an operation fails, its error is returned and [`PendingSet::take_failed`] has its key and buffer. The others
/// stay in the set, complete or not.
/// Dropping the set drops its receives first, and then the rest.
pub struct PendingSet<K, B, H: Home = Owned> {
    running: Vec<Entry<K, B, H>>,
    /// The request of each running operation, as MPI takes them.
    requests: Vec<MPI_Request>,
    finished: VecDeque<(Completed<K, B>, Result<()>)>,
    failed: Vec<(K, B)>,
}

struct Entry<K, B, H: Home> {
    key: K,
    pending: Pending<B, H>,
    status: Option<Status>,
}

impl<K, B: Buffer, H: Home> PendingSet<K, B, H> {
    /// An empty set.
    pub fn new() -> Self {
        Self { running: Vec::new(), requests: Vec::new(), finished: VecDeque::new(), failed: Vec::new() }
    }

    /// The number of operations that it has not yet given back.
    pub fn len(&self) -> usize {
        self.running.len() + self.finished.len()
    }

    /// Whether it has given them all back.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds an operation. Keys need not differ.
    pub fn insert<T: Outcome<Buffers = B>>(&mut self, key: K, pending: Pending<T, H>) {
        let (mut pending, status) = pending.without_status();
        self.requests.push(pending.with_flight(|flight| flight.request));
        self.running.push(Entry { key, pending, status });
        self.refresh(self.running.len() - 1, None);
    }

    /// Waits for one operation. It gives `None` if the set is empty.
    #[doc(alias = "MPI_Waitany")]
    pub fn wait_any(&mut self) -> Result<Option<Completed<K, B>>> {
        self.wait_for_one()?;
        self.give(0)
    }

    /// Gives an operation that is complete, if there is one.
    #[doc(alias = "MPI_Testany")]
    pub fn test_any(&mut self) -> Result<Option<Completed<K, B>>> {
        if self.finished.is_empty() {
            self.step_each(Flight::test)?;
        }
        self.give(0)
    }

    /// Waits for at least one operation, unless the set is empty, and gives all that are complete. So unlike
    /// [`PendingSet::wait_any`], it cannot keep passing one over.
    #[doc(alias = "MPI_Waitsome")]
    pub fn wait_some(&mut self) -> Result<Vec<Completed<K, B>>> {
        self.wait_for_one()?;
        self.step_each(Flight::test)?;
        self.take_finished()
    }

    /// Waits for every operation, and gives them in no particular order.
    #[doc(alias = "MPI_Waitall")]
    pub fn wait_all(&mut self) -> Result<Vec<Completed<K, B>>> {
        self.step_each(Flight::wait)?;
        self.take_finished()
    }

    /// Like [`PendingSet::wait_all`], after cancelling the receives. One that got no message has no status.
    pub fn cancel_all(&mut self) -> Result<Vec<Completed<K, B>>> {
        self.step_each(|flight, status| {
            if flight.label.kind == Kind::Receive {
                // SAFETY: the caller of a step is inside the gate.
                unsafe { flight.cancel_and_wait(status) }
            }
        })?;
        let mut all = self.wait_all()?;
        all.iter_mut().for_each(|done| done.status = done.status.filter(|status| *status != Status::NOTHING));
        Ok(all)
    }

    /// The keys and buffers of the operations whose errors have been returned, in that order.
    pub fn take_failed(&mut self) -> Vec<(K, B)> {
        std::mem::take(&mut self.failed)
    }

    fn wait_for_one(&mut self) -> Result<()> {
        while self.finished.is_empty() && !self.running.is_empty() {
            let _pass = Pass::to_finish()?;
            let _watch = checked::watch(|| format!("began to wait for any of {} operations", self.running.len()));
            let mut index = api::MPI_UNDEFINED;
            let mut raw = MPI_Status::default();
            let count = self.requests.len().try_into().unwrap_or(c_int::MAX);
            // SAFETY: inside the gate, with that many live requests.
            let called = unsafe { api::MPI_Waitany(count, self.requests.as_mut_ptr(), &mut index, &mut raw) };
            let Some(named) = usize::try_from(index).ok().filter(|&index| index < self.running.len()) else {
                called.map_err(|error| Error::from_api("wait_any", error))?;
                return Err(Error::Internal("wait_any: MPI named no request".into()));
            };
            // On an error, Open MPI frees every request that has failed, not only the one that it names.
            let suspects = if called.is_err() { 0..self.running.len() } else { named..named + 1 };
            for index in suspects.rev() {
                if index == named || self.requests[index] == api::MPI_REQUEST_NULL {
                    self.running[index].pending.with_flight(|flight| flight.settle(self.requests[index], called));
                    self.refresh(index, Some(&raw));
                }
            }
        }
        Ok(())
    }

    /// One call for each, since libraries disagree on how the calls for many report errors.
    fn step_each(&mut self, step: unsafe fn(&mut Flight, *mut MPI_Status)) -> Result<()> {
        let _pass = Pass::to_finish()?;
        let mut raw = MPI_Status::default();
        for index in (0..self.running.len()).rev() {
            let entry = &mut self.running[index];
            let status = if entry.status.is_some() { &raw mut raw } else { MPI_STATUS_IGNORE };
            // SAFETY: inside the gate.
            entry.pending.with_flight(|flight| unsafe { step(flight, status) });
            self.refresh(index, Some(&raw));
        }
        Ok(())
    }

    /// Takes note of an operation's progress. `raw` is from the call that made it, inside the gate.
    fn refresh(&mut self, index: usize, raw: Option<&MPI_Status>) {
        let (request, result) = self.running[index].pending.with_flight(|flight| (flight.request, flight.result()));
        self.requests[index] = request;
        if request == api::MPI_REQUEST_NULL {
            self.requests.swap_remove(index);
            let Entry { key, pending, status } = self.running.swap_remove(index);
            // SAFETY: the flight is over, and if it was a receive, that has filled `raw`.
            let (buffer, status) = unsafe {
                (
                    pending.into_output(false),
                    status.map(|status| raw.map_or(status, |raw| Status::from_raw::<B::Item>(raw))),
                )
            };
            self.finished.push_back((Completed { key, buffer, status }, result));
        }
    }

    fn give(&mut self, index: usize) -> Result<Option<Completed<K, B>>> {
        match self.finished.remove(index) {
            Some((Completed { key, buffer, .. }, Err(error))) => {
                self.failed.push((key, buffer));
                Err(error)
            }
            other => Ok(other.map(|(completed, _)| completed)),
        }
    }

    fn take_finished(&mut self) -> Result<Vec<Completed<K, B>>> {
        if let Some(index) = self.finished.iter().position(|(_, result)| result.is_err()) {
            self.give(index)?;
        }
        Ok(self.finished.drain(..).map(|(completed, _)| completed).collect())
    }
}

impl<K, B: Buffer, H: Home> Default for PendingSet<K, B, H> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K, B, H: Home> Drop for PendingSet<K, B, H> {
    fn drop(&mut self) {
        self.running.retain_mut(|entry| entry.pending.with_flight(|flight| flight.label.kind != Kind::Receive));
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
