//! Nonblocking operations that own their buffers.

use std::mem::{self, MaybeUninit};
use std::thread;

use super::pending::{Home, Pending};
use super::raw::RawRequest;
use crate::data::Sealed;
use crate::diagnostics::hangs::State;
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
    /// `keeps_running` was made before the request.
    #[inline]
    pub(crate) fn new(request: RawRequest, keeps_running: FinalizeGuard) -> Self {
        Self { request, keeps_running }
    }

    /// For a request that is dropped.
    #[cold]
    #[inline]
    fn give_up(mut self) {
        if !self.request.is_complete() {
            lifecycle::abort_unless_caught();
        }
        let is_unwinding = thread::panicking();
        lifecycle::release(move |guard| {
            self.request.mark(State::Dropped);
            if is_unwinding && self.request.waits_for_no_other_rank(guard) {
                self.request.give_up_while_failing(guard);
                self.request.wait_while_failing(guard, None);
            } else {
                self.request.give_up(guard);
            }
            self.leave(guard, None);
        });
    }

    /// Has the request finish in the background, and then calls `then`. It cancels nothing.
    #[inline]
    fn leave(self, guard: &CallGuard, then: Option<Continuation>) {
        if !self.request.label.kind.is_receive() {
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
    #[inline]
    fn name(&self) -> &'static str {
        self.request.label.name
    }

    #[inline]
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

    #[inline]
    fn hasten(&mut self, guard: &CallGuard) {
        if self.request.free_if_lost(guard) {
            // It owns the send's buffer.
            mem::forget(self.then.take());
        } else {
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
            request.wait_while_failing(&guard, None);
        }
    }
}

impl Home for Owned {
    #[inline]
    fn request(&mut self, _: Sealed) -> &mut RawRequest {
        &mut self.request
    }

    #[inline]
    unsafe fn end(self, _: Sealed) {
        drop(self);
    }

    #[inline(always)]
    unsafe fn end_plain(self, _: Sealed) {
        self.request.end_plain();
        self.keeps_running.drop_at_once();
    }

    #[cold]
    unsafe fn abandon<T>(mut self, output: MaybeUninit<T>) {
        // SAFETY: an owned operation's output is `'static`.
        unsafe { self.request.keep_output(output) };
        self.give_up();
    }
}
