//! An operation in MPI's hands: its requests, and everything but the buffers that they need kept alive.
//!
//! The unsafe methods ask that the calling thread may call MPI.

use std::mem::{self, MaybeUninit};
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::api::{self, MPI_REQUEST_NULL, MPI_Request, MPI_STATUS_IGNORE, MPI_Status};
use crate::checked::{self, Comparison};
use crate::communicator::Owner;
use crate::ops::Operation;
use crate::ops::form::Called;
use crate::{Communicator, Error, MpiErrorClass, Result, lifecycle};

/// How long a rank that is failing waits for a request before it says so.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Collective,
    Send,
    /// The only kind that can be cancelled.
    Receive,
    Matched,
}

#[derive(Debug)]
pub(super) struct Label {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
}

/// It is over exactly when `request` is null, and must not be dropped before.
pub struct Flight {
    /// The request to wait for next.
    pub(super) request: MPI_Request,
    pub(super) label: &'static Label,
    pub(super) extra: Option<Box<Extra>>,
    owner: Option<Arc<Owner>>,
    /// A send's.
    tag: i32,
}

// SAFETY: what it holds is handles and plain data, or buffers whose own type decides where they may go.
// Nothing is reached through a shared reference but `request` and `label`.
unsafe impl Send for Flight {}
// SAFETY: as above.
unsafe impl Sync for Flight {}

// Users' programs rely on it.
const _: fn(&super::Pending<Vec<u8>>) -> &(dyn Send + Sync) = |pending| pending;

/// What a plain send or receive does without.
#[derive(Default)]
pub(super) struct Extra {
    /// A plan's requests, or a started operation's after the first.
    pub(super) steps: Vec<Step>,
    /// How many steps have been waited for, or are being.
    reached: usize,
    pub(super) before: Vec<Box<dyn Fn()>>,
    pub(super) after: Vec<Box<dyn Fn()>>,
    pub(super) kept: Vec<Box<dyn Kept>>,
    /// In checked mode, a started collective's first request is this one's.
    pub(super) comparison: Option<Box<Comparison>>,
    error: Option<Error>,
}

pub(super) trait Kept {}
impl<T> Kept for T {}

pub(super) struct Step {
    pub(super) request: MPI_Request,
    /// Starts a round where there is no persistent request: it is emulated, or the library freed it on an error.
    pub(super) replay: Option<Box<dyn Fn(*mut MPI_Request) -> Called>>,
}

impl Drop for Step {
    fn drop(&mut self) {
        let mut request = self.request;
        if request != MPI_REQUEST_NULL {
            // SAFETY: the flight is over, so this is an idle persistent request.
            lifecycle::free(move || unsafe { api::MPI_Request_free(&mut request) });
        }
    }
}

impl Flight {
    #[inline(always)]
    pub(super) fn new<O: Operation>(
        comm: &Communicator,
        operation: &O,
        request: MPI_Request,
        extra: Option<Box<Extra>>,
    ) -> Self {
        Self {
            request,
            label: const { &Label { name: O::NAME, kind: O::KIND } },
            extra,
            owner: comm.owner(),
            tag: operation.sent_tag(),
        }
    }

    #[inline(always)]
    pub(super) fn is_over(&self) -> bool {
        self.request == MPI_REQUEST_NULL
    }

    /// Drops a flight that is over. The caller may know that it is `plain`, with no `extra`.
    #[inline(always)]
    pub(super) fn end(self, plain: bool) {
        let Self { extra, owner, .. } = self;
        // The communicator goes last.
        if plain {
            mem::forget(extra)
        } else {
            drop(extra)
        }
        if let Some(owner) = owner {
            drop(owner);
        }
    }

    /// Keeps the output until the flight is dropped.
    ///
    /// # Safety
    /// It is initialised, and what it borrows outlives the flight.
    pub(super) unsafe fn keep_output<T>(&mut self, output: MaybeUninit<T>) {
        struct Output<T>(MaybeUninit<T>);
        impl<T> Drop for Output<T> {
            fn drop(&mut self) {
                // SAFETY: the flight is over when it is dropped.
                unsafe { self.0.assume_init_drop() }
            }
        }
        if mem::needs_drop::<T>() {
            let output: Box<dyn Kept + '_> = Box::new(Output(output));
            // SAFETY: as for this function.
            let output = unsafe { mem::transmute::<Box<dyn Kept + '_>, Box<dyn Kept>>(output) };
            self.extra.get_or_insert_default().kept.push(output);
        }
    }

    /// How it ended, or has gone so far.
    pub(super) fn result(&self) -> Result<()> {
        self.extra.as_ref().and_then(|extra| extra.error.clone()).map_or(Ok(()), Err)
    }

    /// Notes that a call has completed `request` and left it as `handle`, and moves on to the next.
    pub(super) fn settle(&mut self, handle: MPI_Request, called: Called) {
        self.request = MPI_REQUEST_NULL;
        if let Err(error) = called {
            self.extra.get_or_insert_default().error.get_or_insert(Error::from_api(self.label.name, error));
        }
        let Some(extra) = &mut self.extra else { return };
        extra.comparison.take().inspect(|comparison| comparison.abort_on_a_mismatch());
        if let Some(step) = extra.reached.checked_sub(1) {
            extra.steps[step].request = handle;
        }
        while self.request == MPI_REQUEST_NULL && extra.reached < extra.steps.len() {
            self.request = extra.steps[extra.reached].request;
            extra.reached += 1;
        }
        if self.request == MPI_REQUEST_NULL && extra.error.is_none() {
            extra.after.iter().for_each(|step| step());
        }
    }

    /// A failed request counts as complete. `status` is filled unless it was over already.
    pub(super) unsafe fn wait(&mut self, status: *mut MPI_Status) {
        let _watch = checked::watch(|| format!("began to wait for its {}", self.label.name));
        while !self.is_over() {
            let mut handle = self.request;
            // SAFETY: a live request.
            let called = unsafe { api::MPI_Wait(&mut handle, status) };
            self.settle(handle, called);
        }
    }

    /// Like [`Flight::wait`], as far as it can go without waiting.
    pub(super) unsafe fn test(&mut self, status: *mut MPI_Status) {
        while !self.is_over() {
            let mut handle = self.request;
            let mut complete = 0;
            // SAFETY: a live request.
            let called = unsafe { api::MPI_Test(&mut handle, &mut complete, status) };
            if called.is_ok() && complete == 0 {
                return;
            }
            self.settle(handle, called);
        }
    }

    /// Cancels a receive, which must still be waited for.
    pub(super) unsafe fn cancel(&mut self) {
        if self.label.kind == Kind::Receive && !self.is_over() {
            // SAFETY: a live receive.
            let _ = unsafe { api::MPI_Cancel(&mut { self.request }) };
        }
    }

    /// A receive that was cancelled in time gets the status of no message.
    pub(super) unsafe fn cancel_and_wait(&mut self, status: *mut MPI_Status) {
        let mut cancelled = 0;
        // SAFETY: as for this function. The wait fills the status.
        unsafe {
            self.cancel();
            self.wait(status);
            if api::MPI_Test_cancelled(status, &mut cancelled).is_ok() && cancelled != 0 {
                (*status).MPI_SOURCE = api::MPI_PROC_NULL;
            }
        }
    }

    pub(super) unsafe fn cancel_and_wait_for(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        // SAFETY: as for this function.
        unsafe {
            self.cancel();
            while !self.is_over() && Instant::now() < deadline {
                self.test(MPI_STATUS_IGNORE);
            }
        }
    }

    /// Waits, on a rank that is on its way out with a panic or an error, and so will post no more receives.
    pub(super) unsafe fn wait_while_failing(&mut self) {
        let mut warn_at = Some(Instant::now() + PATIENCE);
        loop {
            // SAFETY: as for this function.
            unsafe { self.test(MPI_STATUS_IGNORE) };
            if self.is_over() {
                return;
            }
            if self.label.kind == Kind::Send && !lifecycle::has_peers() {
                // Only this rank could receive its own message. Earlier ones with its tag go with it.
                drop(Communicator::lone(self.owner.clone()).improbe::<u8>(0, self.tag));
            }
            if warn_at.take_if(|time| Instant::now() > *time).is_some() {
                let name = self.label.name;
                eprintln!(
                    "cobre-mpi: warning: after an error, a scope still waits for a {name} that no rank has matched"
                );
            }
            std::thread::yield_now();
        }
    }

    /// Starts a plan's next round. The last one is over.
    pub(super) unsafe fn restart(&mut self) -> Result<()> {
        let name = self.label.name;
        let extra = self.extra.get_or_insert_default();
        (extra.reached, extra.error) = (0, None);
        extra.before.iter().for_each(|step| step());
        extra.error = (extra.steps.iter_mut())
            .try_for_each(|Step { request, replay }| {
                let called = match replay {
                    // SAFETY: an idle persistent request.
                    _ if *request != MPI_REQUEST_NULL => unsafe { api::MPI_Start(request) },
                    Some(replay) => replay(ptr::from_mut(request)),
                    None => {
                        return Err(Error::invalid(
                            MpiErrorClass::Request,
                            name,
                            "the plan failed in an earlier round",
                        ));
                    }
                };
                called.map_err(|error| Error::from_api(name, error))
            })
            .err();
        let failed = extra.error.is_some();
        self.settle(MPI_REQUEST_NULL, Ok(()));
        if failed {
            // SAFETY: as for this function. Waiting for a request that was not started returns at once.
            unsafe { self.wait(MPI_STATUS_IGNORE) };
        }
        self.result()
    }
}
