//! Nonblocking operations that own their buffers.

use std::mem::{self, MaybeUninit};
use std::thread;
use std::time::Duration;

use super::mode::nonblocking;
use super::operation::Operation;
use super::pending::{Home, Pending};
use super::raw::RawRequest;
use crate::comm::Communicator;
use crate::data::Sealed;
use crate::error::Result;
use crate::lifecycle::{self, CallGuard, FastPath, FinalizeGuard};

/// How long a drop waits before it is deferred, where it [may be](lifecycle::should_not_wait).
const TIME_BEFORE_DEFERRING: Duration = Duration::from_secs(2);

/// The [`Home`] of an operation that owns its buffers.
///
/// Dropping such a [`Pending`] cancels the operation if it is a receive, and waits until it is complete. In
/// [`Mpi::run`](crate::Mpi::run) at `Funneled` or below, a drop waits for at most two seconds, so that an `Err` can end
/// the job. The rest of the waiting is then done before the next MPI call.
pub struct Owned {
    pub(super) request: RawRequest,
    keeps_running: FinalizeGuard,
}

// Users' programs rely on it.
const _: fn(&Pending<Vec<u8>>) -> &(dyn Send + Sync) = |pending| pending;

impl Owned {
    #[inline(always)]
    pub(super) fn new(request: RawRequest, keeps_running: FinalizeGuard) -> Self {
        Self { request, keeps_running }
    }

    /// The rest of a drop, which may have been deferred.
    fn finish(mut self, is_cancelled: bool) {
        let Ok(guard) = CallGuard::to_finish() else {
            // MPI may still be using the buffers.
            return mem::forget(self);
        };
        if !is_cancelled {
            self.request.cancel(&guard);
        }
        if thread::panicking() {
            self.request.wait_while_failing(&guard);
        } else {
            self.request.wait(&guard);
        }
    }
}

impl Home for Owned {
    const IS_ELSEWHERE: bool = false;

    #[inline(always)]
    fn request(&mut self, _: Sealed) -> &mut RawRequest {
        &mut self.request
    }

    #[inline(always)]
    unsafe fn end(self, _: Sealed) {
        drop(self);
    }

    #[inline(always)]
    unsafe fn end_plain(self, fast_path: FastPath) {
        self.request.drop_plain();
        self.keeps_running.drop_on(fast_path);
    }

    #[cold]
    #[inline(never)]
    unsafe fn abandon<T>(mut self, output: MaybeUninit<T>) {
        // SAFETY: an owned operation's output is `'static`.
        unsafe { self.request.keep_output(output) };
        let mut is_cancelled = false;
        if !self.request.is_complete() {
            lifecycle::abort_if_unwinding();
            if lifecycle::should_not_wait()
                && let Ok(guard) = CallGuard::to_clean_up()
            {
                self.request.cancel(&guard);
                is_cancelled = true;
                // Once one drop has been deferred, the others do not each wait in turn.
                if !lifecycle::has_deferred_drops() {
                    self.request.wait_timeout(&guard, TIME_BEFORE_DEFERRING);
                }
            }
        }
        if self.request.is_complete() {
            lifecycle::release(move || self.finish(is_cancelled));
        } else {
            lifecycle::release_collectively(move || self.finish(is_cancelled));
        }
    }
}

impl Communicator {
    /// Starts one of the [`ops`](crate::ops) in nonblocking mode. The result holds the operation's buffers, and gives
    /// them back when you [wait](Pending::wait) for it.
    ///
    /// The operation must own its buffers. To lend it a slice, start it in a [`scope`](crate::scope).
    ///
    /// Calls the operation's nonblocking procedure, such as `MPI_Iallreduce`. Collective if the operation is.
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
    ///
    /// # Errors
    /// Those that the operation lists for its arguments, and the [usual errors](crate::Error#errors-of-every-call). The
    /// buffers are then dropped.
    #[inline(always)]
    pub fn start<O: Operation<Output: 'static>>(&self, operation: O) -> Result<Pending<O::Output>> {
        // SAFETY: the output borrows nothing that could end.
        unsafe { self.start_unchecked(operation) }
    }

    /// # Safety
    /// What the output borrows is left alone until the operation is complete.
    #[inline(always)]
    pub(crate) unsafe fn start_unchecked<O: Operation>(&self, operation: O) -> Result<Pending<O::Output>> {
        // SAFETY: the result holds the output, and the caller vouches for what that borrows.
        unsafe { nonblocking::start(self, operation, Owned::new) }
    }
}
