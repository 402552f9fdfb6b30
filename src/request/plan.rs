//! The persistent form.

use std::any::Any;
use std::mem::ManuallyDrop;

use super::flight::{Extra, Flight, Kind, Step};
use super::start::output_of;
use super::{Outcome, Pending};
use crate::api::{self, MPI_Comm, MPI_REQUEST_NULL, MPI_Request};
use crate::checked::{self, Verb};
use crate::lifecycle::{Hold, Pass};
use crate::ops::form::{Called, Calls, Form};
use crate::ops::{BufferMut, Operation, Sealed};
use crate::{Communicator, Error, MpiErrorClass, Result, Status, library};

/// An operation that is checked once and carried out in many rounds, on every library.
///
/// It owns its buffers, and lends them between rounds. Ranks may start their plans in different orders.
/// Dropping it during a round cancels a receive, and waits.
///
/// ```
/// # use cobre_mpi::{ReduceOp, ops::Allreduce};
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// let mut plan = world.persistent(Allreduce::new(vec![0], vec![0], ReduceOp::Max))?;
/// for round in 0..3 {
///     plan.buffers()?.0[0] = round;
///     plan.start()?;
///     let (_send, greatest) = plan.wait()?;
///     assert_eq!(greatest[0], round);
/// }
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Plan<T>(Pending<T>);

impl Communicator {
    /// Makes a plan of an operation that owns its buffers. For a collective, this is collective too.
    pub fn persistent<O: Operation<Output: 'static>>(&self, operation: O) -> Result<Plan<O::Output>> {
        // SAFETY: the output borrows nothing that could end.
        unsafe { self.persistent_unchecked(operation) }
    }

    /// # Safety
    /// What the output borrows outlives the plan, and is left alone during rounds.
    pub(crate) unsafe fn persistent_unchecked<O: Operation>(&self, mut operation: O) -> Result<Plan<O::Output>> {
        if O::KIND == Kind::Matched {
            return Err(Error::NotSupported("a message is received once, so mrecv has no persistent form".into()));
        }
        let _pass = Pass::to_begin()?;
        if O::KIND == Kind::Collective && checked::is_on() {
            // SAFETY: inside the gate.
            unsafe { checked::compare(self, Verb::Planned, &mut operation) }?;
        }
        let mut operation = ManuallyDrop::new(operation);
        let mut form = Persistent { operation: O::NAME, extra: Box::default(), duplicate: None };
        // SAFETY: inside the gate, and the plan keeps the output from now on.
        if let Err(error) = unsafe { operation.post(self, &mut form) } {
            drop((form, ManuallyDrop::into_inner(operation)));
            return Err(error);
        }
        let duplicate = form.duplicate.take();
        form.keep(duplicate);
        let flight = Flight::new(self, &*operation, MPI_REQUEST_NULL, Some(form.extra));
        // SAFETY: the operation is never used or dropped again.
        Ok(Plan(Pending::owned(flight, Hold::new(), unsafe { output_of(&mut *operation) })))
    }
}

impl<T: Outcome> Plan<T> {
    /// Starts a round. It is an error if one is under way.
    #[doc(alias = "MPI_Start")]
    pub fn start(&mut self) -> Result<()> {
        let _pass = Pass::to_begin()?;
        self.buffers()?;
        // SAFETY: inside the gate, and no round is under way.
        self.0.with_flight(|flight| unsafe { flight.restart() })
    }

    /// Waits for the round to end, if one is under way, and lends the buffers.
    pub fn wait(&mut self) -> Result<T::Slices<'_>> {
        self.0.advance(Flight::wait)?;
        self.buffers()
    }

    /// Starts a round and waits for it.
    pub fn run(&mut self) -> Result<T::Slices<'_>> {
        self.start()?;
        self.wait()
    }

    /// Whether the round has ended. See [`Pending::test`].
    pub fn test(&mut self) -> Result<bool> {
        self.0.test()
    }

    /// Whether a round has been started, and not yet been found to have ended.
    pub fn is_active(&self) -> bool {
        !self.0.flight().is_over()
    }

    /// Lends the buffers. It is an error if a round is under way.
    pub fn buffers(&mut self) -> Result<T::Slices<'_>> {
        let name = self.0.flight().label.name;
        let active =
            || Error::invalid(MpiErrorClass::Request, name, "the plan's round is under way; wait for it first");
        Ok(self.0.idle_output().ok_or_else(active)?.slices(Sealed))
    }

    /// Waits like [`Plan::wait`], ends the plan, and gives back its buffers.
    pub fn into_buffers(self) -> Result<T> {
        self.0.wait()
    }

    #[cfg(feature = "ferrompi-requests")]
    pub(crate) fn without_output(self) -> Plan<()> {
        Plan(self.0.without_output())
    }
}

impl<B: BufferMut> Plan<(B, Status)> {
    /// Ends a receive's round early. See [`Pending::cancel`].
    pub fn cancel(&mut self) -> Result<Option<Status>> {
        if self.is_active() { self.0.cancel_in_place() } else { Ok(None) }
    }
}

struct Persistent {
    operation: &'static str,
    extra: Box<Extra>,
    /// Where emulated collectives run. Nonblocking ones match by their order, so each plan needs its own.
    duplicate: Option<Communicator>,
}

impl Form for Persistent {
    const BLOCKS: bool = false;

    fn post(
        &mut self,
        comm: &Communicator,
        calls: Calls<
            impl FnOnce(MPI_Comm) -> Called,
            impl Fn(MPI_Comm, *mut MPI_Request) -> Called + 'static,
            impl FnOnce(MPI_Comm, *mut MPI_Request) -> Called,
        >,
    ) -> Result<()> {
        let Calls { collective, started, persistent, .. } = calls;
        let mut request = MPI_REQUEST_NULL;
        let native = collective.is_none_or(library::trusts_persistent).then(|| persistent(comm.as_raw(), &mut request));
        let replay_on = match native {
            Some(Ok(())) => collective.is_none().then(|| comm.as_raw()),
            None | Some(Err(api::Error::FeatureLevel(_))) => {
                let duplicate = self.duplicate.take().map_or_else(|| comm.duplicate(), Ok)?;
                Some(self.duplicate.insert(duplicate).as_raw())
            }
            Some(Err(error)) => return Err(Error::from_api(self.operation, error)),
        };
        let replay = replay_on.map(|comm| Box::new(move |request| started(comm, request)) as _);
        self.extra.steps.push(Step { request, replay });
        Ok(())
    }

    fn keep(&mut self, thing: impl Any) {
        self.extra.kept.push(Box::new(thing));
    }

    fn before(&mut self, step: impl Fn() + 'static) {
        self.extra.before.push(Box::new(step));
    }

    fn after(&mut self, step: impl Fn() + 'static) {
        self.extra.after.push(Box::new(step));
    }
}
