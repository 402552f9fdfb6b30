//! The messages of one call of `map`, and what a rank that is not the root does with them.

use std::time::Duration;

use crate::base::stop::{self, Cause};
use crate::comm::Communicator;
use crate::diagnostics::as_one_call_at;
use crate::error::{Error, Result};
use crate::lifecycle::current::Site;

pub(super) const NAME: &str = "map";
pub(super) const ROOT: i32 = 0;

/// The tags of the root's messages.
const TASK: i32 = 0;
const NO_MORE: i32 = 1;
const CUT_SHORT: i32 = 2;

/// A task's encoded result, or what its error said.
pub(super) type Answer = Result<Vec<u8>, String>;

/// What a rank sends when it has finished a task. The tag is twice the cause, plus one if the task has failed.
pub(super) struct Reply {
    pub(super) rank: i32,
    pub(super) answer: Answer,
    /// Why that rank wants the job to stop.
    pub(super) cause: Cause,
}

/// The ranks of one call.
pub(super) struct Pool {
    /// A duplicate, so that the messages do not meet the program's.
    pub(super) comm: Communicator,
    /// Reports give each message as a call of `map` from here. The tasks between them are the user's own time.
    pub(super) site: Site,
    /// Whether signals and the deadline stop it.
    pub(super) stops_in_time: bool,
}

impl Pool {
    #[inline]
    fn send(&self, bytes: &[u8], rank: i32, tag: i32) -> Result<()> {
        as_one_call_at(NAME, self.site, || self.comm.send(bytes, rank, tag))
    }

    #[inline]
    pub(super) fn send_task(&self, task: &[u8], rank: i32) -> Result<()> {
        self.send(task, rank, TASK)
    }

    /// Tells a rank that it gets no more tasks, and whether any are left.
    #[inline]
    pub(super) fn dismiss(&self, rank: i32, is_cut_short: bool) -> Result<()> {
        self.send(&[], rank, if is_cut_short { CUT_SHORT } else { NO_MORE })
    }

    #[inline]
    pub(super) fn try_to_receive(&self) -> Result<Option<Reply>> {
        let receive = || self.comm.try_recv_vec(Communicator::ANY_SOURCE, Communicator::ANY_TAG);
        // Many libraries take a message in during one probe, and report it only to the next.
        let arrived = as_one_call_at(NAME, self.site, || receive().transpose().or_else(|| receive().transpose()));
        Ok(arrived.transpose()?.map(|(bytes, status)| {
            let answer = if status.tag % 2 == 0 { Ok(bytes) } else { Err(String::from_utf8_lossy(&bytes).into()) };
            Reply { rank: status.source, answer, cause: status.tag / 2 }
        }))
    }

    /// Why this rank wants the job to stop, if a task that begins now may take as long as `longest`.
    #[inline]
    pub(super) fn own_cause(&self, longest: Duration) -> Result<Cause> {
        if !self.stops_in_time {
            return Ok(0);
        }
        stop::own_cause(self.comm.rank() == ROOT, &|_| longest).map_err(|problem| Error::Internal(problem.into()))
    }

    /// What every rank but the root does. It says whether all the tasks have been begun.
    #[inline]
    pub(super) fn serve(&self, answer: &mut dyn FnMut(&[u8]) -> Answer) -> Result<bool> {
        // This installs the signals' handlers.
        self.own_cause(Duration::ZERO)?;
        loop {
            let (task, status) = as_one_call_at(NAME, self.site, || self.comm.recv_vec(ROOT, Communicator::ANY_TAG))?;
            if status.tag != TASK {
                return Ok(status.tag == NO_MORE);
            }
            let answer = answer(&task);
            let tag = 2 * self.own_cause(Duration::ZERO)?;
            match answer {
                Ok(result) => self.send(&result, ROOT, tag)?,
                Err(message) => self.send(message.as_bytes(), ROOT, tag + 1)?,
            }
        }
    }
}
