//! A communicator as reports know it: by a number that is the same on all its ranks, and by where it was made.
//!
//! Finding that number takes no message. The ranks of a communicator make others from it in the same order, so each
//! works out the same digest of the parent, the members, and how many such it has made before.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::{fmt, mem};

use super::call_record::outermost;
use super::site::place;
use crate::api::MPI_Comm;
use crate::base::ids::next_serial;
use crate::base::map::Map;
use crate::base::{digest, sort};

/// The world's number.
pub(super) const WORLD: u64 = 0;
/// How many communicators are remembered after their last use, since other ranks may still wait on them.
const REMEMBERED: usize = 256;

/// How a communicator came to be.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    World,
    CommSelf,
    /// Threads may make communicators from one parent in any order only if their `tag` differs.
    MadeFrom {
        parent: &'a Identity,
        tag: Option<i32>,
    },
    /// Other code has made it, and may use it too.
    Foreign,
}

pub(crate) struct Identity {
    pub(super) id: u64,
    /// Whether `id` is the same on the communicator's other ranks.
    pub(super) is_shared: bool,
    /// What reports call it.
    pub(super) name: String,
    /// The rank in the world of each peer, or `None` for a process of another world.
    pub(super) peers: Arc<[Option<i32>]>,
    /// The ranks in the world that take part in its collectives, ascending.
    pub(super) members: Arc<[i32]>,
    /// How many collectives this rank has begun on it, as checked mode counts them.
    pub(super) begun: AtomicU64,
    /// The same, as the profile counts them.
    pub(super) timed: AtomicU64,
    /// How many communicators or plans have been made from it, by the digest of their members and tag.
    children: Mutex<Map<u64, usize>>,
}

struct Known {
    /// A plan has no handle.
    live: Map<u64, (Option<MPI_Comm>, Weak<Identity>)>,
    /// Each with the number of collectives that this rank began on it.
    ended: VecDeque<(u64, u64)>,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: Mutex<Known> = Mutex::new(Known { live: Map::new(), ended: VecDeque::new() });
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No lock is held while they are used or dropped, since the last user of one takes it.
fn live() -> Vec<(Option<MPI_Comm>, Arc<Identity>)> {
    let mut all = Vec::new();
    for (raw, identity) in known().live.values() {
        if let Some(identity) = identity.upgrade() {
            all.push((*raw, identity));
        }
    }
    all
}

impl Identity {
    /// `local` is an intercommunicator's own group, and is empty for any other communicator.
    pub(crate) fn new(raw: MPI_Comm, origin: Origin<'_>, peers: Vec<Option<i32>>, local: &[Option<i32>]) -> Arc<Self> {
        let mut members = Vec::from_iter(peers.iter().chain(local).flatten().copied());
        sort::by_key(&mut members, |rank| *rank);
        let made_by = |verb: &str| match outermost() {
            Some(call) => format!("the communicator {verb} by {} at {}", call.name, place(call.site)),
            None => format!("a communicator {verb} elsewhere"),
        };
        let (id, is_shared, name) = match origin {
            Origin::World => (WORLD, true, "the world".into()),
            Origin::CommSelf => (digest::of_numbers([members[0] as usize]), true, "self".into()),
            Origin::MadeFrom { parent, tag } => (parent.next_child(&members, tag), parent.is_shared, made_by("made")),
            Origin::Foreign => (digest::of_numbers([usize::MAX, next_serial() as usize]), false, made_by("taken in")),
        };
        let identity = Self::register(Some(raw), id, is_shared, name, peers.into(), members.into());
        if matches!(origin, Origin::World | Origin::CommSelf) {
            // Their counts have to last, even while the program holds no handle to them.
            mem::forget(identity.clone());
        }
        identity
    }

    /// An identity for the rounds of a persistent collective, which have an order of their own.
    pub(super) fn for_plan(&self) -> Arc<Self> {
        let id = self.next_child(&[], None);
        Self::register(None, id, self.is_shared, self.name.clone(), self.peers.clone(), self.members.clone())
    }

    fn register(
        raw: Option<MPI_Comm>,
        id: u64,
        is_shared: bool,
        name: String,
        peers: Arc<[Option<i32>]>,
        members: Arc<[i32]>,
    ) -> Arc<Self> {
        let identity = Arc::new(Self {
            id,
            is_shared,
            name,
            peers,
            members,
            begun: AtomicU64::new(0),
            timed: AtomicU64::new(0),
            children: Mutex::default(),
        });
        known().live.insert(id, (raw, Arc::downgrade(&identity)));
        identity
    }

    /// The identity of a communicator that the program already has, and takes in again by its handle.
    pub(crate) fn of_handle(wanted: MPI_Comm) -> Option<Arc<Self>> {
        live().into_iter().find(|(raw, _)| *raw == Some(wanted)).map(|(_, identity)| identity)
    }

    fn next_child(&self, members: &[i32], tag: Option<i32>) -> u64 {
        let tag = tag.map_or(0, |tag| tag as usize + 1);
        let kind = digest::of_numbers(members.iter().map(|rank| *rank as usize).chain([tag]));
        let mut children = self.children.lock().unwrap_or_else(PoisonError::into_inner);
        let count = children.get_or_default(kind);
        *count += 1;
        digest::of_numbers([self.id as usize, kind as usize, *count])
    }

    /// Counts a collective that this rank begins in checked mode, and gives its number, from 1.
    pub(crate) fn count_begun(&self) -> u64 {
        self.begun.fetch_add(1, Relaxed) + 1
    }

    /// `None` for a wildcard, and for a process of another world.
    pub(super) fn world_rank_of(&self, peer: i32) -> Option<i32> {
        *self.peers.get(usize::try_from(peer).ok()?)?
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        let mut known = known();
        known.live.remove(self.id);
        known.ended.push_back((self.id, *self.begun.get_mut()));
        if known.ended.len() > REMEMBERED {
            known.ended.pop_front();
        }
    }
}

/// How many collectives this rank has begun on each communicator that it remembers, by the communicator's number.
pub(super) fn collectives_begun() -> Map<u64, u64> {
    let mut begun = Map::new();
    for (_, identity) in live() {
        begun.insert(identity.id, identity.begun.load(Relaxed));
    }
    for &(id, count) in &known().ended {
        begun.insert(id, count);
    }
    begun
}
