//! A started operation.

use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::time::Duration;
use std::{fmt, ptr, thread};

use super::Outcome;
use super::flight::Flight;
use super::start::start;
use crate::api::{self, MPI_STATUS_IGNORE, MPI_Status};
use crate::lifecycle::{self, Hold, Pass};
use crate::ops::form::{failed, out_of_line};
use crate::ops::{BufferMut, Operation, Sealed};
use crate::{Communicator, Error, Result, Status};

/// How long a drop waits before it is put off, where it [may be](lifecycle::should_not_wait).
const PATIENCE: Duration = Duration::from_secs(2);

/// Who sees a [`Pending`] operation through if it is dropped: itself ([`Owned`]), or a scope
/// ([`Scoped`](super::Scoped)).
pub trait Home: Sized {
    /// Whether the flight is stored elsewhere. If not, taking its address would force it out of registers.
    #[doc(hidden)]
    const IS_ELSEWHERE: bool;

    #[doc(hidden)]
    fn with_flight<R>(&mut self, _: Sealed, action: impl FnOnce(&mut Flight) -> R) -> R;

    /// Ends the flight. `quickly` says that it has no `extra`, and that the caller is in the fast lane.
    ///
    /// # Safety
    /// It is over.
    #[doc(hidden)]
    unsafe fn leave(self, quickly: bool);

    /// # Safety
    /// `output` is this flight's.
    #[doc(hidden)]
    unsafe fn abandon<T>(self, output: MaybeUninit<T>);
}

/// The [`Home`] of an operation that owns its buffers. Dropping one cancels it if it is a receive, and waits.
pub struct Owned {
    flight: Flight,
    hold: Hold,
}

impl Home for Owned {
    const IS_ELSEWHERE: bool = false;

    #[inline(always)]
    fn with_flight<R>(&mut self, _: Sealed, action: impl FnOnce(&mut Flight) -> R) -> R {
        action(&mut self.flight)
    }

    #[inline(always)]
    unsafe fn leave(self, quickly: bool) {
        let Self { flight, hold } = self;
        flight.end(quickly);
        if quickly {
            hold.drop_in_fast_lane();
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn abandon<T>(mut self, output: MaybeUninit<T>) {
        // SAFETY: an owned flight's output is `'static`.
        unsafe { self.flight.keep_output(output) };
        let mut cancelled = false;
        if !self.flight.is_over() {
            lifecycle::abort_if_unwinding();
            if lifecycle::should_not_wait()
                && let Ok(_pass) = Pass::to_clean_up()
            {
                // SAFETY: inside the gate.
                unsafe {
                    self.flight.cancel_and_wait_for(if lifecycle::has_chores() { Duration::ZERO } else { PATIENCE })
                };
                cancelled = true;
            }
        }
        let is_over = self.flight.is_over();
        let finish = move || {
            let Ok(pass) = Pass::to_finish() else { return mem::forget(self) };
            // SAFETY: inside the gate.
            unsafe {
                if !cancelled {
                    self.flight.cancel();
                }
                if thread::panicking() {
                    self.flight.wait_while_failing()
                } else {
                    self.flight.wait(MPI_STATUS_IGNORE)
                }
                drop(pass);
                self.leave(false);
            }
        };
        if is_over { lifecycle::release(finish) } else { lifecycle::release_collectively(finish) }
    }
}

/// An operation that has been started, and holds its buffers until it is complete.
///
/// `T` is what it then gives back. What dropping it does depends on its [`Home`].
#[doc(alias = "MPI_Request")]
pub struct Pending<T, H: Home = Owned> {
    home: ManuallyDrop<H>,
    output: MaybeUninit<T>,
}

impl Communicator {
    /// Starts an operation that owns its buffers. For borrowed ones, see [`scope`](crate::scope).
    ///
    /// ```
    /// # use cobre_mpi::{ReduceOp, ops::Allreduce};
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let pending = world.start(Allreduce::new(vec![1.5; 4], vec![0.0; 4], ReduceOp::Max))?;
    /// // Do other work here.
    /// let (_send, greatest) = pending.wait()?;
    /// assert_eq!(greatest, [1.5; 4]);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    #[inline(always)]
    pub fn start<O: Operation<Output: 'static>>(&self, operation: O) -> Result<Pending<O::Output>> {
        // SAFETY: the output borrows nothing that could end.
        unsafe { self.start_unchecked(operation) }
    }

    /// # Safety
    /// What the output borrows is left alone until the operation is complete.
    #[inline(always)]
    pub(crate) unsafe fn start_unchecked<O: Operation>(&self, operation: O) -> Result<Pending<O::Output>> {
        // SAFETY: as for this function.
        unsafe {
            start::<O, true, _>(self, operation, |flight, hold| Owned { flight, hold: hold.expect("it was asked for") })
        }
    }
}

impl<T> Pending<T> {
    #[inline(always)]
    pub(super) fn owned(flight: Flight, hold: Hold, output: MaybeUninit<T>) -> Self {
        Self::new(Owned { flight, hold }, output)
    }

    pub(super) fn flight(&self) -> &Flight {
        &self.home.flight
    }

    /// Forgets the output, and with it any borrows.
    #[cfg(feature = "ferrompi-requests")]
    #[inline(always)]
    pub(crate) fn without_output(self) -> Pending<()> {
        Pending::new(self.into_parts().0, MaybeUninit::new(()))
    }
}

impl<T, H: Home> Pending<T, H> {
    #[inline(always)]
    pub(super) fn new(home: H, output: MaybeUninit<T>) -> Self {
        Self { home: ManuallyDrop::new(home), output }
    }

    #[inline(always)]
    pub(super) fn into_parts(self) -> (H, MaybeUninit<T>) {
        let this = ManuallyDrop::new(self);
        // SAFETY: `this` is never used or dropped again.
        unsafe { (ptr::read(&*this.home), ptr::read(&this.output)) }
    }

    #[inline(always)]
    pub(super) fn with_flight<R>(&mut self, action: impl FnOnce(&mut Flight) -> R) -> R {
        self.home.with_flight(Sealed, action)
    }

    /// The output, unless MPI is using it.
    pub(super) fn idle_output(&mut self) -> Option<&mut T> {
        // SAFETY: it was initialised all along.
        self.with_flight(|flight| flight.is_over()).then(|| unsafe { self.output.assume_init_mut() })
    }

    /// # Safety
    /// The flight is over.
    #[inline(always)]
    pub(super) unsafe fn into_output(self, quickly: bool) -> T {
        let (home, output) = self.into_parts();
        // SAFETY: as for this function.
        unsafe {
            home.leave(quickly);
            output.assume_init()
        }
    }
}

impl<T: Outcome, H: Home> Pending<T, H> {
    /// Waits until the operation is complete, and gives back its buffers.
    #[doc(alias = "MPI_Wait")]
    #[inline(always)]
    pub fn wait(self) -> Result<T> {
        let mut this = ManuallyDrop::new(self);
        if !(lifecycle::in_fast_lane() && this.with_flight(|flight| flight.extra.is_none())) {
            // SAFETY: `this` is never dropped, so a panic leaks it.
            let waited = unsafe { out_of_line(&mut *this, Self::wait_unhurried) };
            let this = ManuallyDrop::into_inner(this);
            // SAFETY: a wait that succeeds ends the flight.
            return waited.map(|()| unsafe { this.into_output(false) }).map_err(|error| *error);
        }
        let mut raw = MaybeUninit::uninit();
        let status = if T::HAS_STATUS { raw.as_mut_ptr() } else { MPI_STATUS_IGNORE };
        // SAFETY: this thread may call MPI, and the flight's one request is complete afterwards, even if it failed.
        unsafe {
            let called = this.with_flight(|Flight { request, .. }| {
                if H::IS_ELSEWHERE { api::MPI_Wait(request, status) } else { api::MPI_Wait(&mut { *request }, status) }
            });
            let mut this = ManuallyDrop::into_inner(this);
            if let Err(error) = called {
                let name = this.with_flight(|flight| flight.label.name);
                drop(this.into_output(true));
                return Err(*failed(name, error));
            }
            let mut output = this.into_output(true);
            // If a test has completed it, this status is an empty one, and the real one has been recorded.
            if T::HAS_STATUS && Status::is_of_a_message(status) {
                output.record(status);
            }
            Ok(output)
        }
    }

    #[cold]
    #[inline(never)]
    fn wait_unhurried(&mut self) -> Result<(), Box<Error>> {
        Ok(self.wait_in_place()?)
    }

    pub(crate) fn wait_in_place(&mut self) -> Result<()> {
        self.advance(Flight::wait).map(drop)
    }

    /// Whether the operation is complete, in which case [`Pending::wait`] returns at once. Most libraries move data
    /// only during MPI calls, so calling this now and then helps a long transfer along.
    #[doc(alias = "MPI_Test")]
    pub fn test(&mut self) -> Result<bool> {
        self.advance(Flight::test)
    }

    /// Splits off the status as it stands, which is for the caller to fill in from now on.
    pub(super) fn without_status(self) -> (Pending<T::Buffers, H>, Option<Status>) {
        let (home, mut output) = self.into_parts();
        // SAFETY: the output is initialised, and is moved as mere bytes.
        unsafe {
            let (buffers, status) = T::parts(output.as_mut_ptr(), Sealed);
            (Pending::new(home, buffers.cast::<MaybeUninit<_>>().read()), status)
        }
    }

    /// Takes a step on the flight, and says whether it is over.
    pub(super) fn advance(&mut self, step: unsafe fn(&mut Flight, *mut MPI_Status)) -> Result<bool> {
        if !self.with_flight(|flight| flight.is_over()) {
            let _pass = Pass::to_finish()?;
            let mut raw = MPI_Status::default();
            // SAFETY: inside the gate.
            self.with_flight(|flight| unsafe { step(flight, &mut raw) });
            if let Some(output) = self.idle_output() {
                // SAFETY: inside the gate, and the step that ended the flight has filled it.
                unsafe { output.record(&raw) };
            }
        }
        self.with_flight(|flight| if flight.is_over() { flight.result().map(|()| true) } else { Ok(false) })
    }
}

impl<B: BufferMut, H: Home> Pending<(B, Status), H> {
    /// Gives up a receive, and gives back its buffer. If a message had already been matched, that is received as
    /// usual and its status comes too.
    #[doc(alias = "MPI_Cancel")]
    pub fn cancel(mut self) -> Result<(B, Option<Status>)> {
        let status = self.cancel_in_place()?;
        Ok((self.wait()?.0, status))
    }

    pub(super) fn cancel_in_place(&mut self) -> Result<Option<Status>> {
        self.advance(Flight::cancel_and_wait)?;
        Ok(self.idle_output().map(|output| output.1).filter(|status| *status != Status::NOTHING))
    }
}

impl<T, H: Home> Drop for Pending<T, H> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: neither field is used again, and they belong together.
        unsafe { ManuallyDrop::take(&mut self.home).abandon(ptr::read(&self.output)) }
    }
}

impl<T, H: Home> fmt::Debug for Pending<T, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
