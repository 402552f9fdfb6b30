//! A nonblocking operation that has been started.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::{fmt, ptr};

use super::outcome::Outcome;
use super::owned::Owned;
use super::raw::RawRequest;
use super::status::Status;
use crate::api::{MPI_STATUS_IGNORE, MPI_Status};
use crate::comm::inbox::Header;
use crate::data::{BufferMut, Sealed};
use crate::diagnostics::{self, Call};
use crate::error::{Error, Result};
use crate::lifecycle::current::Shortcut;
use crate::lifecycle::current::Site;
use crate::lifecycle::{CallGuard, Purpose};

/// Who completes a [`Pending`] operation if it is dropped: the operation itself ([`Owned`]), or a scope
/// ([`Scoped`](super::Scoped)). Other crates cannot implement this trait.
pub trait Home: Sized {
    #[doc(hidden)]
    fn request(&mut self, _: Sealed) -> &mut RawRequest;

    /// Drops the request.
    ///
    /// # Safety
    /// MPI has completed it.
    #[doc(hidden)]
    unsafe fn end(self, _: Sealed);

    /// Drops a request that has no work of ours, in a call that has had its guard at once.
    ///
    /// # Safety
    /// MPI has completed it.
    #[doc(hidden)]
    unsafe fn end_plain(self, _: Sealed);

    /// Sees to a request whose [`Pending`] is dropped.
    ///
    /// # Safety
    /// `output` is this request's.
    #[doc(hidden)]
    unsafe fn abandon<T>(self, output: MaybeUninit<T>);
}

/// The request of a nonblocking operation. It holds the operation's buffers until MPI has finished with them.
///
/// `T` is what it then gives back. [`Communicator::start`](crate::Communicator::start) and
/// [`Scope::start`](crate::Scope::start) make one, and what dropping it does depends on which did: see [`Owned`] and
/// [`Scoped`](super::Scoped).
///
/// None of its methods is collective, but a collective operation completes only if all ranks have started it.
#[doc(alias = "MPI_Request")]
pub struct Pending<T, H: Home = Owned> {
    home: ManuallyDrop<H>,
    output: MaybeUninit<T>,
}

/// One of [`RawRequest`]'s ways to make progress.
pub(super) type Progress = fn(&mut RawRequest, &CallGuard) -> Option<Header>;

impl<T> Pending<T> {
    pub(super) fn request(&self) -> &RawRequest {
        &self.home.request
    }

    /// Forgets the output, and with it any borrows.
    #[cfg(feature = "ferrompi-requests")]
    #[inline]
    pub(crate) fn without_output(self) -> Pending<()> {
        let (home, _) = self.into_parts();
        Pending::new(home, MaybeUninit::new(()))
    }
}

impl<T, H: Home> Pending<T, H> {
    #[inline]
    pub(crate) fn new(home: H, output: MaybeUninit<T>) -> Self {
        Self { home: ManuallyDrop::new(home), output }
    }

    #[inline]
    pub(super) fn into_parts(self) -> (H, MaybeUninit<T>) {
        let this = ManuallyDrop::new(self);
        // SAFETY: `this` is never used or dropped again.
        unsafe { (ptr::read(&*this.home), ptr::read(&this.output)) }
    }

    #[inline]
    pub(crate) fn request_mut(&mut self) -> &mut RawRequest {
        self.home.request(Sealed)
    }

    /// The output, unless MPI is using it.
    pub(super) fn idle_output(&mut self) -> Option<&mut T> {
        if !self.request_mut().is_complete() {
            return None;
        }
        // SAFETY: it was initialised all along.
        Some(unsafe { self.output.assume_init_mut() })
    }

    /// # Safety
    /// The request is complete.
    #[inline]
    pub(super) unsafe fn into_output(self) -> T {
        let (home, output) = self.into_parts();
        // SAFETY: MPI has finished with the request and the output.
        unsafe {
            home.end(Sealed);
            output.assume_init()
        }
    }
}

impl<T: Outcome, H: Home> Pending<T, H> {
    /// Waits until the operation is complete, and gives back its buffers. A receive gives its [`Status`] too.
    ///
    /// Calls `MPI_Wait`.
    ///
    /// # Errors
    /// The error with which the operation failed, such as class `Truncate` for a message that is longer than its
    /// buffer. The buffers are then dropped. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Wait")]
    #[track_caller]
    #[inline(always)]
    pub fn wait(self) -> Result<T> {
        let (home, output) = self.into_parts();
        let mut home = ManuallyDrop::new(home);
        let request = home.request(Sealed);
        let Some(guard) = CallGuard::at_once(Purpose::Other).filter(|_| request.work.is_none()) else {
            return Self::new(ManuallyDrop::into_inner(home), output).wait_slowly();
        };
        // ferrompi's requests have no output, whatever their operation.
        let element_size = if size_of::<T>() == 0 { request.label.element_size } else { T::ELEMENT_SIZE };
        let label = request.label;
        let mut status = MPI_Status::default();
        let wanted = if element_size.is_some() { &raw mut status } else { MPI_STATUS_IGNORE };
        let recorded = Shortcut::enter(guard, &label.name, true, diagnostics::caller(), request.envelope.as_subject());
        // SAFETY: afterwards MPI has finished with the request and the output, even if the wait has failed.
        let (called, mut output) = unsafe {
            let called = request.wait_for_plain_call(guard, wanted);
            ManuallyDrop::into_inner(home).end_plain(Sealed);
            (called, output.assume_init())
        };
        if let Err(error) = called {
            return Err(Error::from_shortcut(recorded, &label.name, error));
        }
        recorded.leave();
        // If a test has completed the request, this status has the wildcard tag, and the real one has been recorded.
        if let Some(size) = element_size.filter(|_| status.MPI_TAG >= 0) {
            // SAFETY: the receive has filled the status.
            let header = unsafe { Header::of(guard, &status) };
            header.check_is_whole(label.name, size)?;
            output.record(Some(header));
        }
        Ok(output)
    }

    #[track_caller]
    #[cold]
    fn wait_slowly(mut self) -> Result<T> {
        self.wait_in_place()?;
        // SAFETY: a wait that succeeds completes the request.
        Ok(unsafe { self.into_output() })
    }

    #[track_caller]
    pub(crate) fn wait_in_place(&mut self) -> Result<()> {
        let request = self.request_mut();
        if let Some(guard) = request.shortcut_for_stage() {
            let message = request.wait_for_stage(guard, diagnostics::caller());
            if let Some(output) = self.idle_output() {
                output.record(message);
                return self.request_mut().result();
            }
        }
        self.advance("wait", diagnostics::caller(), RawRequest::wait)?;
        Ok(())
    }

    /// Whether the operation is complete, in which case [`Pending::wait`] returns at once.
    ///
    /// Calls `MPI_Test`. Most libraries move data only during MPI calls, so calling this now and then helps a long
    /// transfer along.
    ///
    /// # Errors
    /// The error with which the operation failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Test")]
    #[track_caller]
    pub fn test(&mut self) -> Result<bool> {
        self.advance("test", diagnostics::caller(), RawRequest::test)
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

    /// If this is a receive of unknown length that has succeeded, puts its vector into the output.
    pub(super) fn take_arrived(&mut self) {
        if let Some(vector) = self.request_mut().take_vector() {
            // SAFETY: only a `RecvVec` has a vector, which is of its buffer's type.
            unsafe { vector.move_to(T::parts(self.output.as_mut_ptr(), Sealed).0.cast()) };
        }
    }

    /// Makes progress, and says whether the request is complete. `name` is the user's call.
    pub(super) fn advance(&mut self, name: &'static str, site: Site, progress: Progress) -> Result<bool> {
        if !self.request_mut().is_complete() {
            let guard = Call::under(CallGuard::to_finish()?, name, site);
            let message = progress(self.request_mut(), &guard);
            if guard.is_recorded() {
                self.request_mut().describe_call(&guard);
            }
            let Some(output) = self.idle_output() else { return Ok(false) };
            output.record(message);
            self.take_arrived();
            self.request_mut().note_reported();
        }
        self.request_mut().result()?;
        Ok(true)
    }
}

impl<B: BufferMut, H: Home> Pending<(B, Status), H> {
    /// Gives up a receive, and gives back its buffer. If a message had already been matched, that message is received
    /// as usual, and its status comes too.
    ///
    /// Calls `MPI_Cancel`, `MPI_Wait` and `MPI_Test_cancelled`.
    ///
    /// # Errors
    /// Those of [`Pending::wait`].
    #[doc(alias("MPI_Cancel", "MPI_Test_cancelled"))]
    #[track_caller]
    pub fn cancel(mut self) -> Result<(B, Option<Status>)> {
        let status = self.cancel_in_place()?;
        let (buffer, _) = self.wait()?;
        Ok((buffer, status))
    }

    /// For a receive that only this crate has tested. If it is complete and is dropped, its message is handed on too.
    pub(crate) fn note_unreported(&mut self) {
        if let Some(&mut (_, status)) = self.idle_output() {
            self.request_mut().note_unreported(status);
        }
    }

    #[track_caller]
    pub(super) fn cancel_in_place(&mut self) -> Result<Option<Status>> {
        self.advance("cancel", diagnostics::caller(), RawRequest::cancel_and_wait)?;
        match self.idle_output() {
            Some((_, status)) if *status != Status::NOTHING => Ok(Some(*status)),
            _ => Ok(None),
        }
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
