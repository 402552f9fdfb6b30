//! The blocking mode.

use std::any::Any;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;

use super::stop::{FastPathStop, Stop, out_of_line};
use super::{Called, Calls, Mode, checked, nonblocking};
use crate::api::{MPI_Comm, MPI_Datatype, MPI_Info, MPI_Request};
use crate::comm::checked::CallMode;
use crate::comm::{Communicator, inbox};
use crate::data::{Derived, Sealed};
use crate::diagnostics::{self, Site, Tracked};
use crate::error::{Error, Result};
use crate::lifecycle::CallGuard;
use crate::request::operation::{Kind, Operation, fast_path_for};
use crate::request::tracking;

pub(crate) struct Blocking<'g, S = Error> {
    guard: &'g CallGuard,
    operation: &'static str,
    datatypes: Vec<Derived>,
    stop: PhantomData<S>,
}

impl<'g, S> Blocking<'g, S> {
    #[inline(always)]
    pub(crate) fn new(guard: &'g CallGuard, operation: &'static str) -> Self {
        Self { guard, operation, datatypes: Vec::new(), stop: PhantomData }
    }
}

impl<S: Stop> Mode for Blocking<'_, S> {
    type Stop = S;
    const IS_BLOCKING: bool = true;
    const MAY_ACCELERATE: bool = !S::FAST_PATH;

    #[inline(always)]
    fn guard(&self) -> &CallGuard {
        self.guard
    }

    #[inline(always)]
    fn post(
        &mut self,
        comm: &Communicator,
        calls: Calls<
            impl FnOnce(&CallGuard, MPI_Comm) -> Called,
            impl Fn(MPI_Comm, *mut MPI_Request) -> Called + 'static,
            impl FnOnce(MPI_Comm, MPI_Info, *mut MPI_Request) -> Called,
        >,
    ) -> Result<(), S> {
        match (calls.blocking)(self.guard, comm.as_raw()) {
            Ok(()) => Ok(()),
            Err(error) => Err(S::from_api(self.operation, error)),
        }
    }

    #[inline(always)]
    fn keep(&mut self, _: impl Any) {}

    fn keep_datatype(&mut self, datatype: Derived) -> MPI_Datatype {
        let raw = datatype.raw();
        self.datatypes.push(datatype);
        raw
    }

    fn before(&mut self, step: impl Fn() + 'static) {
        step();
    }

    fn after(&mut self, step: impl Fn() + 'static) {
        step();
    }
}

impl Communicator {
    /// Runs one of the [`ops`](crate::ops) in blocking mode, and gives back its buffers when it is complete.
    ///
    /// Calls the operation's blocking procedure, such as `MPI_Allreduce`. Collective if the operation is.
    ///
    /// # Errors
    /// Those that the operation lists for its arguments, and the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline(always)]
    pub fn run<O: Operation>(&self, mut operation: O) -> Result<O::Output> {
        self.execute(&mut operation)?;
        // SAFETY: the operation is never used or dropped again.
        Ok(unsafe { ptr::read(ManuallyDrop::new(operation).output(Sealed)) })
    }

    /// [`Self::run`], for a caller that does not need the buffers back.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn execute<O: Operation>(&self, operation: &mut O) -> Result<()> {
        let attempt = match fast_path_for::<O>(self) {
            Some(fast_path) => {
                // The fast path never calls `keep_datatype`, so there is nothing to drop. Saying so keeps the mode out
                // of memory.
                let mut mode = ManuallyDrop::new(Blocking::new(fast_path, O::NAME));
                // SAFETY: the operation stays borrowed until its call has returned.
                unsafe { operation.post(self, &mut *mode) }
            }
            None => Err(FastPathStop::TryAgain),
        };
        let error = match attempt {
            Ok(()) => return Ok(()),
            Err(FastPathStop::Failed(error)) => error,
            Err(FastPathStop::TryAgain) => {
                let site = diagnostics::caller();
                // SAFETY: posting drops no part of an operation.
                match unsafe { out_of_line(operation, |moved| execute_slowly(self, moved, site)) } {
                    Ok(()) => return Ok(()),
                    Err(error) => error,
                }
            }
        };
        Err(*error)
    }
}

#[cold]
#[inline(never)]
fn execute_slowly<O: Operation>(comm: &Communicator, operation: &mut O, site: Site) -> Result<(), Box<Error>> {
    let turn = comm.take_turn_if(O::KIND == Kind::Collective, O::NAME, site).map_err(Error::from)?;
    let guard = turn.guard();
    if O::KIND == Kind::Collective {
        inbox::before_blocking(guard);
    }
    checked::compare(guard, comm, CallMode::Blocking, operation)?;
    if O::KIND == Kind::Send && (inbox::is_in_use() || Tracked::follows_messages()) {
        nonblocking::start_and_wait(guard, comm, operation)?;
    } else {
        // SAFETY: the operation stays borrowed until its calls have returned.
        unsafe { operation.post(comm, &mut Blocking::<Error>::new(guard, O::NAME)) }?;
    }
    if guard.is_recorded() {
        diagnostics::add_bytes(tracking::bytes_of_blocking(operation));
    }
    Ok(())
}
