//! What this rank is in, and what it has under way. Calls write it, and the monitor's thread reads it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use super::notes::Note;
use crate::api::MPI_Request;
use crate::base::ids::{next_serial, this_thread};
use crate::diagnostics::call::Outermost;
use crate::diagnostics::timing;
use crate::diagnostics::tracked::{Description, Envelope};
use crate::diagnostics::wording::place;

/// A rank whose last test in vain was longer ago than this, in nanoseconds, no longer counts as waiting.
const LONGEST_PAUSE_IN_TESTING: u64 = 1_000_000_000;

/// No MPI call is made while it is locked.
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
    Probed(Description),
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
    pub(super) operation: Description,
    pub(super) state: State,
}

/// The messages from one rank on one communicator with one tag. MPI gives them to receives in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stream {
    pub(super) comm: u64,
    /// The rank in the world.
    pub(super) source: i32,
    pub(super) tag: i32,
}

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

#[derive(Default)]
pub(super) struct Ledger {
    /// It grows whenever a thread enters or leaves a call or a wait, and whenever an operation begins or ends.
    pub(super) changes: u64,
    /// The threads that are in a call.
    pub(super) activities: BTreeMap<usize, Activity>,
    pub(super) last_call: Option<LastCall>,
    /// The receives that are under way, by their serial numbers.
    pub(super) receives: BTreeMap<u64, Entry>,
    /// Likewise the sends and the collectives.
    pub(super) others: BTreeMap<u64, Entry>,
    /// The notes of the messages that have been sent to this rank, and that no receive is known to have taken.
    pub(super) notes: BTreeMap<Stream, VecDeque<Note>>,
    /// The streams from which a note has been taken that may have been another message's.
    pub(super) out_of_order: BTreeSet<Stream>,
    /// The communicators and ranks of the world from which a message has come without a note. Other code sends there
    /// too, so their notes are of no use.
    pub(super) unfollowed: BTreeSet<(u64, i32)>,
    /// The requests of the receives with a wildcard whose message is not known yet.
    pub(super) wildcards: BTreeMap<u64, MPI_Request>,
    /// How many notes have gone to each rank of the world.
    pub(super) notes_sent: BTreeMap<i32, u64>,
    /// How many have come from each.
    pub(super) notes_taken: BTreeMap<i32, u64>,
    /// How many receives were dropped before they were complete, by their name and place.
    pub(super) dropped_receives: BTreeMap<(&'static str, String), u64>,
}

impl Ledger {
    pub(super) fn enter(&mut self, call: Outermost) {
        self.changes += 1;
        self.activities.insert(
            this_thread(),
            Activity { call, began: timing::now(), first_serial: next_serial(), awaits: Awaits::Unknown, polls: 0 },
        );
    }

    pub(super) fn leave(&mut self, call: Outermost) {
        self.changes += 1;
        let Some(activity) = self.activities.remove(&this_thread()) else { return };
        let mut testing_since = None;
        if activity.awaits.is_in_vain() {
            testing_since =
                self.last_call.as_ref().and_then(|last| last.testing_since(activity.began)).or(Some(activity.began));
        }
        self.last_call =
            Some(LastCall { activity: Activity { call, ..activity }, ended: timing::now(), testing_since });
    }

    pub(super) fn set_awaits(&mut self, awaits: Awaits) {
        self.changes += 1;
        if let Some(activity) = self.activities.get_mut(&this_thread()) {
            activity.awaits = awaits;
        }
    }

    /// Gives how often this thread has polled in its call.
    pub(super) fn count_poll(&mut self) -> u64 {
        let Some(activity) = self.activities.get_mut(&this_thread()) else { return 0 };
        activity.polls += 1;
        activity.polls
    }

    pub(super) fn insert(&mut self, serial: u64, operation: Description) {
        self.changes += 1;
        let entry = Entry { operation, state: State::Posted };
        let entries = if entry.wanted().is_some() { &mut self.receives } else { &mut self.others };
        entries.insert(serial, entry);
    }

    pub(super) fn get(&self, serial: u64) -> Option<&Entry> {
        self.receives.get(&serial).or_else(|| self.others.get(&serial))
    }

    pub(super) fn remove(&mut self, serial: u64) {
        self.changes += 1;
        self.wildcards.remove(&serial);
        if self.receives.remove(&serial).is_none() {
            self.others.remove(&serial);
        }
    }

    pub(super) fn mark(&mut self, serial: u64, state: State) {
        self.changes += 1;
        self.wildcards.remove(&serial);
        if let Some(entry) = self.others.get_mut(&serial) {
            entry.state = state;
        } else if let Some(entry) = self.receives.get_mut(&serial) {
            entry.state = state;
            if state == State::Dropped {
                *self.dropped_receives.entry((entry.operation.name, place(entry.operation.site))).or_default() += 1;
            }
        }
    }
}
