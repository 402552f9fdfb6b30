//! A rank's ledger at one moment, as the rank shows it to the monitor. All ranks in it are ranks of the world.

use super::ledger::{Activity, Awaits, Entry, Ledger, State, ledger};
use super::matching::{Matching, Unmatched};
use crate::base::map::Map;
use crate::base::{sort, threads, wire};
use crate::diagnostics::clock;
use crate::diagnostics::identity::collectives_begun;
use crate::diagnostics::operation_record::{Envelope, OperationRecord, Role};
use crate::diagnostics::site::place;
use crate::diagnostics::team::team;
use crate::diagnostics::wording::runs;
use crate::lifecycle::{self, ThreadLevel};

pub(super) const FINALIZE: &str = "finalize";
/// The number that stands for a communicator, in the collective that finalising is.
const END: u64 = 1;
/// The most operations of one wait, and the most streams of messages, that a snapshot has. Beyond that it claims less.
const MOST_SHOWN: usize = 1000;

/// The snapshots of the ranks that have answered, by rank.
pub(super) type Snapshots = Map<i32, Snapshot>;

#[derive(Default)]
pub(super) struct Snapshot {
    /// See [`Ledger::changes`].
    pub(super) changes: u64,
    /// The fewest polls of any thread in a call.
    pub(super) polls: u64,
    /// How long the longest of the waits has lasted, in nanoseconds. A brief snapshot has nothing but this and the above.
    pub(super) longest: u64,
    pub(super) waits: Vec<Wait>,
    /// If no thread waits, the last call. Its `lasted` is how long ago that ended.
    pub(super) last_call: Option<Wait>,
    /// Whether a thread that does not wait could make a call.
    pub(super) has_free_threads: bool,
    /// How many collectives the rank has begun, by the number of their communicator.
    pub(super) collectives_begun: Map<u64, u64>,
    pub(super) notes_sent: Map<i32, u64>,
    pub(super) notes_taken: Map<i32, u64>,
    pub(super) unmatched: Vec<Unmatched>,
}

wire::for_struct!(Snapshot {
    changes,
    polls,
    longest,
    waits,
    last_call,
    has_free_threads,
    collectives_begun,
    notes_sent,
    notes_taken,
    unmatched
});

/// A thread that is in a call, or that keeps testing.
pub(super) struct Wait {
    pub(super) call: String,
    pub(super) site: String,
    /// On the rank's own clock. It tells this wait from the rank's others.
    pub(super) began: u64,
    pub(super) lasted: u64,
    pub(super) is_testing: bool,
    /// The thread goes on once any of these is complete. It is empty if that is not known.
    pub(super) operations: Vec<Awaited>,
}

wire::for_struct!(Wait { call, site, began, lasted, is_testing, operations });

pub(super) struct Awaited {
    pub(super) name: String,
    /// Where it was started. `None` if the waiting call has started it by itself.
    pub(super) site: Option<String>,
    pub(super) comm_name: String,
    pub(super) message: Option<AwaitedMessage>,
    pub(super) need: Need,
}

wire::for_struct!(Awaited { name, site, comm_name, message, need });

#[derive(Clone, Copy)]
pub(super) struct AwaitedMessage {
    pub(super) is_send: bool,
    /// As the user gave it.
    pub(super) peer: i32,
    pub(super) peer_in_world: Option<i32>,
    pub(super) tag: i32,
}

wire::for_struct!(AwaitedMessage { is_send, peer, peer_in_world, tag });

/// What an operation needs of other ranks. Lists of ranks are [`runs`].
pub(super) enum Need {
    /// Perhaps nothing but time.
    Unknown,
    /// A message that has not come, from any of these ranks.
    MessageFrom(Vec<(i32, i32)>),
    /// A receive on this rank, for the send with this serial number.
    Receive { rank: i32, comm: u64, tag: i32, serial: u64 },
    /// That the members begin the collective with this number. With `needs_all` unset, some of them may be enough.
    Collective { comm: u64, number: u64, members: Vec<(i32, i32)>, needs_all: bool },
}

wire::for_enum!(Need {
    0 => Unknown,
    1 => MessageFrom(senders),
    2 => Receive { rank, comm, tag, serial },
    3 => Collective { comm, number, members, needs_all },
});

impl Snapshot {
    pub(super) fn take(is_detailed: bool) -> Self {
        let ledger = ledger();
        let now = clock::now();
        let testing = ledger.last_call.as_ref().and_then(|last| Some((&last.activity, last.testing_since(now)?)));
        let mut waiting = Vec::from_iter(ledger.activities.values().map(|activity| (activity, activity.began)));
        // A rank that keeps testing is shown the same, whether it is in a test just now or between two.
        if let Some(testing @ (last, _)) = testing {
            waiting.retain(|(activity, _)| activity.call.site != last.call.site);
            waiting.push(testing);
        }
        let brief = Self {
            changes: ledger.changes,
            polls: ledger.activities.values().map(|activity| activity.polls).min().unwrap_or(0),
            longest: waiting.iter().map(|(_, began)| now - began).max().unwrap_or(0),
            ..Self::default()
        };
        if !is_detailed {
            return brief;
        }
        let mut collectives_begun = collectives_begun();
        let is_at_the_end =
            |activity: &Activity| activity.call.name == FINALIZE && !matches!(activity.awaits, Awaits::Dropped);
        collectives_begun.insert(END, ledger.activities.values().any(is_at_the_end).into());
        let matching = Matching::new(&ledger);
        let last_call = ledger.last_call.as_ref().filter(|_| waiting.is_empty());
        Self {
            waits: waiting.iter().map(|(activity, began)| ledger.show(&matching, activity, *began, now)).collect(),
            last_call: last_call.map(|last| ledger.show(&matching, &last.activity, last.ended, now)),
            has_free_threads: ledger.has_free_threads(),
            collectives_begun,
            notes_sent: ledger.notes_sent.clone(),
            notes_taken: ledger.notes_taken.clone(),
            unmatched: matching.unmatched(MOST_SHOWN),
            ..brief
        }
    }
}

impl Ledger {
    /// Below `Multiple`, no other thread can make a call while one waits. Nor can one once MPI is being finalised.
    fn has_free_threads(&self) -> bool {
        lifecycle::level() == Some(ThreadLevel::Multiple)
            && self.activities.values().all(|activity| activity.call.name != FINALIZE)
            && threads::count_the_programs() != Some(self.activities.len())
    }

    fn show(&self, matching: &Matching<'_>, activity: &Activity, began: u64, now: u64) -> Wait {
        let all_of = |serials: &[u64]| -> Vec<Awaited> {
            let mut shown = Vec::new();
            for &serial in serials.iter().take(MOST_SHOWN) {
                let Some(entry) = self.get(serial) else { return Vec::new() };
                shown.push(awaited(matching, serial, entry, activity));
            }
            shown
        };
        let mut operations = match &activity.awaits {
            Awaits::Unknown => Vec::new(),
            Awaits::AnyOf(serials) => all_of(serials),
            Awaits::Tested(serial) => all_of(serial.as_slice()),
            Awaits::Probed(probe) => {
                let entry = Entry { operation: probe.clone(), state: State::Probing };
                vec![awaited(matching, u64::MAX, &entry, activity)]
            }
            Awaits::Dropped => {
                let oldest = self.others.iter().find(|(_, entry)| entry.state == State::Dropped);
                all_of(oldest.map(|(serial, _)| serial).as_slice())
            }
            Awaits::End => vec![the_end()],
        };
        if let Some(last) = operations.get_mut(MOST_SHOWN - 1) {
            last.need = Need::Unknown;
        }
        let Activity { call, awaits, .. } = activity;
        Wait {
            call: if awaits.is_in_vain() { call.name.into() } else { call.full_name() },
            site: if call.name == FINALIZE { String::new() } else { place(call.site) },
            began,
            lasted: now - began,
            is_testing: awaits.is_in_vain(),
            operations,
        }
    }
}

fn awaited(matching: &Matching<'_>, serial: u64, entry: &Entry, by: &Activity) -> Awaited {
    let OperationRecord { name, site, comm, role, .. } = &entry.operation;
    let message = |is_send, Envelope { peer, tag }| {
        Some(AwaitedMessage { is_send, peer, peer_in_world: comm.world_rank_of(peer), tag })
    };
    let collective = |number, needs_all: bool| {
        let has_all = comm.peers.iter().all(Option::is_some);
        if !needs_all && !has_all {
            return Need::Unknown;
        }
        Need::Collective { comm: comm.id, number, members: runs(&comm.members), needs_all }
    };
    let (message, need) = match *role {
        Role::Send(to) => {
            let receive = |rank| Need::Receive { rank, comm: comm.id, tag: to.tag, serial };
            (message(true, to), comm.world_rank_of(to.peer).map_or(Need::Unknown, receive))
        }
        Role::Receive(from) => (message(false, from), need_of_receive(matching, serial, entry, from)),
        Role::Collective(number) => (None, collective(number, true)),
        Role::Round(number) => (None, collective(number, false)),
    };
    let need = if comm.is_shared { need } else { Need::Unknown };
    let site = (serial < by.first_serial || *site != by.call.site).then(|| place(site));
    Awaited { name: (*name).into(), site, comm_name: comm.name.clone(), message, need }
}

fn need_of_receive(matching: &Matching<'_>, serial: u64, receive: &Entry, from: Envelope) -> Need {
    if matching.may_have_its_message(serial, receive) || matches!(receive.state, State::Cancelled | State::Dropped) {
        return Need::Unknown;
    }
    let comm = &receive.operation.comm;
    if from.peer >= 0 {
        return comm.world_rank_of(from.peer).map_or(Need::Unknown, |rank| Need::MessageFrom(runs(&[rank])));
    }
    let mut senders = Vec::new();
    for peer in comm.peers.iter() {
        let Some(rank) = peer else { return Need::Unknown };
        senders.push(*rank);
    }
    sort::by_key(&mut senders, |rank| *rank);
    Need::MessageFrom(runs(&senders))
}

fn the_end() -> Awaited {
    let members = runs(&team().members);
    Awaited {
        name: FINALIZE.into(),
        site: None,
        comm_name: String::new(),
        message: None,
        need: Need::Collective { comm: END, number: 1, members, needs_all: true },
    }
}
