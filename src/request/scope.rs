//! Nonblocking operations on borrowed buffers.

use std::fmt;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};

use super::pending::Home;
#[cfg(doc)]
use super::pending::Pending;
use super::raw::RawRequest;
use super::slots::{Ending, FirstSlots, SlotHandle, Slots};
use crate::data::Sealed;
use crate::diagnostics::{self};
use crate::error::{Error, Result};
use crate::lifecycle::FinalizeGuard;
use crate::lifecycle::current::Site;

/// Runs `body`, in which nonblocking operations can be started on borrowed buffers. All of them are complete when this
/// returns, which is why they may borrow.
///
/// If `body` gives `Ok`, the scope calls `MPI_Wait` for every operation that is left. If `body` gives `Err`, the scope
/// first calls `MPI_Cancel` for the receives, and a message that one of them turns out to have goes to the next
/// matching receive. A scope of more than 16 operations may have found some complete before, and their messages stay in
/// their buffers. If an operation then stays incomplete, the scope prints the error after ten seconds, and ends the job
/// after a minute. The scope itself is not collective.
///
/// ```
/// use cobre_mpi::ops::{RecvFrom, SendTo};
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// # let left = 0;
/// # let right = 0;
/// let edge = vec![1.0; 8];
/// let mut ghost = vec![0.0; 8];
/// cobre_mpi::scope(|s| {
///     let arriving = s.start(&world, RecvFrom::new(&mut ghost, left, 0))?;
///     // The send's handle is not needed: the scope waits for the send.
///     s.start(&world, SendTo::new(&edge, right, 0))?;
///     // Compute the interior here.
///     let (ghost, status) = arriving.wait()?;
///     assert_eq!((ghost[0], status.count), (1.0, 8));
///     Ok(())
/// })?;
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
///
/// # Errors
/// The error of `body`, or else the first error among the operations that were left. For an error type of your own, see
/// [`try_scope`].
#[track_caller]
#[inline(always)]
pub fn scope<'env, T>(body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>) -> Result<T> {
    try_scope(body)
}

/// Does what [`scope`] does, for a `body` with any error type that [`Error`] converts to. Not collective.
///
/// A window has [`try_fence`](crate::rma::Window::try_fence) and [`try_passive`](crate::rma::Window::try_passive).
///
/// # Errors
/// The error of `body`, or else the first error among the operations that were left.
#[track_caller]
#[inline(always)]
pub fn try_scope<'env, T, E: From<Error> + fmt::Debug>(
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T, E>,
) -> Result<T, E> {
    struct WhenUnwinding<'a>(&'a Slots, Site);
    impl Drop for WhenUnwinding<'_> {
        #[inline(always)]
        fn drop(&mut self) {
            // SAFETY: the body has ended, and no handle can leave it.
            let _ = unsafe { self.0.clear(Ending::Failure(None), self.1) };
        }
    }

    let keeps_running = FinalizeGuard::new();
    let mut first = FirstSlots::uninit();
    // SAFETY: `first` has no other use. Clearing the slots leaves nothing in them to drop.
    let scope = ManuallyDrop::new(Scope { slots: unsafe { Slots::new(&mut first) }, lifetimes: PhantomData });
    let site = diagnostics::caller();
    let when_unwinding = WhenUnwinding(&scope.slots, site);
    let result = body(&scope);
    match result {
        Ok(value) => {
            mem::forget(when_unwinding);
            if !scope.slots.need_clearing() {
                drop(keeps_running);
                return Ok(value);
            }
            // SAFETY: the body has ended, and no handle can leave it.
            match unsafe { scope.slots.clear(Ending::Success, site) } {
                Ok(()) => Ok(value),
                Err(error) => Err((*error).into()),
            }
        }
        Err(error) => {
            // The error's `Debug` may panic.
            let text = text_of(&error);
            mem::forget(when_unwinding);
            // SAFETY: the body has ended, and no handle can leave it.
            let _ = unsafe { scope.slots.clear(Ending::Failure(Some(&text)), site) };
            Err(error)
        }
    }
}

#[cold]
fn text_of(error: &dyn fmt::Debug) -> String {
    format!("{error:?}")
}

/// Starts nonblocking operations whose buffers outlive it. See [`scope`].
pub struct Scope<'scope, 'env: 'scope> {
    slots: Slots,
    /// Neither may shrink, or a buffer could end before the scope.
    lifetimes: PhantomData<&'scope mut &'scope mut &'env ()>,
}

impl<'scope> Scope<'scope, '_> {
    /// Whether it has so many requests that they must be counted.
    #[inline]
    pub(crate) fn has_many(&self) -> bool {
        self.slots.has_many()
    }

    /// Takes charge of a request.
    #[inline(always)]
    pub(crate) fn adopt(&'scope self, request: RawRequest) -> Scoped<'scope> {
        Scoped(self.slots.insert(request))
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

/// The [`Home`] of an operation that a [`Scope`] started.
///
/// Dropping such a [`Pending`] never waits. It leaves the operation for the scope to complete.
pub struct Scoped<'scope>(SlotHandle<'scope>);

impl Home for Scoped<'_> {
    #[inline]
    fn request(&mut self, _: Sealed) -> &mut RawRequest {
        self.0.request()
    }

    #[inline]
    unsafe fn end(self, _: Sealed) {
        drop(self.0.take());
    }

    #[inline(always)]
    unsafe fn end_plain(self, _: Sealed) {
        self.0.take().end_plain();
    }

    #[inline]
    unsafe fn abandon<T>(mut self, output: MaybeUninit<T>) {
        // SAFETY: the output outlives the scope.
        unsafe { self.0.request().keep_output(output) };
        self.0.detach();
    }
}
