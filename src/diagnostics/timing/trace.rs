//! One rank's events, in a buffer of bounded size. Once that is full, later events are only counted.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::base::digest;
use crate::base::ids::this_thread;
use crate::base::map::Map;
use crate::diagnostics::call_record::{CallRecord, Outermost};
use crate::diagnostics::clock::ticks;
use crate::diagnostics::identity::Identity;
use crate::diagnostics::operation_record::Envelope;
use crate::diagnostics::team::team;

/// How many events all ranks together keep, within the limits for each rank. Viewers fail on much longer files.
const EVENTS_IN_ALL: usize = 2_000_000;
const FEWEST_EVENTS: usize = 1_000;
const MOST_EVENTS: usize = 250_000;
/// A region's name is cut short after this many characters.
const LONGEST_NAME: usize = 100;

static IS_ON: AtomicBool = AtomicBool::new(false);

pub(super) fn switch_on() {
    IS_ON.store(true, Relaxed);
}

#[inline]
pub(crate) fn traces() -> bool {
    IS_ON.load(Relaxed)
}

pub(super) struct Event {
    pub(super) thread: usize,
    pub(super) began: u64,
    pub(super) kind: EventKind,
}

pub(super) enum EventKind {
    Call {
        call: Outermost,
        ended: u64,
        bytes: u64,
    },
    /// `ended` is `None` while it is open.
    Region {
        name: Arc<str>,
        ended: Option<u64>,
    },
    /// One end of a message. `serial` gives the order in which the sends, or the receives, were begun.
    Message {
        channel: Channel,
        is_send: bool,
        serial: u64,
    },
}

/// The messages on one channel are received in the order in which they were sent. The ranks are those of the world.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Channel {
    pub(super) comm: u64,
    pub(super) from: i32,
    pub(super) to: i32,
    pub(super) tag: i32,
}

#[derive(Default)]
pub(super) struct EventBuffer {
    pub(super) events: Vec<Event>,
    /// The names of the regions, by their digests.
    names: Map<u64, Arc<str>>,
    pub(super) full_since: Option<u64>,
    pub(super) dropped: u64,
}

fn buffer() -> MutexGuard<'static, EventBuffer> {
    static BUFFER: Mutex<EventBuffer> =
        Mutex::new(EventBuffer { events: Vec::new(), names: Map::new(), full_since: None, dropped: 0 });
    BUFFER.lock().unwrap_or_else(PoisonError::into_inner)
}

impl EventBuffer {
    /// Gives the event's index if it is kept. A call that began in time is kept, since it may hold an end of a message.
    fn push(&mut self, began: u64, kind: &dyn Fn(&mut Self) -> EventKind) -> Option<usize> {
        let most = (EVENTS_IN_ALL / team().members.len()).clamp(FEWEST_EVENTS, MOST_EVENTS);
        if self.full_since.is_none() && self.events.len() >= most {
            self.full_since = Some(ticks());
        }
        if self.full_since.is_some_and(|full_since| began >= full_since) {
            self.dropped += 1;
            return None;
        }
        let kind = kind(self);
        self.events.push(Event { thread: this_thread(), began, kind });
        Some(self.events.len() - 1)
    }

    fn shared_name(&mut self, name: &str) -> Arc<str> {
        let name = name.char_indices().nth(LONGEST_NAME).map_or(name, |(end, _)| &name[..end]);
        let digest = digest::of_text(name);
        if let Some(known) = self.names.get(digest).filter(|known| ***known == *name) {
            return known.clone();
        }
        let new = Arc::<str>::from(name);
        self.names.insert(digest, new.clone());
        new
    }
}

/// Ends the recording, and gives the events.
pub(super) fn take() -> EventBuffer {
    IS_ON.store(false, Relaxed);
    mem::take(&mut buffer())
}

#[inline]
pub(super) fn record_call(record: &CallRecord, ended: u64) {
    if traces() {
        push_call(record, ended);
    }
}

fn push_call(record: &CallRecord, ended: u64) {
    buffer().push(record.call.began, &|_| EventKind::Call { call: record.call, ended, bytes: record.bytes });
}

pub(in crate::diagnostics) fn record_send(comm: &Identity, to: Envelope, serial: u64) {
    record_message(comm, to, true, serial);
}

pub(in crate::diagnostics) fn record_receive(comm: &Identity, from: Envelope, serial: u64) {
    record_message(comm, from, false, serial);
}

fn record_message(comm: &Identity, Envelope { peer, tag }: Envelope, is_send: bool, serial: u64) {
    if !traces() || !comm.is_shared {
        return;
    }
    let Some(peer) = comm.world_rank_of(peer).filter(|rank| team().index_of(*rank).is_some()) else { return };
    let (from, to) = if is_send { (team().rank(), peer) } else { (peer, team().rank()) };
    let channel = Channel { comm: comm.id, from, to, tag };
    buffer().push(ticks(), &|_| EventKind::Message { channel, is_send, serial });
}

/// Gives what [`end_region`] takes, unless the buffer is full.
#[cold]
pub(crate) fn begin_region(name: &str) -> Option<usize> {
    buffer().push(ticks(), &|buffer| EventKind::Region { name: buffer.shared_name(name), ended: None })
}

#[cold]
pub(crate) fn end_region(index: usize) {
    if let Some(Event { kind: EventKind::Region { ended, .. }, .. }) = buffer().events.get_mut(index) {
        *ended = Some(ticks());
    }
}
