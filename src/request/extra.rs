//! What a request needs beyond one `MPI_Request`. A plain send or receive does without it, and allocates nothing.

use super::limit::Counted;
use super::mode::Called;
use super::receive::{Arrival, Cancelled};
use crate::api::{self, MPI_REQUEST_NULL, MPI_Request};
use crate::comm::checked::SignatureExchange;
use crate::comm::inbox::Header;
use crate::diagnostics::Tracked;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{CallGuard, Handle, OwnedHandle};

#[derive(Default)]
pub(super) struct Extra {
    /// A persistent operation's requests, or a nonblocking operation's after the first.
    pub(super) parts: Vec<Part>,
    /// How many parts have been waited for, or are being.
    reached: usize,
    /// What to do before each round.
    pub(super) before: Vec<Box<dyn Fn()>>,
    /// What to do once all the requests have succeeded.
    pub(super) after: Vec<Box<dyn Fn()>>,
    /// See [`Mode::verify`](super::mode::Mode::verify).
    pub(super) check: Option<Box<dyn FnOnce() -> Result<()>>>,
    /// What MPI may be using.
    pub(super) kept: Vec<Box<dyn Kept>>,
    /// In checked mode, a nonblocking collective's first request is this one's.
    pub(super) signatures: Option<Box<SignatureExchange>>,
    /// See [`Mode::expect_no_data`](super::mode::Mode::expect_no_data).
    pub(super) expects_no_data: bool,
    /// A nonblocking operation has one until it is complete, if the requests are being counted.
    pub(super) counted: Option<Counted>,
    /// A receive has one if the library does not match it by itself.
    pub(super) arrival: Option<Arrival>,
    /// A receive has one from when it is cancelled until it is complete.
    pub(super) cancelled: Option<Cancelled>,
    /// The message of a receive that is complete, if the program has not been told of it.
    pub(super) unreported: Option<Header>,
    /// What diagnostics follow the operation by.
    pub(super) tracked: Option<Tracked>,
    /// What each round of a persistent operation adds to the profile as it starts.
    pub(super) bytes: usize,
    /// The first error of this round.
    pub(super) error: Option<Error>,
}

/// Anything at all, which is kept only to be dropped.
pub(super) trait Kept {}
impl<T> Kept for T {}

/// Makes a nonblocking call again, with the same arguments.
pub(super) type StartAnew = Box<dyn Fn(*mut MPI_Request) -> Called>;

/// One of an operation's MPI requests.
pub(super) struct Part {
    /// When the part is dropped, this is null or an idle persistent request.
    pub(super) handle: OwnedHandle<MPI_Request>,
    /// Starts a round where there is no persistent request: it is emulated, or the library freed it on an error.
    pub(super) start_anew: Option<StartAnew>,
}

impl Handle for MPI_Request {
    fn needs_freeing(self) -> bool {
        self != MPI_REQUEST_NULL
    }

    unsafe fn free(mut self, _: &CallGuard) -> Result<(), api::Error> {
        // SAFETY: the caller gives up a live request.
        unsafe { api::MPI_Request_free(&mut self) }
    }
}

impl Part {
    /// # Safety
    /// The part's last round is complete.
    unsafe fn start(&mut self, _: &CallGuard, operation: &str) -> Result<()> {
        // SAFETY: either call leaves a request of ours there.
        let request = unsafe { self.handle.raw_mut() };
        let called = if *request != MPI_REQUEST_NULL {
            // SAFETY: an idle persistent request.
            unsafe { api::MPI_Start(request) }
        } else if let Some(start_anew) = &self.start_anew {
            start_anew(request)
        } else {
            return Err(Error::invalid(MpiErrorClass::Request, operation, "the plan failed in an earlier round"));
        };
        called.map_err(|error| Error::from_api(operation, error))
    }
}

impl Extra {
    /// Starts every part of a persistent operation, as far as the first that fails.
    ///
    /// # Safety
    /// The last round is complete.
    pub(super) unsafe fn start_round(&mut self, guard: &CallGuard, operation: &str) {
        self.reached = 0;
        self.error = None;
        self.arrival = None;
        for step in &self.before {
            step();
        }
        for part in &mut self.parts {
            // SAFETY: the last round is complete.
            if let Err(error) = unsafe { part.start(guard, operation) } {
                self.error = Some(error);
                return;
            }
        }
    }

    /// Begins a persistent receive's round in the inbox, where it has no use for its parts.
    pub(super) fn skip_round(&mut self) {
        self.reached = self.parts.len();
        self.error = None;
    }

    /// Notes that the request that was being waited for is complete.
    ///
    /// # Safety
    /// `handle` is what MPI has left of that request.
    pub(super) unsafe fn note_completion(&mut self, handle: MPI_Request) {
        if let Some(signatures) = self.signatures.take() {
            signatures.abort_on_a_mismatch();
        }
        if let Some(index) = self.reached.checked_sub(1).filter(|_| self.arrival.is_none()) {
            // SAFETY: it is this part's own request, or null.
            unsafe { *self.parts[index].handle.raw_mut() = handle };
        }
    }

    /// Moves on to the next request to wait for. If there is none, it finishes the round and gives the null request.
    pub(super) fn next_request(&mut self) -> MPI_Request {
        while let Some(part) = self.parts.get(self.reached) {
            self.reached += 1;
            if part.handle.raw() != MPI_REQUEST_NULL {
                return part.handle.raw();
            }
        }
        self.counted = None;
        if let Some(Err(error)) = self.check.take().map(|check| check()) {
            self.error = Some(error);
        }
        if self.error.is_none() {
            for step in &self.after {
                step();
            }
        }
        MPI_REQUEST_NULL
    }
}
