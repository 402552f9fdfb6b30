//! The modex and the barrier, blocking and nonblocking.

use std::fmt;
use std::time::{Duration, Instant};

use super::modex::{Completion, Modex};
use super::runtime::Runtime;
use crate::diagnostics::as_one_call;
use crate::error::Result;
use crate::lifecycle::{self, CallGuard};
use crate::ops::Barrier;
use crate::request::Pending;

/// How long a blocking modex goes on helping its long payload to leave, once the modex is complete.
const SEND_TIMEOUT: Duration = Duration::from_secs(2);

type Callback<'a> = Box<dyn FnOnce(Result<&Runtime>) + 'a>;

enum Work<'a> {
    Barrier(&'a Runtime, Pending<()>),
    Modex(&'a mut Runtime),
}

/// A nonblocking modex or barrier.
///
/// Dropping it calls no callback. A barrier that is dropped goes on in the background. A modex that is dropped stays
/// open until the next modex, and [`Runtime::fetch`] gives the old values meanwhile.
#[must_use = "it has only been started"]
pub struct Collective<'a> {
    work: Work<'a>,
    /// `None` until the operation is complete or has failed.
    result: Option<Result<()>>,
    callbacks: Vec<Callback<'a>>,
}

impl Runtime {
    /// Gives every process what each process has [stored](Self::store) under its own name. Collective.
    ///
    /// A modex ("module exchange") also acts as a barrier. It can be repeated, and then moves only what was stored
    /// since the last one.
    ///
    /// The C call is `MPI_Iallgather`. A process with more than 248 bytes to publish sends them with `MPI_Isend`, and
    /// the others receive them with `MPI_Irecv`.
    ///
    /// # Errors
    ///
    /// [`Error::Mpi`](crate::Error::Mpi) if what another process publishes is malformed or too long, and the [usual
    /// errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn modex(&mut self) -> Result<()> {
        self.start_modex()?.wait()?;
        as_one_call("modex", || self.progress_sends());
        Ok(())
    }

    /// Tests the modex's sends until they are complete, since some transports move data only during MPI calls.
    ///
    /// A peer that has only started its modex receives nothing yet, and may be waiting for this rank, hence the
    /// timeout.
    #[inline]
    fn progress_sends(&self) {
        let start = Instant::now();
        lifecycle::wait_until(|| self.modex.with(Modex::test_sends).unwrap_or(true) || start.elapsed() >= SEND_TIMEOUT);
    }

    /// Starts a nonblocking [modex](Self::modex). Collective.
    ///
    /// It first waits for an earlier modex that is still open. Long values may go on leaving this process during later
    /// MPI calls, even after the modex is complete here.
    ///
    /// # Errors
    ///
    /// Those of [`Self::modex`].
    #[track_caller]
    #[inline]
    pub fn start_modex(&mut self) -> Result<Collective<'_>> {
        // If MPI cannot be called, fail before the stored values are marked as published.
        drop(CallGuard::to_begin()?);
        as_one_call("start_modex", || {
            self.advance_modex(Completion::Wait)?;
            let payload = self.database.take_payload();
            self.modex.with(|modex| modex.start(payload))?
        })?;
        Ok(Collective::new(Work::Modex(self)))
    }

    /// Waits until every process has called this or [`Self::start_barrier`]. Collective.
    ///
    /// The C calls are `MPI_Ibarrier` and `MPI_Wait`.
    ///
    /// # Errors
    ///
    /// The [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        self.start_barrier()?.wait()
    }

    /// Starts a nonblocking [barrier](Self::barrier), with `MPI_Ibarrier`. Collective.
    ///
    /// # Errors
    ///
    /// The [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn start_barrier(&self) -> Result<Collective<'_>> {
        Ok(Collective::new(Work::Barrier(self, self.comm.start(Barrier)?)))
    }

    /// Whether the modex is complete. If so, the other processes' values have been entered in the database.
    #[inline]
    fn advance_modex(&mut self, completion: Completion) -> Result<bool> {
        let Some(payloads) = self.modex.with(|modex| modex.advance(completion))?? else { return Ok(false) };
        // One malformed payload does not keep the others out of the database.
        let mut result = Ok(true);
        for payload in payloads {
            if let Err(error) = self.database.insert_payload(self.peers[payload.rank], &payload.bytes) {
                result = Err(error);
            }
        }
        result
    }
}

impl<'a> Collective<'a> {
    #[inline]
    fn new(work: Work<'a>) -> Self {
        Self { work, result: None, callbacks: Vec::new() }
    }

    /// Adds a callback, which is called once, by the [`Self::is_active`] or [`Self::wait`] that finds the operation
    /// complete. Not collective, and it makes no MPI call.
    ///
    /// The callback gets the run time, with any new values, or the error.
    pub fn on_completion(mut self, callback: impl FnOnce(Result<&Runtime>) + 'a) -> Self {
        self.callbacks.push(Box::new(callback));
        self
    }

    /// Lets the operation make progress with `MPI_Test`, and says whether it is still under way. Not collective.
    ///
    /// A failure ends the operation, and [`Self::wait`] then returns the error.
    #[track_caller]
    #[inline]
    pub fn is_active(&mut self) -> bool {
        self.advance(Completion::Test).is_none()
    }

    /// Waits until the operation is complete, with `MPI_Wait`. Not collective.
    ///
    /// # Errors
    ///
    /// Those of [`Runtime::modex`] or [`Runtime::barrier`]. The error also goes to the run time's
    /// [handlers](Runtime::register_error_handler).
    #[track_caller]
    #[inline]
    pub fn wait(mut self) -> Result<()> {
        self.advance(Completion::Wait).unwrap_or(Ok(()))
    }

    /// The operation's result, or `None` while it is under way.
    #[track_caller]
    #[inline]
    fn advance(&mut self, completion: Completion) -> Option<Result<()>> {
        if self.result.is_none() {
            match as_one_call(self.work.name(), || self.work.advance(completion)) {
                Ok(false) => {}
                Ok(true) => self.result = Some(Ok(())),
                Err(error) => {
                    self.work.runtime().call_handlers(&error);
                    self.result = Some(Err(error));
                }
            }
        }
        let result = self.result.clone()?;
        for callback in self.callbacks.drain(..) {
            callback(result.clone().map(|()| self.work.runtime()));
        }
        Some(result)
    }
}

impl Work<'_> {
    #[inline]
    fn name(&self) -> &'static str {
        match self {
            Self::Barrier(..) => "Runtime::barrier",
            Self::Modex(_) => "modex",
        }
    }

    /// Whether the operation is complete.
    #[inline]
    fn advance(&mut self, completion: Completion) -> Result<bool> {
        match (self, completion) {
            (Self::Barrier(_, pending), Completion::Wait) => pending.wait_in_place().map(|()| true),
            (Self::Barrier(_, pending), Completion::Test) => pending.test(),
            (Self::Modex(runtime), _) => runtime.advance_modex(completion),
        }
    }

    #[inline]
    fn runtime(&self) -> &Runtime {
        match self {
            Self::Barrier(runtime, _) => runtime,
            Self::Modex(runtime) => runtime,
        }
    }
}

impl fmt::Debug for Collective<'_> {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Collective").field("result", &self.result).finish_non_exhaustive()
    }
}
