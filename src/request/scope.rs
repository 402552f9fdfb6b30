//! Started operations on borrowed buffers.

use std::fmt;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};

use super::flight::Flight;
use super::slots::{FirstSlots, Place, Slots};
use super::start::start;
use super::{Home, Pending};
use crate::lifecycle::Hold;
use crate::ops::{Operation, Sealed};
use crate::{Communicator, Error, Result};

/// Runs `body`, in which operations can be started on borrowed buffers. All are complete when this returns.
///
/// If `body` gives `Ok`, the scope waits for every operation that is left, and gives the first error among those.
/// If it gives `Err`, the scope cancels the receives first. For an error type of your own, see [`try_scope`].
///
/// ```
/// use cobre_mpi::ops::{RecvFrom, SendTo};
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// # let (left, right) = (0, 0);
/// let (edge, mut ghost) = (vec![1.0; 8], vec![0.0; 8]);
/// cobre_mpi::scope(|s| {
///     let arriving = s.start(&world, RecvFrom::new(&mut ghost, left, 0))?;
///     s.start(&world, SendTo::new(&edge, right, 0))?;
///     // Compute the interior here.
///     let (ghost, status) = arriving.wait()?;
///     assert_eq!((ghost[0], status.count), (1.0, 8));
///     Ok(())
/// })?;
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[inline(always)]
pub fn scope<'env, T>(body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>) -> Result<T> {
    try_scope(body)
}

/// [`scope`] with any error type that ours converts to.
#[inline(always)]
pub fn try_scope<'env, T, E: From<Error>>(
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T, E>,
) -> Result<T, E> {
    struct WhenUnwinding<'a>(&'a Slots);
    impl Drop for WhenUnwinding<'_> {
        fn drop(&mut self) {
            // SAFETY: the body has ended, and no handle can leave it.
            let _ = unsafe { self.0.clear(true) };
        }
    }

    let hold = Hold::new();
    let mut first = FirstSlots::uninit();
    // SAFETY: `first` has no other use. Clearing the slots leaves nothing in them to drop.
    let scope = ManuallyDrop::new(Scope { slots: unsafe { Slots::new(&mut first) }, lifetimes: PhantomData });
    let guard = WhenUnwinding(&scope.slots);
    let result = body(&scope);
    mem::forget(guard);
    match result {
        Ok(value) if !scope.slots.need_clearing() => {
            drop(hold);
            Ok(value)
        }
        // SAFETY: as above.
        Ok(value) => unsafe { scope.slots.clear(false) }.map(|()| value).map_err(|error| (*error).into()),
        Err(error) => {
            // SAFETY: as above.
            let _ = unsafe { scope.slots.clear(true) };
            Err(error)
        }
    }
}

/// Starts operations whose buffers outlive it. See [`scope`].
pub struct Scope<'scope, 'env: 'scope> {
    slots: Slots,
    /// Neither may shrink, or a buffer could end before the scope.
    lifetimes: PhantomData<&'scope mut &'scope mut &'env ()>,
}

impl<'scope> Scope<'scope, '_> {
    /// Starts an operation. If its result is not needed, drop the handle: that never waits.
    #[inline(always)]
    pub fn start<O>(&'scope self, comm: &Communicator, operation: O) -> Result<Pending<O::Output, Scoped<'scope>>>
    where
        O: Operation<Output: 'scope>,
    {
        // SAFETY: the borrows last until the scope has ended every flight.
        unsafe {
            start::<O, false, _>(
                comm,
                operation,
                #[inline(always)]
                |flight, _| Scoped(self.slots.insert(flight)),
            )
        }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

/// The [`Home`] of an operation that a [`Scope`] started. Dropping one leaves it to the scope.
pub struct Scoped<'scope>(Place<'scope>);

impl Home for Scoped<'_> {
    const IS_ELSEWHERE: bool = true;

    #[inline(always)]
    fn with_flight<R>(&mut self, _: Sealed, action: impl FnOnce(&mut Flight) -> R) -> R {
        action(self.0.flight())
    }

    #[inline(always)]
    unsafe fn leave(self, quickly: bool) {
        self.0.take().end(quickly);
    }

    #[inline(always)]
    unsafe fn abandon<T>(mut self, output: MaybeUninit<T>) {
        // SAFETY: the output outlives the scope.
        unsafe { self.0.flight().keep_output(output) };
        self.0.let_stray();
    }
}
