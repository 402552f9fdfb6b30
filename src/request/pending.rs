//! A nonblocking operation that has been started.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::{fmt, ptr};

use super::mode::stop::{boxed_from_api, out_of_line};
use super::outcome::Outcome;
use super::owned::Owned;
use super::raw::RawRequest;
use super::status::Status;
use crate::api::{self, MPI_STATUS_IGNORE, MPI_Status};
use crate::comm::inbox::Header;
use crate::data::{BufferMut, Sealed};
use crate::diagnostics::{self, Call, Site};
use crate::error::{Error, Result};
use crate::lifecycle::CallGuard;

/// Who completes a [`Pending`] operation if it is dropped: the operation itself ([`Owned`]), or a scope
/// ([`Scoped`](super::Scoped)). Other crates cannot implement this trait.
pub trait Home: Sized {
    /// Whether the request is stored elsewhere. If not, taking its address would force it out of registers.
    #[doc(hidden)]
    const IS_ELSEWHERE: bool;

    #[doc(hidden)]
    fn request(&mut self, _: Sealed) -> &mut RawRequest;

    /// Drops the request.
    ///
    /// # Safety
    /// MPI has completed it.
    #[doc(hidden)]
    unsafe fn end(self, _: Sealed);

    /// Drops a request that has no `extra`, on the fast path.
    ///
    /// # Safety
    /// MPI has completed it.
    #[doc(hidden)]
    unsafe fn end_plain(self);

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
pub(super) type Progress = fn(&mut RawRequest, &CallGuard) -> MPI_Status;

impl<T> Pending<T> {
    pub(super) fn request(&self) -> &RawRequest {
        &self.home.request
    }

    /// Forgets the output, and with it any borrows.
    #[cfg(feature = "ferrompi-requests")]
    #[inline(always)]
    pub(crate) fn without_output(self) -> Pending<()> {
        let (home, _) = self.into_parts();
        Pending::new(home, MaybeUninit::new(()))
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
    pub(super) fn request_mut(&mut self) -> &mut RawRequest {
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
    #[inline(always)]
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
        let mut this = ManuallyDrop::new(self);
        // Both ways stand in one function, since the compiler then sees which `Result` each gives.
        let fast_path = match CallGuard::at_once(false) {
            Some(fast_path) if this.request_mut().extra.is_none() => fast_path,
            _ => {
                let site = diagnostics::caller();
                // SAFETY: `this` is never dropped, so a panic leaks it.
                let waited = unsafe { out_of_line(&mut *this, |moved| moved.wait_slowly(site)) };
                let this = ManuallyDrop::into_inner(this);
                // SAFETY: a wait that succeeds completes the request.
                return waited.map(|()| unsafe { this.into_output() }).map_err(|error| *error);
            }
        };
        let (home, output) = ManuallyDrop::into_inner(this).into_parts();
        let mut home = ManuallyDrop::new(home);
        let mut raw = MaybeUninit::uninit();
        let request = home.request(Sealed);
        // ferrompi's requests have no output, whatever their operation.
        let element_size = if size_of::<T>() == 0 { request.label.element_size } else { T::ELEMENT_SIZE };
        let status = if element_size.is_some() { raw.as_mut_ptr() } else { MPI_STATUS_IGNORE };
        // SAFETY: a live or null request, which is complete afterwards even if it has failed.
        unsafe {
            // Nothing reads the handle again. It is not copied only where that saves a step.
            let called = if H::IS_ELSEWHERE && !cfg!(feature = "portable") {
                api::MPI_Wait(&mut request.current, status)
            } else {
                api::MPI_Wait(&mut { request.current }, status)
            };
            let label = request.label;
            if let Err(error) = called {
                ManuallyDrop::into_inner(home).end_plain();
                drop(output.assume_init());
                return Err(*boxed_from_api(label.name, error));
            }
            ManuallyDrop::into_inner(home).end_plain();
            let mut output = output.assume_init();
            // If a test has completed the request, this status is an empty one, and the real one has been recorded.
            if let Some(size) = element_size
                && Status::is_of_a_message(status)
            {
                Header::of(fast_path, status).check_is_whole(label.name, size)?;
                output.record(fast_path, status);
            }
            Ok(output)
        }
    }

    #[cold]
    #[inline(never)]
    fn wait_slowly(&mut self, site: Site) -> Result<(), Box<Error>> {
        self.advance("wait", site, RawRequest::wait)?;
        Ok(())
    }

    #[track_caller]
    pub(crate) fn wait_in_place(&mut self) -> Result<()> {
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
    #[inline]
    pub(super) fn advance(&mut self, name: &'static str, site: Site, progress: Progress) -> Result<bool> {
        if !self.request_mut().is_complete() {
            let guard = Call::under(CallGuard::to_finish()?, name, site);
            let status = progress(self.request_mut(), &guard);
            if guard.is_recorded() {
                self.request_mut().describe_call(&guard);
            }
            let Some(output) = self.idle_output() else { return Ok(false) };
            // SAFETY: the call that completed the request has filled the status.
            unsafe { output.record(&guard, &status) };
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
