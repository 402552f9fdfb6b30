//! Nonblocking operations that own their buffers.

use std::mem::MaybeUninit;
use std::thread;

use super::limit;
use super::mode::nonblocking;
use super::operation::{Kind, Operation};
use super::pending::{Home, Pending};
use super::raw::RawRequest;
use crate::comm::Communicator;
use crate::data::Sealed;
use crate::diagnostics::hangs::State;
use crate::error::Result;
use crate::lifecycle::{self, CallGuard, FinalizeGuard, Task};

/// The [`Home`] of an operation that owns its buffers.
///
/// Dropping such a [`Pending`] never waits. A receive is cancelled, and takes no message with it: if it already has
/// one, the next matching receive gets that. A send or a collective goes on in the background:
/// it makes progress during later MPI calls, and `MPI_Finalize` waits for it. Its buffers are dropped when it is
/// complete, and its error is lost.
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

    /// Has the request finish in the background, and then calls `then`. It cancels nothing.
    fn leave(self, guard: &CallGuard, then: Option<Continuation>) {
        if matches!(self.request.label.kind, Kind::Send | Kind::Collective) {
            self.request.mark(State::Dropped);
        }
        lifecycle::finish_in_background(guard, Background { request: self.request, then });
    }
}

/// What to do when a request has succeeded.
type Continuation = Box<dyn FnOnce() + Send>;

/// A request that nobody waits for.
struct Background {
    request: RawRequest,
    then: Option<Continuation>,
}

impl Task for Background {
    fn name(&self) -> &'static str {
        self.request.label.name
    }

    fn advance(&mut self, guard: &CallGuard) -> bool {
        self.request.test_without_polling(guard);
        if !self.request.is_complete() {
            return false;
        }
        if self.request.result().is_ok()
            && let Some(then) = self.then.take()
        {
            then();
        }
        true
    }

    fn hasten(&mut self, guard: &CallGuard) {
        // The owner of a borrowed communicator may have freed it since the drop.
        if !self.request.target.is_borrowed() {
            self.request.discard_if_sent_to_self(guard);
        }
    }
}

impl<T: Send + 'static> Pending<T> {
    /// Has the operation finish in the background, even if it is a receive. If it succeeds, `then` gets its output
    /// during some later call, and must not wait for another rank.
    pub(crate) fn finish_in_background(self, then: impl FnOnce(T) + Send + 'static) {
        let (home, output) = self.into_parts();
        // SAFETY: it is called once MPI has finished with the output.
        let then = Box::new(move || then(unsafe { output.assume_init() }));
        lifecycle::release(move |guard| home.leave(guard, Some(then)));
    }
}

#[cfg(feature = "ferrompi-requests")]
impl<T> Pending<T> {
    /// Ends the operation before a panic goes on, for buffers that lie in the frames that it is leaving.
    pub(crate) fn end_while_unwinding(&mut self) {
        let request = self.request_mut();
        if request.is_complete() {
            return;
        }
        lifecycle::abort_unless_caught();
        if let Ok(guard) = CallGuard::to_finish() {
            request.give_up_while_failing(&guard);
            request.wait_while_failing(&guard);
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
    unsafe fn end_plain(self) {
        self.request.drop_plain();
        drop(self.keeps_running);
    }

    #[cold]
    #[inline(never)]
    unsafe fn abandon<T>(mut self, output: MaybeUninit<T>) {
        // SAFETY: an owned operation's output is `'static`.
        unsafe { self.request.keep_output(output) };
        if !self.request.is_complete() {
            lifecycle::abort_unless_caught();
        }
        let is_unwinding = thread::panicking();
        lifecycle::release(move |guard| {
            self.request.mark(State::Dropped);
            if is_unwinding && self.request.waits_for_no_other_rank(guard) {
                self.request.give_up_while_failing(guard);
                self.request.wait_while_failing(guard);
            } else {
                self.request.give_up(guard);
            }
            self.leave(guard, None);
        });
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
    #[track_caller]
    #[inline(always)]
    pub fn start<O: Operation<Output: 'static>>(&self, operation: O) -> Result<Pending<O::Output>> {
        // SAFETY: the output borrows nothing that could end.
        unsafe { self.start_unchecked(operation) }
    }

    /// # Safety
    /// What the output borrows is left alone until the operation is complete.
    #[track_caller]
    #[inline(always)]
    pub(crate) unsafe fn start_unchecked<O: Operation>(&self, operation: O) -> Result<Pending<O::Output>> {
        let has_many = FinalizeGuard::count() >= limit::MANY as isize;
        // SAFETY: the result holds the output, and the caller vouches for what that borrows.
        unsafe { nonblocking::start(self, operation, has_many, Owned::new) }
    }
}
