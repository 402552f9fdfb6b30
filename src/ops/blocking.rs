//! The blocking form.
//!
//! It is laid out for the instruction counts in `benches/instructions.rs`. Only the usual case is inlined, and
//! nothing that it uses has its address taken, so the arguments stay in registers.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::ptr;

use super::form::{Called, Calls, boxed, failed, out_of_line};
use super::{Form, Operation, Sealed, envelope};
use crate::api::{MPI_Comm, MPI_Request};
use crate::checked::{self, Verb};
use crate::lifecycle::{self, Pass};
use crate::request::Kind;
use crate::{Communicator, Error, Result};

pub(super) struct Blocking<const HURRIED: bool> {
    operation: &'static str,
    /// What the hurried form's one call returned.
    called: Option<Called>,
}

impl<const HURRIED: bool> Blocking<HURRIED> {
    #[inline(always)]
    pub(super) fn new(operation: &'static str) -> Self {
        Self { operation, called: None }
    }
}

impl<const HURRIED: bool> Form for Blocking<HURRIED> {
    const BLOCKS: bool = true;
    const HURRIED: bool = HURRIED;

    #[inline(always)]
    fn post(
        &mut self,
        comm: &Communicator,
        calls: Calls<
            impl FnOnce(MPI_Comm) -> Called,
            impl Fn(MPI_Comm, *mut MPI_Request) -> Called + 'static,
            impl FnOnce(MPI_Comm, *mut MPI_Request) -> Called,
        >,
    ) -> Result<()> {
        let called = (calls.blocking)(comm.as_raw());
        if HURRIED {
            self.called = Some(called);
            return Ok(());
        }
        called.map_err(|error| Error::from_api(self.operation, error))
    }

    #[inline(always)]
    fn keep(&mut self, _: impl Any) {}

    fn before(&mut self, step: impl Fn() + 'static) {
        step();
    }

    fn after(&mut self, step: impl Fn() + 'static) {
        step();
    }
}

impl Communicator {
    /// Carries out an operation, and gives back its buffers when it is complete.
    #[inline(always)]
    pub fn run<O: Operation>(&self, mut operation: O) -> Result<O::Output> {
        self.execute(&mut operation)?;
        // SAFETY: the operation is never used or dropped again.
        Ok(unsafe { ptr::read(ManuallyDrop::new(operation).output(Sealed)) })
    }

    #[inline(always)]
    pub(crate) fn execute<O: Operation>(&self, operation: &mut O) -> Result<()> {
        let mut form = Blocking::<true>::new(O::NAME);
        // SAFETY: this thread may call MPI, and the operation stays borrowed until its call has returned.
        let checked = if lifecycle::in_fast_lane() { unsafe { operation.post(self, &mut form) } } else { Ok(()) };
        let error = match (checked, form.called) {
            (_, Some(Ok(()))) => return Ok(()),
            (_, Some(Err(error))) => failed(O::NAME, error),
            (Err(error), None) => boxed(error),
            // SAFETY: posting drops no part of an operation.
            (Ok(()), None) => match unsafe { out_of_line(operation, |operation| self.execute_unhurried(operation)) } {
                Ok(()) => return Ok(()),
                Err(error) => error,
            },
        };
        Err(*error)
    }

    #[cold]
    #[inline(never)]
    fn execute_unhurried<O: Operation>(&self, operation: &mut O) -> Result<(), Box<Error>> {
        let _pass = Pass::to_begin()?;
        if O::KIND == Kind::Collective && checked::is_on() {
            // SAFETY: inside the gate.
            unsafe { checked::compare(self, Verb::Called, operation) }?;
        }
        let _watch = checked::watch(|| envelope::describe(O::NAME, operation.envelope()));
        // SAFETY: as above.
        Ok(unsafe { operation.post(self, &mut Blocking::<false>::new(O::NAME)) }?)
    }
}
