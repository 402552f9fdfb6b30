//! What a receive's request does so that no message is lost or overtaken: its side of the [`inbox`].

use super::kind::Kind;
use super::raw::RawRequest;
use super::status::Status;
use crate::api::{self, MPI_REQUEST_NULL, MPI_Status};
use crate::comm::inbox::{
    self, Destination, Header, Held, Match, Pattern, Place, Receiving, Unsettled, Vector, Waiting,
};
use crate::diagnostics::hangs::State;
use crate::diagnostics::{self, Arrived};
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// What is known about a receive besides its request.
#[derive(Default)]
pub(crate) struct Matching {
    /// Where it puts its message, unless that is simply its buffer.
    pub(crate) destination: Option<Destination>,
    /// It has one if the library does not match it by itself.
    pub(super) arrival: Option<Arrival>,
    /// It has one from when it is cancelled until it is complete.
    cancelled: Option<Cancelled>,
    /// The message of a receive that is complete, if the program has not been told of it.
    unreported: Option<Header>,
}

impl Matching {
    /// Whether the receive has been neither cancelled nor in the inbox.
    #[inline]
    pub(super) fn is_left_to_the_library(&self) -> bool {
        self.arrival.is_none() && self.cancelled.is_none()
    }
}

/// How far a receive has got that the library does not match by itself.
pub(super) enum Arrival {
    /// It waits in the inbox, and has no MPI request yet.
    Unmatched(Place),
    /// The library is receiving this message, or has received it. Its own status may have another source and tag.
    Matched { header: Header, order: u64, vector: Option<Box<dyn Vector>> },
}

/// Why a receive has been cancelled.
pub(super) enum Cancelled {
    /// By the user, who gets its message if it has one.
    ByUser,
    /// A dropped receive has given up an earlier message, which this one is to get in place of its own.
    ForEarlierMessage,
    /// Its message, if it has one, goes to the next receive.
    Dropped { _unsettled: Option<Unsettled> },
}

impl RawRequest {
    /// `None` unless it is a receive that can get a message, and give it back.
    pub(super) fn pattern(&self) -> Option<Pattern> {
        let takes_messages = self.label.kind.is_receive() && !self.envelope.has_null_peer();
        // SAFETY: the envelope has been checked, and the request keeps the target.
        takes_messages.then(|| unsafe { Pattern::new(self.target.communicator(), self.envelope) })
    }

    fn destination(&self) -> Destination {
        let unusual = self.matching().and_then(|matching| matching.destination);
        unusual.unwrap_or(Destination::Buffer { start: self.buffer.target(), bytes: self.buffer.len })
    }

    fn matching(&self) -> Option<&Matching> {
        Some(&self.work.as_ref()?.matching)
    }

    /// For a receive that has just been started for a message that a probe has matched.
    pub(crate) fn expect_message(&mut self, header: Header, order: u64) {
        self.work().matching.arrival = Some(Arrival::Matched { header, order, vector: None });
    }

    /// About how much data the operation moves, as far as that is known yet.
    pub(super) fn bytes(&self) -> usize {
        match self.matching().and_then(|matching| matching.arrival.as_ref()) {
            Some(Arrival::Matched { header, .. }) => header.bytes,
            _ => self.buffer.len,
        }
    }

    /// Whether it waits in the inbox.
    #[inline]
    pub(super) fn awaits_match(&self) -> bool {
        self.work.as_ref().is_some_and(|work| matches!(work.matching.arrival, Some(Arrival::Unmatched(_))))
    }

    /// Has a receive that has no MPI request wait in the inbox.
    pub(super) fn enter_inbox(&mut self, guard: &CallGuard, pattern: Pattern) {
        let serial = self.serial().filter(|_| diagnostics::checks());
        let receive = Waiting { order: self.order, destination: self.destination(), serial };
        // SAFETY: the request's owner leaves the destination alone until the request is complete.
        let place = unsafe { Place::new(guard, pattern, &self.target, receive) };
        self.work().matching.arrival = Some(Arrival::Unmatched(place));
    }

    fn place(&self) -> Option<&Place> {
        match &self.matching()?.arrival {
            Some(Arrival::Unmatched(place)) => Some(place),
            _ => None,
        }
    }

    /// Polls the inbox, for this receive first.
    pub(super) fn poll_inbox(&self, guard: &CallGuard) {
        if let Some(place) = self.place() {
            place.poll(guard);
        }
        inbox::poll(guard);
    }

    /// Acts on what has happened in the inbox. It says whether a test could now find something new.
    pub(super) fn follow_inbox(&mut self, guard: &CallGuard) -> bool {
        if let Some(found) = self.place().and_then(|place| place.take(guard)) {
            self.take_on(guard, found);
            return true;
        }
        let is_overtaken = self.current != MPI_REQUEST_NULL && self.ask_inbox(inbox::has_earlier_message);
        if is_overtaken && self.matching().is_none_or(|matching| matching.cancelled.is_none()) {
            self.cancel_in_library(guard, Cancelled::ForEarlierMessage);
        }
        is_overtaken
    }

    fn ask_inbox(&self, about_earlier_message: fn(Pattern, u64, u64) -> bool) -> bool {
        // The user has chosen the message of a matched receive.
        inbox::is_in_use()
            && self.label.kind != Kind::Mrecv
            && self.pattern().is_some_and(|pattern| about_earlier_message(pattern, self.order, self.order_of_message()))
    }

    /// A message that the library has matched by itself is as early as its receive.
    fn order_of_message(&self) -> u64 {
        match self.matching().and_then(|matching| matching.arrival.as_ref()) {
            Some(Arrival::Matched { order, .. }) => *order,
            Some(Arrival::Unmatched(_)) | None => self.order,
        }
    }

    fn take_on(&mut self, guard: &CallGuard, Match { header, order, receiving }: Match) {
        match (receiving, header) {
            (Ok(Receiving { request, vector }), Some(header)) => {
                self.current = request;
                self.work().matching.arrival = Some(Arrival::Matched { header, order, vector });
            }
            (receiving, header) => {
                let work = self.work();
                work.matching.arrival = None;
                work.matching.unreported = header;
                work.error = receiving.err();
                if let Some(tracked) = &mut work.tracking.tracked {
                    let _ = tracked.end(guard, header.map(|header| Arrived { bytes: None, ..header.into() }));
                }
            }
        }
    }

    /// A receive that was cancelled in time gives no message.
    pub(super) fn cancel_and_wait(&mut self, guard: &CallGuard) -> Option<Header> {
        self.cancel(guard, Cancelled::ByUser);
        self.wait(guard)
    }

    /// Cancels the request if it is a receive. It must still be waited for.
    pub(super) fn cancel(&mut self, guard: &CallGuard, why: Cancelled) {
        if self.pattern().is_none() {
            return;
        }
        if let Some(place) = self.place() {
            let found = place.leave(guard);
            self.work().matching.arrival = None;
            if let Some(found) = found {
                self.take_on(guard, found);
            }
        }
        if !self.is_complete() {
            self.mark(State::Cancelled);
            self.cancel_in_library(guard, why);
        } else if diagnostics::is_on() {
            self.end_tracking(guard, None);
        }
    }

    fn cancel_in_library(&mut self, _: &CallGuard, why: Cancelled) {
        let matching = &mut self.work().matching;
        let was_cancelled = matching.cancelled.replace(why).is_some();
        if !was_cancelled && matching.arrival.is_none() {
            // SAFETY: a live receive.
            let _ = unsafe { api::MPI_Cancel(&mut { self.current }) };
        }
    }

    /// Cancels a receive whose outcome the program will never see. A message that it has goes to the next receive.
    pub(super) fn give_up(&mut self, guard: &CallGuard) {
        let Some(pattern) = self.pattern() else { return };
        let has_been_reported =
            self.is_complete() && self.matching().is_none_or(|matching| matching.unreported.is_none());
        if has_been_reported {
            return;
        }
        self.cancel(guard, Cancelled::Dropped { _unsettled: None });
        if !self.is_complete() {
            let _unsettled = Some(Unsettled::new(pattern, self.order_of_message()));
            self.work().matching.cancelled = Some(Cancelled::Dropped { _unsettled });
        } else if let Some(header) = self.work().matching.unreported.take() {
            self.put_back(guard, pattern, header);
        }
    }

    /// For a receive that is complete with this status, but that the program has not been told of.
    pub(super) fn note_unreported(&mut self, Status { source, tag, count }: Status) {
        if let Some(size) = self.label.element_size.filter(|_| source >= 0) {
            let header = Header { source, tag, bytes: count.max(0) as usize * size };
            self.work().matching.unreported.get_or_insert(header);
        }
    }

    pub(super) fn note_reported(&mut self) {
        if let Some(work) = &mut self.work {
            work.matching.unreported = None;
        }
    }

    /// Gives the message of a receive that is to keep it, and sees to one that is not.
    ///
    /// # Safety
    /// The library has just completed the receive, and filled the status.
    pub(super) unsafe fn settle(&mut self, guard: &CallGuard, status: &MPI_Status) -> Option<Header> {
        let cancelled = self.work.as_mut().and_then(|work| work.matching.cancelled.take());
        let message = match self.matching().and_then(|matching| matching.arrival.as_ref()) {
            Some(Arrival::Matched { header, .. }) => Some(*header),
            // SAFETY: the caller vouches for the status, and the library has finished with the stage.
            _ => unsafe { Header::of_completed(guard, status).inspect(|header| self.copy_from_stage(header.bytes)) },
        };
        // The library may have been given more room than the receive has.
        if let Some(Err(error)) = message.map(|header| header.check_fits(self.destination().room())) {
            self.fail(error);
        }
        let (gives_back, starts_again) = match cancelled {
            Some(Cancelled::Dropped { .. }) => (true, false),
            Some(Cancelled::ForEarlierMessage) => (true, true),
            Some(Cancelled::ByUser) => (self.ask_inbox(inbox::may_have_earlier_message), false),
            None if self.ask_inbox(inbox::may_have_earlier_message) => (true, true),
            None => (false, false),
        };
        let Some(pattern) = self.pattern().filter(|_| gives_back) else { return message };
        if let Some(header) = message {
            self.put_back(guard, pattern, header);
        }
        if starts_again {
            self.mark(State::Posted);
            self.enter_inbox(guard, pattern);
        }
        None
    }

    /// # Safety
    /// The library has completed the receive, with a message of that many bytes unless it has failed.
    unsafe fn copy_from_stage(&self, bytes: usize) {
        if let Some(work) = self.work.as_ref().filter(|work| work.error.is_none())
            && let Some(stage) = &work.schedule.stage
        {
            // SAFETY: the stage is longer than the buffer, which is the request's.
            unsafe { stage.copy_to(self.buffer, bytes.min(self.buffer.len)) };
        }
    }

    /// Gives the message of a receive that is complete to the inbox, and with it the receive's error.
    fn put_back(&mut self, guard: &CallGuard, pattern: Pattern, header: Header) {
        let order = self.order_of_message();
        let mut arrival = self.work().matching.arrival.take();
        let destination = match &mut arrival {
            Some(Arrival::Matched { vector: Some(vector), .. }) => {
                Destination::Buffer { start: vector.start(), bytes: header.bytes }
            }
            _ => self.destination(),
        };
        let received: Result<Destination> = self.work().error.take().map_or(Ok(destination), Err);
        // SAFETY: a receive that has succeeded has put its message there.
        let held = unsafe { Held::copy(guard, (pattern, order), self.target.downgrade(), header, received) };
        inbox::hold(guard, held);
    }

    /// The vector of a receive of unknown length, once that has succeeded.
    pub(super) fn take_vector(&mut self) -> Option<Box<dyn Vector>> {
        if !self.is_complete() || self.result().is_err() {
            return None;
        }
        let Arrival::Matched { vector, .. } = self.work.as_mut()?.matching.arrival.as_mut()? else { return None };
        vector.take()
    }
}

impl From<Header> for Arrived {
    fn from(Header { source, tag, bytes }: Header) -> Self {
        Self { envelope: diagnostics::Envelope { peer: source, tag }, bytes: Some(bytes) }
    }
}
