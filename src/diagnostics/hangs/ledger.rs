//! What this rank is in, and what it has under way. Calls write it, and the monitor's thread reads it.

use std::collections::VecDeque;
use std::ptr;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::api::MPI_Request;
use crate::base::ids::{next_serial, this_thread};
use crate::base::map::{Key, Map, Set, Words};
use crate::base::wire;
use crate::diagnostics::call_record::Outermost;
use crate::diagnostics::clock::now;
use crate::diagnostics::operation_record::{Envelope, OperationRecord};
use crate::lifecycle::current::Site;

/// A rank whose last test in vain was longer ago than this, in nanoseconds, no longer counts as waiting.
const LONGEST_PAUSE_IN_TESTING: u64 = 1_000_000_000;

/// No MPI call is made while it is locked.
#[inline(never)]
pub(super) fn ledger() -> MutexGuard<'static, Ledger> {
    static LEDGER: LazyLock<Mutex<Ledger>> = LazyLock::new(Mutex::default);
    LEDGER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What must happen before a thread that is in a call goes on. Operations are given by their serial numbers.
#[derive(Clone, Default)]
pub(super) enum Awaits {
    /// The thread is at work, or inside the library.
    #[default]
    Unknown,
    AnyOf(Vec<u64>),
    /// All the operations that were dropped, before MPI can be finalised.
    Dropped,
    /// All the team's ranks coming to finalise MPI.
    End,
    /// Nothing: the call is a test, and has found this incomplete.
    Tested(Option<u64>),
    /// Likewise, for a probe that has found no message.
    Probed(OperationRecord),
}

impl Awaits {
    pub(super) fn is_in_vain(&self) -> bool {
        matches!(self, Self::Tested(_) | Self::Probed(_))
    }
}

/// A thread's call.
pub(super) struct Activity {
    pub(super) call: Outermost,
    /// In nanoseconds.
    pub(super) began: u64,
    /// The operations with lower serial numbers were begun by earlier calls.
    pub(super) first_serial: u64,
    pub(super) awaits: Awaits,
    /// How often it has polled for that.
    pub(super) polls: u64,
    /// An operation that a call inside this one has tested in vain.
    tested_inside: Option<u64>,
}

pub(super) struct LastCall {
    pub(super) activity: Activity,
    pub(super) ended: u64,
    /// If it was a test in vain, when the first of the unbroken run of those began.
    testing_since: Option<u64>,
}

impl LastCall {
    /// When the rank began to test in vain, if it is still at it.
    pub(super) fn testing_since(&self, now: u64) -> Option<u64> {
        self.testing_since.filter(|_| now.saturating_sub(self.ended) < LONGEST_PAUSE_IN_TESTING)
    }
}

/// What has become of an operation that is under way.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    Posted,
    /// A probe, which any other receive may overtake.
    Probing,
    /// A receive that may end with no message.
    Cancelled,
    /// Nobody is going to wait for it.
    Dropped,
}

pub(super) struct Entry {
    pub(super) operation: OperationRecord,
    pub(super) state: State,
}

/// The messages from one rank on one communicator with one tag. MPI gives them to receives in order.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    pub(super) comm: u64,
    /// The rank in the world.
    pub(super) source: i32,
    pub(super) tag: i32,
}

impl Key for Stream {
    fn words(self) -> Words {
        (self.comm, self.source, self.tag).words()
    }
}

/// What a message's receiver is told about it.
#[derive(Clone)]
pub(super) struct Note {
    pub(super) comm: u64,
    pub(super) comm_name: String,
    pub(super) tag: i32,
    /// The send's serial number on its rank.
    pub(super) serial: u64,
    pub(super) site: String,
    pub(super) element: String,
    pub(super) len: u64,
    pub(super) bytes: u64,
}

wire::for_struct!(Note { comm, comm_name, tag, serial, site, element, len, bytes });

impl Entry {
    /// A receive has its peer and tag.
    pub(super) fn wanted(&self) -> Option<Envelope> {
        self.operation.role.wanted()
    }

    /// Whether it is a receive that takes messages from this rank of the world.
    pub(super) fn takes_source(&self, source: i32) -> bool {
        self.wanted().is_some_and(|from| from.peer < 0 || self.operation.comm.world_rank_of(from.peer) == Some(source))
    }

    pub(super) fn takes_tag(&self, tag: i32) -> bool {
        self.wanted().is_some_and(|from| from.tag < 0 || from.tag == tag)
    }

    pub(super) fn takes(&self, stream: Stream) -> bool {
        self.operation.comm.id == stream.comm && self.takes_tag(stream.tag) && self.takes_source(stream.source)
    }
}

pub(super) struct DroppedReceives {
    pub(super) name: &'static str,
    pub(super) site: Site,
    pub(super) count: u64,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// It grows whenever a thread enters or leaves a call or a wait, and whenever an operation begins or ends.
    pub(super) changes: u64,
    /// The threads that are in a call.
    pub(super) activities: Map<usize, Activity>,
    pub(super) last_call: Option<LastCall>,
    /// The receives that are under way, by their serial numbers.
    pub(super) receives: Map<u64, Entry>,
    /// Likewise the sends and the collectives.
    pub(super) others: Map<u64, Entry>,
    /// The notes of the messages that have been sent to this rank, and that no receive is known to have taken.
    pub(super) notes: Map<Stream, VecDeque<Note>>,
    /// The streams from which a note has been taken that may have been another message's.
    pub(super) out_of_order: Set<Stream>,
    /// The communicators and ranks of the world from which a message has come without a note. Other code sends there
    /// too, so their notes are of no use.
    pub(super) unfollowed: Set<(u64, i32)>,
    /// The requests of the receives with a wildcard whose message is not known yet.
    pub(super) wildcards: Map<u64, MPI_Request>,
    /// How many notes have gone to each rank of the world.
    pub(super) notes_sent: Map<i32, u64>,
    /// How many have come from each.
    pub(super) notes_taken: Map<i32, u64>,
    /// The receives that were dropped before they were complete, by the addresses of their name and their site.
    pub(super) dropped_receives: Map<(usize, usize), DroppedReceives>,
}

impl Ledger {
    pub(super) fn enter(&mut self, call: Outermost) {
        self.changes += 1;
        self.activities.insert(
            this_thread(),
            Activity {
                call,
                began: now(),
                first_serial: next_serial(),
                awaits: Awaits::Unknown,
                polls: 0,
                tested_inside: None,
            },
        );
    }

    pub(super) fn leave(&mut self, call: Outermost) {
        self.changes += 1;
        let Some(mut activity) = self.activities.remove(this_thread()) else { return };
        if self.is_posted(activity.tested_inside) {
            activity.awaits = Awaits::Tested(activity.tested_inside);
        }
        let mut testing_since = None;
        if activity.awaits.is_in_vain() {
            testing_since =
                self.last_call.as_ref().and_then(|last| last.testing_since(activity.began)).or(Some(activity.began));
        }
        self.last_call = Some(LastCall { activity: Activity { call, ..activity }, ended: now(), testing_since });
    }

    pub(super) fn set_awaits(&mut self, awaits: Awaits) {
        self.changes += 1;
        if let Some(activity) = self.activities.get_mut(this_thread()) {
            activity.awaits = awaits;
        }
    }

    /// Remembers the first operation that this thread's call has tested in vain, and that is still under way.
    pub(super) fn note_nested_test(&mut self, serial: u64) {
        let earlier = self.activities.get(this_thread()).and_then(|activity| activity.tested_inside);
        if !self.is_posted(earlier)
            && let Some(activity) = self.activities.get_mut(this_thread())
        {
            activity.tested_inside = Some(serial);
        }
    }

    fn is_posted(&self, serial: Option<u64>) -> bool {
        serial.and_then(|serial| self.get(serial)).is_some_and(|entry| entry.state == State::Posted)
    }

    /// Gives how often this thread has polled in its call.
    pub(super) fn count_poll(&mut self) -> u64 {
        let Some(activity) = self.activities.get_mut(this_thread()) else { return 0 };
        activity.polls += 1;
        activity.polls
    }

    pub(super) fn insert(&mut self, serial: u64, operation: OperationRecord) {
        self.changes += 1;
        let entry = Entry { operation, state: State::Posted };
        let entries = if entry.wanted().is_some() { &mut self.receives } else { &mut self.others };
        entries.insert(serial, entry);
    }

    pub(super) fn get(&self, serial: u64) -> Option<&Entry> {
        self.receives.get(serial).or_else(|| self.others.get(serial))
    }

    pub(super) fn remove(&mut self, serial: u64) {
        self.changes += 1;
        self.wildcards.remove(serial);
        if self.receives.remove(serial).is_none() {
            self.others.remove(serial);
        }
    }

    pub(super) fn mark(&mut self, serial: u64, state: State) {
        self.changes += 1;
        self.wildcards.remove(serial);
        if let Some(entry) = self.others.get_mut(serial) {
            entry.state = state;
        } else if let Some(entry) = self.receives.get_mut(serial) {
            entry.state = state;
            if state == State::Dropped {
                let OperationRecord { name, site, .. } = entry.operation;
                let key = (name.as_ptr().addr(), ptr::from_ref(site).addr());
                let earlier = self.dropped_receives.get(key).map_or(0, |dropped| dropped.count);
                self.dropped_receives.insert(key, DroppedReceives { name, site, count: earlier + 1 });
            }
        }
    }
}
