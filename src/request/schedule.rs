//! The calls of an operation that is persistent or is more than one call, and the steps around them.

use super::call::RawCall;
use crate::api::{self, MPI_REQUEST_NULL, MPI_Request};
use crate::comm::{Communicator, Info};
use crate::data::Temporary;
use crate::error::{Error, MpiErrorClass, Result};
use crate::library;
use crate::lifecycle::{CallGuard, Handle, OwnedHandle};

/// What a round consists of. Its parts are all started at once, and are waited for in order.
#[derive(Default)]
pub(crate) struct Schedule {
    parts: Vec<Part>,
    /// How many parts have been waited for, or are being.
    reached: usize,
    /// Whether the last part that was reached is being waited for.
    is_waiting: bool,
    /// What to do before each round.
    pub(crate) before: Vec<Box<dyn Fn()>>,
    /// What to do once all the parts have succeeded.
    pub(crate) after: Vec<Box<dyn Fn()>>,
    /// Where the library puts a receive's message, if it is not given the receive's own buffer.
    pub(crate) stage: Option<Temporary>,
    /// What the parts and the steps use. It is dropped after them.
    pub(crate) kept: Vec<Box<dyn Kept>>,
}

/// Anything at all, which is kept only to be dropped.
pub(crate) trait Kept {}
impl<T> Kept for T {}

/// Looks at what a part has received. Its error becomes the operation's, in place of the library's.
pub(crate) type Check = Box<dyn FnOnce() -> Result<()>>;

struct Part {
    /// When the part is dropped, this is null or an idle persistent request.
    handle: OwnedHandle<MPI_Request>,
    start: Start,
    check: Option<Check>,
}

/// How a part is started.
enum Start {
    /// It was under way when it was added.
    Already,
    /// By its persistent request, or if it has none by this nonblocking call.
    Call(RawCall),
    /// Only by its persistent request, which Open MPI frees if a round fails.
    Persistent,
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

impl Schedule {
    pub(crate) fn add(&mut self, call: RawCall) {
        // SAFETY: the null request needs no freeing.
        let handle = unsafe { OwnedHandle::new(MPI_REQUEST_NULL) };
        // Most have one part, and a program may have very many.
        self.parts.reserve_exact(usize::from(self.parts.is_empty()));
        self.parts.push(Part { handle, start: Start::Call(call), check: None });
    }

    /// Gives the last part a check, which is made after its first round.
    pub(crate) fn check_last(&mut self, check: Check) {
        self.parts.last_mut().expect("a part has been added").check = Some(check);
    }

    /// Puts a nonblocking call that is under way before the others.
    ///
    /// # Safety
    /// The request is live, and the schedule is started next.
    pub(crate) unsafe fn put_first(&mut self, request: MPI_Request, check: Check) {
        // SAFETY: it is complete, and so null, by the time that the schedule is dropped.
        let handle = unsafe { OwnedHandle::new(request) };
        self.parts.insert(0, Part { handle, start: Start::Already, check: Some(check) });
    }

    /// Makes each call's persistent request. Where the library lacks that or gets it wrong, each round makes the
    /// nonblocking call. Collective if the calls are.
    ///
    /// # Safety
    /// The calls' arguments are checked, and they are on `comm`.
    pub(crate) unsafe fn make_persistent(
        &mut self,
        _: &CallGuard,
        operation: &str,
        comm: &Communicator,
        hints: &Info,
    ) -> Result<()> {
        // Nonblocking collectives match by their order, so each plan needs a communicator of its own for them.
        let mut duplicate = None;
        for part in &mut self.parts {
            let Start::Call(call) = &mut part.start else { continue };
            let mut request = MPI_REQUEST_NULL;
            if library::trusts_persistent(call.procedures().persistent_name) {
                // SAFETY: the caller vouches for the arguments, and the request is new.
                match unsafe { (call.procedures().persistent)(call, hints.as_raw(), &mut request) } {
                    // SAFETY: likewise.
                    Ok(()) => part.handle = unsafe { OwnedHandle::new(request) },
                    Err(api::Error::FeatureLevel(_)) => {}
                    Err(error) => return Err(Error::from_api(operation, error)),
                }
            }
            if !call.kind.is_collective() {
                continue;
            }
            if part.handle.raw() != MPI_REQUEST_NULL {
                part.start = Start::Persistent;
            } else if let Some(raw) = duplicate {
                call.comm = raw;
            } else {
                let new = comm.duplicate()?;
                call.comm = *duplicate.insert(new.as_raw());
                self.kept.push(Box::new(new));
            }
        }
        Ok(())
    }

    /// Starts every part, as far as the first that fails.
    ///
    /// # Safety
    /// The last round is complete, and the buffers are left alone until this one is.
    pub(super) unsafe fn start_round(&mut self, _: &CallGuard, operation: &str) -> Result<()> {
        self.reached = 0;
        for step in &self.before {
            step();
        }
        for part in &mut self.parts {
            // SAFETY: each call leaves a request of ours there, and the caller vouches for the buffers.
            let called = unsafe {
                let request = part.handle.raw_mut();
                match &part.start {
                    Start::Already => Ok(()),
                    _ if *request != MPI_REQUEST_NULL => api::MPI_Start(request),
                    Start::Call(call) => {
                        (call.procedures().nonblocking)(call, request).inspect_err(|_| *request = MPI_REQUEST_NULL)
                    }
                    Start::Persistent => {
                        let problem = "the plan failed in an earlier round";
                        return Err(Error::invalid(MpiErrorClass::Request, operation, problem));
                    }
                }
            };
            called.map_err(|error| Error::from_api(operation, error))?;
        }
        Ok(())
    }

    /// Whether its one call was made without it, into its stage.
    #[inline]
    pub(super) fn has_only_a_stage(&self) -> bool {
        self.parts.is_empty() && self.stage.is_some() && self.kept.is_empty()
    }

    /// For a receive whose round is in the inbox, where it has no use for its part.
    pub(super) fn skip_round(&mut self) {
        self.reached = self.parts.len();
    }

    /// Moves on to the next request to wait for.
    pub(super) fn next_request(&mut self) -> Option<MPI_Request> {
        while let Some(part) = self.parts.get(self.reached) {
            self.reached += 1;
            if part.handle.raw() != MPI_REQUEST_NULL {
                self.is_waiting = true;
                return Some(part.handle.raw());
            }
        }
        None
    }

    /// Notes that the request that was being waited for is complete, and makes its check.
    ///
    /// # Safety
    /// `handle` is what MPI has left of that request.
    pub(super) unsafe fn note_completion(&mut self, handle: MPI_Request) -> Result<()> {
        if !std::mem::take(&mut self.is_waiting) {
            return Ok(());
        }
        let part = &mut self.parts[self.reached - 1];
        // SAFETY: it is this part's own request, or null.
        unsafe { *part.handle.raw_mut() = handle };
        part.check.take().map_or(Ok(()), |check| check())
    }
}
