//! The modex and the barrier, blocking and started.

use std::time::Duration;
use std::{fmt, mem};

use super::{Modex, Runtime};
use crate::lifecycle::Pass;
use crate::ops::Barrier;
use crate::{Error, Pending, Result};

type Callback<'a> = Box<dyn FnOnce(Result<&Runtime>) + 'a>;

enum Work<'a> {
    Barrier(&'a Runtime, Pending<()>),
    Modex(&'a mut Runtime),
}

/// A modex or a barrier that has been started.
///
/// Dropping it calls no callback. A barrier is then waited for. A modex stays open until the next one, and
/// [`Runtime::fetch`] gives the old values meanwhile.
#[must_use = "it has only been started"]
pub struct Collective<'a> {
    work: Work<'a>,
    result: Option<Result<()>>,
    callbacks: Vec<Callback<'a>>,
}

impl Runtime {
    /// Gives every process what each has [stored](Self::store) under its own name. Collective, and a barrier.
    /// It can be repeated, and then moves only what is new.
    pub fn modex(&mut self) -> Result<()> {
        self.start_modex()?.wait()?;
        self.exchange().help_sends(Duration::from_secs(2));
        Ok(())
    }

    /// Starts a [modex](Self::modex). Long values may go on leaving during MPI calls after it is complete.
    pub fn start_modex(&mut self) -> Result<Collective<'_>> {
        // A refusal must come before the news are taken.
        drop(Pass::to_begin()?);
        self.advance_modex(true)?;
        let news = self.database.take_news();
        self.exchange().start(news)?;
        Ok(Collective::new(Work::Modex(self)))
    }

    /// Returns once every process has called it, or [started](Self::start_barrier) it.
    pub fn barrier(&self) -> Result<()> {
        self.start_barrier()?.wait()
    }

    /// Starts a [barrier](Self::barrier).
    pub fn start_barrier(&self) -> Result<Collective<'_>> {
        Ok(Collective::new(Work::Barrier(self, self.comm.start(Barrier)?)))
    }

    fn exchange(&mut self) -> &mut Modex {
        self.modex.as_mut().expect("only the end takes it")
    }

    fn advance_modex(&mut self, waits: bool) -> Result<bool> {
        let is_over = self.exchange().advance(waits)?;
        let arrived = if is_over { mem::take(&mut self.exchange().arrived) } else { Vec::new() };
        let learn = |(rank, payload): (usize, Vec<u8>)| self.database.learn(self.peers[rank], &payload).err();
        Vec::from_iter(arrived.into_iter().filter_map(learn)).pop().map_or(Ok(is_over), Err)
    }
}

impl<'a> Collective<'a> {
    fn new(work: Work<'a>) -> Self {
        Self { work, result: None, callbacks: Vec::new() }
    }

    /// Has `callback` called once, by the [`Self::is_active`] or [`Self::wait`] that finds it complete.
    /// It gets the run time, with any new values, or the error.
    pub fn on_completion(mut self, callback: impl FnOnce(Result<&Runtime>) + 'a) -> Self {
        self.callbacks.push(Box::new(callback));
        self
    }

    /// Moves it on, and says whether it is still under way. A failure ends it, and [`Self::wait`] then gives that.
    pub fn is_active(&mut self) -> bool {
        self.advance(false).is_none()
    }

    /// Waits until it is complete. A failure also goes to the run time's [handlers](Runtime::register_error_handler).
    pub fn wait(mut self) -> Result<()> {
        self.advance(true).unwrap_or(Ok(()))
    }

    fn advance(&mut self, waits: bool) -> Option<Result<()>> {
        if self.result.is_none() {
            let is_over = match &mut self.work {
                Work::Barrier(_, pending) if waits => pending.wait_in_place().map(|()| true),
                Work::Barrier(_, pending) => pending.test(),
                Work::Modex(runtime) => runtime.advance_modex(waits),
            };
            self.result = (is_over != Ok(false))
                .then(|| is_over.map(drop).inspect_err(|error: &Error| _ = self.work.runtime().offer(error)));
        }
        let result = self.result.clone()?;
        self.callbacks.drain(..).for_each(|callback| callback(result.clone().map(|()| self.work.runtime())));
        Some(result)
    }
}

impl Work<'_> {
    fn runtime(&self) -> &Runtime {
        match self {
            Self::Barrier(runtime, _) => runtime,
            Self::Modex(runtime) => runtime,
        }
    }
}

impl fmt::Debug for Collective<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Collective").field("result", &self.result).finish_non_exhaustive()
    }
}
