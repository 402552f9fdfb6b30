//! Giving each message to the receive that MPI's rules of order give it to.
//!
//! Every receive has an *order*, a number that tells when it was started. A held message has the order of the receive
//! that took it from the library, so the earlier of two messages with one envelope has the lower number.
//!
//! A held message is only *promised* to a waiting receive until that receive is tested. An earlier receive, which the
//! library has and the inbox does not know of, may turn out to be due it.

use std::collections::{HashMap, VecDeque};

use super::held::Held;
use super::matched::{Destination, Receiving};
use super::order::next_order;
use super::pattern::{Header, Pattern};
use super::spare::Spare;
use crate::api::MPI_Message;
use crate::base::sort;
use crate::comm::communicator::Communicator;
use crate::comm::target::{Target, WeakTarget};
use crate::diagnostics::Envelope;
use crate::diagnostics::hangs::wildcards;
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// So that a call costs the same however many receives wait. A loop that waits comes to each pattern in turn.
const PATTERNS_PER_POLL: usize = 2;

/// A receive that has no message yet.
pub(crate) struct Waiting {
    /// It is no other receive's.
    pub(crate) order: u64,
    pub(crate) destination: Destination,
    /// Its number in checked mode's ledger.
    pub(crate) serial: Option<u64>,
}

/// The message that a waiting receive has been given.
pub(crate) struct Match {
    /// `None` if looking for it has failed.
    pub(crate) header: Option<Header>,
    /// What to hold the message by, should this receive be dropped too.
    pub(crate) order: u64,
    pub(crate) receiving: Result<Receiving>,
}

/// A held message, and the receive that is to get it.
struct Promise {
    message: Held,
    pattern: Pattern,
    receive: Waiting,
}

/// The receives with one pattern, each kind in its order.
struct Queue {
    waiting: VecDeque<Waiting>,
    spares: VecDeque<Spare>,
    target: WeakTarget,
}

/// A message that nothing has matched yet.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub(super) header: Header,
    envelope: Pattern,
    /// Its index among the held messages, or `None` if the library has it.
    held: Option<usize>,
}

pub(super) enum Found {
    Nothing,
    /// Something has changed, so the caller looks again.
    Served,
    /// A message that none of the waiting receives takes.
    Unwanted(Candidate),
}

#[derive(Default)]
pub(super) struct Inbox {
    queues: HashMap<Pattern, Queue>,
    /// The keys of `queues`, in the order in which they are polled. Only polling removes a queue.
    rotation: VecDeque<Pattern>,
    /// Whether a receive may be waiting with no spare one to stand in for it.
    lacks_spares: bool,
    /// By their order.
    held: VecDeque<Held>,
    /// By the order of their messages, in which they are mostly taken.
    promises: VecDeque<Promise>,
    /// The pattern and the order of each [`Unsettled`](super::Unsettled) receive.
    pub(super) unsettled: VecDeque<(Pattern, u64)>,
    /// The matches that have not been taken, by the order of their receives.
    matches: HashMap<u64, Match>,
}

impl Inbox {
    pub(super) fn is_empty(&self) -> bool {
        self.queues.is_empty() && self.held.is_empty() && self.promises.is_empty() && self.unsettled.is_empty()
    }

    pub(super) fn insert(&mut self, pattern: Pattern, target: &Target, receive: Waiting) {
        let is_too_early =
            |promise: &Promise| promise.receive.order > receive.order && promise.message.envelope.overlaps(pattern);
        while let Some(promise) = self.take_promise(is_too_early) {
            self.hold(promise.message);
            self.enqueue(promise.pattern, target, promise.receive);
        }
        self.enqueue(pattern, target, receive);
    }

    fn take_promise(&mut self, is_wanted: impl Fn(&Promise) -> bool) -> Option<Promise> {
        self.promises.remove(self.promises.iter().position(is_wanted)?)
    }

    fn enqueue(&mut self, pattern: Pattern, target: &Target, receive: Waiting) {
        let queue = self.queues.entry(pattern).or_insert_with(|| {
            self.rotation.push_back(pattern);
            Queue { waiting: VecDeque::new(), spares: VecDeque::new(), target: target.downgrade() }
        });
        queue.target = target.downgrade();
        queue.waiting.insert(queue.waiting.partition_point(|other| other.order < receive.order), receive);
        self.lacks_spares = true;
    }

    /// The match of the receive with this order, if it has one.
    pub(super) fn take(&mut self, guard: &CallGuard, order: u64) -> Option<Match> {
        let Some(Promise { message, receive, .. }) = self.take_promise(|promise| promise.receive.order == order) else {
            return self.matches.remove(&order);
        };
        let Held { header, order, .. } = message;
        // SAFETY: the message has just been matched, and the receive's destination can be written.
        let receive = |handle| unsafe { receive.destination.receive(guard, handle, header) };
        Some(Match { header: Some(header), order, receiving: message.into_message(guard).and_then(receive) })
    }

    /// Takes a receive out. It gives the match, if the library has already begun to deliver a message.
    pub(super) fn remove(&mut self, guard: &CallGuard, pattern: Pattern, order: u64) -> Option<Match> {
        if let Some(promise) = self.take_promise(|promise| promise.receive.order == order) {
            self.hold(promise.message);
        } else if let Some(queue) = self.queues.get_mut(&pattern)
            && let Ok(index) = queue.waiting.binary_search_by_key(&order, |receive| receive.order)
        {
            queue.waiting.remove(index);
            self.cancel_needless_spares(guard, pattern);
        }
        self.matches.remove(&order)
    }

    pub(super) fn hold(&mut self, message: Held) {
        self.held.insert(self.held.partition_point(|other| other.order < message.order), message);
    }

    /// For when MPI is about to end.
    pub(super) fn clear(&mut self, guard: &CallGuard) {
        for spare in self.queues.drain().flat_map(|(_, queue)| queue.spares) {
            spare.abandon(guard);
        }
        self.rotation.clear();
        self.held.clear();
        self.promises.clear();
    }

    /// The patterns of the queues that could take a message of `pattern`.
    fn queues_like(&self, pattern: Pattern) -> Vec<Pattern> {
        if pattern.has_wildcard() {
            self.rotation.iter().copied().filter(|other| other.overlaps(pattern)).collect()
        } else {
            pattern.with_each_wildcard().into_iter().filter(|other| self.queues.contains_key(other)).collect()
        }
    }

    /// Whether anything here could take a message of `pattern`, or is one.
    pub(super) fn has_any_like(&self, pattern: Pattern) -> bool {
        let has_receives = |other: &Pattern| !self.queues[other].is_empty();
        self.has_earlier_message(pattern, 0, u64::MAX)
            || self.has_unsettled(pattern, u64::MAX)
            || self.queues_like(pattern).iter().any(has_receives)
    }

    /// `started` is the order of a receive with this pattern, and `order` that of its own message.
    pub(super) fn has_earlier_message(&self, pattern: Pattern, started: u64, order: u64) -> bool {
        let mut earlier = self.promises.iter().take_while(|promise| promise.message.order < order);
        self.first_held(pattern).is_some_and(|index| self.held[index].order < order)
            || earlier.any(|promise| promise.receive.order > started && promise.message.envelope.overlaps(pattern))
    }

    /// Whether an unsettled receive may have a message of this pattern that is earlier than `order`.
    pub(super) fn has_unsettled(&self, pattern: Pattern, order: u64) -> bool {
        self.unsettled.iter().any(|(other, its_order)| *its_order < order && other.overlaps(pattern))
    }

    /// The handle of a communicator that is gone may be another's by now.
    fn first_held(&self, pattern: Pattern) -> Option<usize> {
        self.held.iter().position(|message| message.envelope.overlaps(pattern) && message.target.is_alive())
    }

    pub(super) fn poll_some(&mut self, guard: &CallGuard) {
        self.poll_in_turn(guard, PATTERNS_PER_POLL);
    }

    pub(super) fn poll_all(&mut self, guard: &CallGuard) {
        self.poll_in_turn(guard, usize::MAX);
    }

    /// A queue that is found empty does not count towards `most`.
    fn poll_in_turn(&mut self, guard: &CallGuard, most: usize) {
        let mut polled = 0;
        for _ in 0..self.rotation.len() {
            if polled == most {
                break;
            }
            let pattern = self.rotation[0];
            self.poll(guard, pattern);
            self.collect_spares(guard, pattern);
            self.cancel_needless_spares(guard, pattern);
            self.rotation.pop_front();
            if self.queues[&pattern].is_empty() {
                self.queues.remove(&pattern);
            } else {
                self.rotation.push_back(pattern);
                polled += 1;
            }
        }
        // One at either end for each poll is enough to be rid of them in the end.
        if self.held.front().is_some_and(|message| !message.target.is_alive()) {
            self.held.pop_front();
        }
        if self.held.back().is_some_and(|message| !message.target.is_alive()) {
            self.held.pop_back();
        }
    }

    /// Serves the receives with this pattern for as long as there are messages.
    pub(super) fn poll(&mut self, guard: &CallGuard, pattern: Pattern) {
        while self.queues.get(&pattern).is_some_and(|queue| !queue.waiting.is_empty()) {
            match self.serve(guard, pattern) {
                Ok(Found::Served) => {}
                Ok(Found::Nothing | Found::Unwanted(_)) => return,
                Err(error) => {
                    let Waiting { order, .. } = self.take_first(pattern);
                    self.matches.insert(order, Match { header: None, order, receiving: Err(error) });
                }
            }
        }
    }

    fn take_first(&mut self, pattern: Pattern) -> Waiting {
        self.queues.get_mut(&pattern).and_then(|queue| queue.waiting.pop_front()).expect("a receive is waiting")
    }

    /// Looks for the first message of `pattern`, and gives it to the earliest receive that takes it.
    pub(super) fn serve(&mut self, guard: &CallGuard, pattern: Pattern) -> Result<Found> {
        self.collect_spares_like(guard, pattern);
        let held = self.first_held(pattern);
        let (header, order) = match held {
            Some(index) => (self.held[index].header, self.held[index].order),
            None => match pattern.probe(guard)? {
                Some(header) => (header, next_order()),
                None => return Ok(Found::Nothing),
            },
        };
        let message = Candidate { header, envelope: pattern.of_message(header), held };
        if self.collect_spares_like(guard, message.envelope) {
            return Ok(Found::Served);
        }
        if self.would_overtake(pattern, message.envelope, order) {
            return Ok(Found::Nothing);
        }
        let first_order = |taker: Pattern| Some((self.queues.get(&taker)?.waiting.front()?.order, taker));
        let takers = message.envelope.with_each_wildcard().into_iter().filter_map(first_order);
        let Some((_, taker)) = takers.min_by_key(|(order, _)| *order) else { return Ok(Found::Unwanted(message)) };
        if taker.tag == Communicator::ANY_TAG && pattern.tag != Communicator::ANY_TAG {
            // That receive is due the sender's first message, which may have another tag than the one found.
            return self.serve(guard, Pattern { tag: Communicator::ANY_TAG, ..message.envelope });
        }
        if let Some(message) = held.and_then(|index| self.held.remove(index)) {
            let receive = self.take_first(taker);
            let index = self.promises.partition_point(|other| other.message.order < order);
            self.promises.insert(index, Promise { message, pattern: taker, receive });
        } else if let Some((handle, header)) = message.envelope.claim(guard)? {
            let receive = self.take_first(taker);
            if let Some(serial) = receive.serial {
                wildcards::has_matched(serial, Envelope { peer: header.source, tag: header.tag });
            }
            // SAFETY: the message has just been matched, and the receive's destination can be written.
            let receiving = unsafe { receive.destination.receive(guard, handle, header) };
            self.matches.insert(receive.order, Match { header: Some(header), order, receiving });
        }
        Ok(Found::Served)
    }

    /// Whether an earlier message of `pattern` from the same sender may still be on its way into the inbox.
    ///
    /// A spare receive that has let a message of its own pattern go by must have an earlier one, and so is sure to
    /// complete.
    fn would_overtake(&self, pattern: Pattern, envelope: Pattern, order: u64) -> bool {
        let from_the_sender = Pattern { source: envelope.source, ..pattern };
        let first_spare = |taker: &Pattern| self.queues.get(taker)?.spares.front();
        envelope.with_each_wildcard().iter().filter_map(first_spare).any(|spare| spare.order < order)
            || self.has_unsettled(from_the_sender, order)
    }

    pub(super) fn is_lost(&self, message: Candidate) -> bool {
        message.held.is_some_and(|index| self.held[index].is_lost())
    }

    /// Matches a message that has just been found. `None` if the library no longer has it.
    pub(super) fn claim(&mut self, guard: &CallGuard, message: Candidate) -> Result<Option<(MPI_Message, Header)>> {
        match message.held.and_then(|index| self.held.remove(index)) {
            Some(held) => Ok(Some((held.into_message(guard)?, message.header))),
            None => message.envelope.claim(guard),
        }
    }

    /// Gives each waiting receive a spare one, in their order.
    pub(super) fn post_spares(&mut self, guard: &CallGuard) {
        if !self.lacks_spares {
            return;
        }
        self.poll_all(guard);
        let mut lacking = Vec::new();
        for (pattern, queue) in &self.queues {
            let spares = queue.spares.iter().filter(|spare| !spare.is_cancelled).count();
            lacking.extend(queue.waiting.iter().skip(spares).map(|receive| (receive, *pattern)));
        }
        sort::by_key(&mut lacking, |(receive, _)| receive.order);
        // After one that cannot be had, a later spare receive could be too short for the earlier receive's message.
        let post = |(receive, pattern): (&Waiting, Pattern)| Spare::post(guard, pattern, receive.destination.room());
        for spare in Vec::from_iter(lacking.into_iter().map_while(post)) {
            self.queues.get_mut(&spare.pattern).expect("a receive is waiting").spares.push_back(spare);
        }
        self.lacks_spares = false;
    }

    /// Says whether any was complete.
    fn collect_spares_like(&mut self, guard: &CallGuard, pattern: Pattern) -> bool {
        let mut has_collected = false;
        if Spare::any_is_posted() {
            for other in self.queues_like(pattern) {
                has_collected |= self.collect_spares(guard, other);
            }
        }
        has_collected
    }

    /// Holds the messages of a queue's spare receives, as far as those are complete. It says whether any was.
    fn collect_spares(&mut self, guard: &CallGuard, pattern: Pattern) -> bool {
        let mut has_collected = false;
        while let Some(queue) = self.queues.get_mut(&pattern)
            && queue.spares.front_mut().is_some_and(|spare| spare.test(guard))
        {
            let message = queue.spares.pop_front().and_then(|spare| spare.into_held(guard, &queue.target));
            self.end_spare(message);
            has_collected = true;
        }
        has_collected
    }

    fn end_spare(&mut self, message: Option<Held>) {
        self.lacks_spares = true;
        if let Some(message) = message {
            self.hold(message);
        }
    }

    /// One that cannot be cancelled stays, for the next receive with that pattern.
    fn cancel_needless_spares(&mut self, guard: &CallGuard, pattern: Pattern) {
        while let Some(queue) = self.queues.get_mut(&pattern)
            && queue.spares.len() > queue.waiting.len()
            && let Some(mut spare) = queue.spares.pop_back()
        {
            if !queue.target.is_alive() {
                spare.abandon(guard);
                continue;
            }
            if pattern.can_be_cancelled() {
                spare.cancel(guard);
            }
            if !spare.test(guard) {
                return queue.spares.push_back(spare);
            }
            let message = spare.into_held(guard, &queue.target);
            self.end_spare(message);
        }
    }
}

impl Queue {
    fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.spares.is_empty()
    }
}
