//! A request for a short receive that has nothing to do but copy its message from a stage.
//!
//! On a library with `Defect::SilentTruncation` that is nearly every request to receive, so their stages are used again.

use std::cell::RefCell;

use super::raw::{RawRequest, Work};
use crate::api::{MPI_REQUEST_NULL, MPI_Status};
use crate::comm::inbox::{self, Header};
use crate::data::{Element, Temporary};
use crate::lifecycle::current::{Shortcut, Site};
use crate::lifecycle::{self, CallGuard, Purpose};

/// Up to this length, copying a message costs less than a datatype that is not contiguous.
pub(crate) const LONGEST_TO_STAGE: usize = 8 << 10;

/// The work of a request that has a stage, with room for the longest message and one byte more, and nothing else.
pub(crate) struct Stage(Box<Work>);

thread_local! {
    /// Only the main thread has any, and no more than it has had under way at once.
    static SPARE: RefCell<Vec<Stage>> = const { RefCell::new(Vec::new()) };
}

impl Stage {
    #[inline]
    pub(crate) fn take() -> Self {
        SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_else(Self::new)
    }

    #[cold]
    fn new() -> Self {
        let mut work = Box::<Work>::default();
        work.schedule.stage = Some(Temporary::uninitialized(Element::of::<u8>(), LONGEST_TO_STAGE + 1));
        Self(work)
    }

    #[inline]
    pub(crate) fn buffer(&self) -> &Temporary {
        self.0.schedule.stage.as_ref().expect("it was made with one")
    }

    #[inline]
    pub(crate) fn give_back(self) {
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push(self));
    }
}

#[inline]
fn is_only_a_stage(work: &Work) -> bool {
    work.schedule.has_only_a_stage() && work.matching.is_left_to_the_library() && work.error.is_none()
}

impl RawRequest {
    /// For a receive without work, which the library has been given the stage for.
    #[inline]
    pub(crate) fn with_stage(self, Stage(work): Stage) -> Self {
        Self { work: Some(work), ..self }
    }

    /// A guard, if this is a receive [with a stage](Self::with_stage) that nothing has happened to, and there is no
    /// reason to go slowly.
    #[inline]
    pub(super) fn shortcut_for_stage(&self) -> Option<&'static CallGuard> {
        let is_as_started = self.current != MPI_REQUEST_NULL && self.work.as_deref().is_some_and(is_only_a_stage);
        CallGuard::at_once(Purpose::Other).filter(|_| is_as_started)
    }

    /// For a receive that the library has completed, and whose message has left its stage.
    pub(super) fn give_stage_back(&mut self) {
        if let Some(work) = self.work.take_if(|work| is_only_a_stage(work) && lifecycle::is_main_thread()) {
            Stage(work).give_back();
        }
    }

    /// Waits for the library, under the guard from [`Self::shortcut_for_stage`]. That completes the request, unless
    /// another thread has meanwhile dropped a receive whose message is due to this one.
    #[inline(never)]
    pub(super) fn wait_for_stage(&mut self, guard: &CallGuard, site: Site) -> Option<Header> {
        let recorded = Shortcut::enter(guard, &self.label.name, true, site, self.envelope.as_subject());
        let mut status = MPI_Status::default();
        // SAFETY: the wait completes the request, and fills the status if it succeeds.
        let message = unsafe {
            let called = self.wait_for_plain_call(guard, &mut status);
            let header = called.is_ok().then(|| Header::of(guard, &status));
            match header.filter(|header| self.is_whole_and_fits(header.bytes) && !inbox::is_in_use()) {
                Some(header) => {
                    self.current = MPI_REQUEST_NULL;
                    let stage = Stage(self.work.take().expect("it has a stage"));
                    stage.buffer().copy_to(self.buffer, header.bytes);
                    stage.give_back();
                    Some(header)
                }
                None => self.note_completion(guard, MPI_REQUEST_NULL, called, &status),
            }
        };
        recorded.leave();
        message
    }

    #[inline]
    fn is_whole_and_fits(&self, bytes: usize) -> bool {
        let is_whole = || self.label.element_size.is_some_and(|size| bytes.is_multiple_of(size));
        bytes == self.buffer.len || (bytes < self.buffer.len && is_whole())
    }
}
