//! The blocking form.
//!
//! It is laid out for the instruction counts in `benches/instructions.rs`. Only the usual case is inlined, and
//! nothing that it uses has its address taken, so the arguments stay in registers.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::ptr;

use super::form::{Called, Calls};
use super::{Form, Operation, Sealed};
use crate::api::{self, MPI_Comm, MPI_Request};
use crate::lifecycle::{self, Pass};
use crate::{Communicator, Error, Result};

#[derive(Default)]
struct Blocking<const HURRIED: bool> {
    /// What the hurried form's one call returned.
    called: Option<Called>,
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
        let Calls { operation, blocking, started: _started, persistent: _persistent } = calls;
        let called = blocking(comm.as_raw());
        if HURRIED {
            self.called = Some(called);
            return Ok(());
        }
        called.map_err(|error| Error::from_api(operation, error))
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
        let mut form = Blocking::<true>::default();
        // SAFETY: this thread may call MPI, and the operation stays borrowed until its call has returned.
        let checked = if lifecycle::in_fast_lane() { unsafe { operation.post(self, &mut form) } } else { Ok(()) };
        let error = match (checked, form.called) {
            (_, Some(Ok(()))) => return Ok(()),
            (_, Some(Err(error))) => failed(O::NAME, error),
            (Err(error), None) => boxed(error),
            (Ok(()), None) => match self.execute_moved(operation) {
                Ok(()) => return Ok(()),
                Err(error) => error,
            },
        };
        Err(*error)
    }

    #[inline(always)]
    fn execute_moved(&self, operation: &mut impl Operation) -> Result<(), Box<Error>> {
        // SAFETY: the original is not used until the copy is back, and posting drops no part of either.
        unsafe {
            let mut moved = ManuallyDrop::new(ptr::read(operation));
            let result = self.execute_unhurried(&mut *moved);
            ptr::write(operation, ManuallyDrop::into_inner(moved));
            result
        }
    }

    #[cold]
    #[inline(never)]
    fn execute_unhurried(&self, operation: &mut impl Operation) -> Result<(), Box<Error>> {
        let _pass = Pass::to_begin()?;
        // SAFETY: as above.
        Ok(unsafe { operation.post(self, &mut Blocking::<false>::default()) }?)
    }
}

#[cold]
#[inline(never)]
fn failed(operation: &str, error: api::Error) -> Box<Error> {
    Box::new(Error::from_api(operation, error))
}

#[cold]
#[inline(never)]
fn boxed(error: Error) -> Box<Error> {
    Box::new(error)
}
