//! The started form. Like the blocking one, it inlines only the usual case.

use std::any::Any;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ptr;

use super::flight::{Extra, Flight, Kind, Step};
use super::{Home, Pending};
use crate::api::{self, MPI_Comm, MPI_REQUEST_NULL, MPI_Request};
use crate::checked::{self, Call, Comparison, Verb};
use crate::lifecycle::{self, Hold, Pass};
use crate::ops::form::{Called, Calls, Form, boxed, failed, out_of_line};
use crate::ops::{Operation, Sealed};
use crate::{Communicator, Error, Result};

struct Started<const HURRIED: bool> {
    operation: &'static str,
    first: Option<Result<MPI_Request, api::Error>>,
    extra: Option<Box<Extra>>,
}

impl<const HURRIED: bool> Form for Started<HURRIED> {
    const BLOCKS: bool = false;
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
        let mut request = MaybeUninit::uninit();
        // SAFETY: a call that succeeds has made a request.
        let started = (calls.started)(comm.as_raw(), request.as_mut_ptr()).map(|()| unsafe { request.assume_init() });
        match started {
            _ if HURRIED => self.first = Some(started),
            Ok(_) if self.first.is_none() => self.first = Some(started),
            Ok(request) => self.extra.get_or_insert_default().steps.push(Step { request, replay: None }),
            Err(error) => {
                let error = Error::from_api(self.operation, error);
                let later = self.extra.iter_mut().flat_map(|extra| &mut extra.steps).map(|step| &mut step.request);
                for request in self.first.iter_mut().flatten().chain(later) {
                    // SAFETY: a live request, inside the gate.
                    let _ = unsafe { api::MPI_Wait(request, api::MPI_STATUS_IGNORE) };
                }
                return Err(error);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn keep(&mut self, thing: impl Any) {
        self.extra.get_or_insert_default().kept.push(Box::new(thing));
    }

    fn before(&mut self, step: impl Fn() + 'static) {
        step();
    }

    fn after(&mut self, step: impl Fn() + 'static) {
        self.extra.get_or_insert_default().after.push(Box::new(step));
    }
}

/// Starts an operation, and gives its flight a home. With `HOLD` it also makes the hold that it needs.
///
/// # Safety
/// The output is not touched, and what it borrows stays borrowed, until the flight is over.
#[inline(always)]
pub(super) unsafe fn start<O: Operation, const HOLD: bool, H: Home>(
    comm: &Communicator,
    operation: O,
    home: impl FnOnce(Flight, Option<Hold>) -> H,
) -> Result<Pending<O::Output, H>> {
    let mut operation = ManuallyDrop::new(operation);
    let mut form = Started::<true> { operation: O::NAME, first: None, extra: None };
    // SAFETY: this thread may call MPI, and the rest is as for this function.
    let checked = if lifecycle::in_fast_lane() { unsafe { operation.post(comm, &mut form) } } else { Ok(()) };
    let started = match (checked, form.first) {
        (_, Some(Ok(request))) => Ok((request, form.extra, HOLD.then(Hold::new_in_fast_lane))),
        (_, Some(Err(error))) => Err(failed(O::NAME, error)),
        (Err(error), None) => Err(boxed(error)),
        // SAFETY: posting drops no part of an operation, and the rest is as for this function.
        (Ok(()), None) => unsafe { out_of_line(&mut *operation, |operation| start_unhurried(comm, operation)) }
            .map(|(request, extra, hold)| (request, extra, HOLD.then_some(hold))),
    };
    match started {
        Ok((request, extra, hold)) => {
            let home = home(Flight::new(comm, &*operation, request, extra), hold);
            // SAFETY: the operation is never used or dropped again.
            Ok(Pending::new(home, unsafe { output_of(&mut *operation) }))
        }
        Err(error) => {
            drop(ManuallyDrop::into_inner(operation));
            Err(*error)
        }
    }
}

type Posted = (MPI_Request, Option<Box<Extra>>, Hold);

#[cold]
#[inline(never)]
unsafe fn start_unhurried<O: Operation>(comm: &Communicator, operation: &mut O) -> Result<Posted, Box<Error>> {
    let _pass = Pass::to_begin()?;
    let mut form = Started::<false> { operation: O::NAME, first: None, extra: None };
    if O::KIND == Kind::Collective && checked::is_on() {
        // SAFETY: inside the gate.
        let comparison =
            Comparison::post(comm, unsafe { Call::of(comm, Verb::Started, operation) })?.unless_faulty()?;
        form.first = Some(Ok(comparison.request));
        form.extra.get_or_insert_default().comparison = Some(Box::new(comparison));
    }
    // SAFETY: as for `start`.
    unsafe { operation.post(comm, &mut form) }.inspect_err(|_| {
        // The comparison may still be under way.
        mem::forget(form.extra.as_mut().map(|extra| extra.comparison.take()));
    })?;
    let mut flight =
        Flight::new(comm, operation, form.first.and_then(Result::ok).unwrap_or(MPI_REQUEST_NULL), form.extra);
    if flight.is_over() {
        flight.settle(MPI_REQUEST_NULL, Ok(()));
    }
    Ok((flight.request, flight.extra, Hold::new()))
}

/// Moves the output out as mere bytes: moving a `Box` or a `&mut` would claim that nothing else points there.
///
/// # Safety
/// The operation is never used or dropped again.
#[inline(always)]
pub(super) unsafe fn output_of<O: Operation>(operation: &mut O) -> MaybeUninit<O::Output> {
    // SAFETY: as for this function.
    unsafe { ptr::from_mut(operation.output(Sealed)).cast::<MaybeUninit<O::Output>>().read() }
}
