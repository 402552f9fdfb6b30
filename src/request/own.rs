//! An operation that this crate carries out itself, so that its request has none of the library's.

use std::mem::{self, MaybeUninit};

use super::kind::Label;
use super::pending::Pending;
use super::raw::RawRequest;
use super::scope::{Scope, Scoped};
use crate::api::MPI_REQUEST_NULL;
use crate::comm::{RawEnvelope, Target};
use crate::data::Span;
use crate::diagnostics;
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// The other ranks cannot count on this one to poll, so [`Self::start`] must leave all that they need from it.
pub(crate) trait OwnWork {
    /// Begins a round, and does not wait.
    fn start(&mut self, guard: &CallGuard);

    /// Gives the round's result if it is over, which it is after a call that `waits`. It keeps MPI moving.
    fn advance(&mut self, guard: &CallGuard, waits: bool) -> Option<Result<()>>;
}

#[derive(Default)]
pub(crate) struct Own {
    work: Option<Box<dyn OwnWork>>,
    is_running: bool,
}

impl Own {
    pub(crate) fn set(&mut self, work: Box<dyn OwnWork>) {
        self.work = Some(work);
    }

    /// Whether there is any work to start.
    #[inline]
    pub(super) fn start(&mut self, guard: &CallGuard) -> bool {
        if let Some(work) = &mut self.work {
            work.start(guard);
            self.is_running = true;
        }
        self.is_running
    }
}

impl RawRequest {
    #[inline]
    pub(super) fn runs_own_work(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.own.is_running)
    }

    #[inline]
    pub(super) fn advance_own_work(&mut self, guard: &CallGuard, waits: bool) {
        let Some(work) = self.work.as_mut().filter(|work| work.own.is_running) else { return };
        let Some(result) = work.own.work.as_mut().and_then(|own| own.advance(guard, waits)) else { return };
        work.own.is_running = false;
        work.error = result.err();
        if diagnostics::is_on() {
            self.end_tracking(guard, None);
        }
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Starts a collective's work, and has the scope finish it.
    pub(crate) fn start_own_work(
        &'scope self,
        guard: &CallGuard,
        label: &'static Label,
        work: impl OwnWork + 'scope,
    ) -> Pending<(), Scoped<'scope>> {
        let work: Box<dyn OwnWork + 'scope> = Box::new(work);
        // SAFETY: the scope drops the request before the work's borrows end.
        let work = unsafe { mem::transmute::<Box<dyn OwnWork + 'scope>, Box<dyn OwnWork>>(work) };
        let envelope = RawEnvelope { peer: 0, tag: 0 };
        // SAFETY: it has no request of the library's, and a collective has no use for its envelope.
        let mut request = unsafe { RawRequest::new(MPI_REQUEST_NULL, 0, label, Target::WORLD, envelope, Span::UNUSED) };
        request.work().own.set(work);
        request.work().own.start(guard);
        Pending::new(self.adopt(request), MaybeUninit::new(()))
    }
}
