//! What an operation is about, as the [record of calls](super::current) has it: a peer and a tag, or a communicator.

use std::ffi::c_int;
use std::fmt;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::api;
use crate::base::ids::next_id;
use crate::base::map::Map;
use crate::base::stop::Gaps;

/// No library has a peer with this number.
const A_COMMUNICATOR: c_int = c_int::MIN;

/// A peer and a tag in the library's numbers. For a collective, they stand for a [`Tally`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Subject {
    pub(crate) peer: c_int,
    pub(crate) tag: c_int,
}

impl Subject {
    #[inline(always)]
    pub(super) fn to_bits(self) -> u64 {
        u64::from(self.peer as u32) | u64::from(self.tag as u32) << 32
    }

    pub(super) fn from_bits(bits: u64) -> Self {
        Self { peer: bits as c_int, tag: (bits >> 32) as c_int }
    }

    /// What ranks that do the same have in common.
    pub(super) fn common(self) -> String {
        if self.peer == A_COMMUNICATOR { self.to_string() } else { self.tag.to_string() }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { peer, tag } = *self;
        if peer == A_COMMUNICATOR {
            let tally = tallies().get(tag).and_then(Weak::upgrade);
            return match tally {
                Some(tally) => write!(f, "on {}, after starting collective {} there", tally.of, tally.count()),
                None => write!(f, "on a communicator that has been dropped"),
            };
        }
        match peer {
            api::MPI_ANY_SOURCE => write!(f, "with any peer")?,
            api::MPI_PROC_NULL => write!(f, "with the null peer")?,
            _ => write!(f, "with peer {peer}")?,
        }
        if tag == api::MPI_ANY_TAG { write!(f, " and any tag") } else { write!(f, " and tag {tag}") }
    }
}

/// Which communicator a tally is of.
#[derive(Debug)]
pub(crate) enum Which {
    World,
    CommSelf,
    /// With the user's call that has made it.
    Other(Option<&'static Location<'static>>),
}

impl fmt::Display for Which {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::World => write!(f, "the world"),
            Self::CommSelf => write!(f, "self"),
            Self::Other(Some(site)) => write!(f, "the communicator from {}:{}", site.file(), site.line()),
            Self::Other(None) => write!(f, "another communicator"),
        }
    }
}

/// What this rank counts on one communicator.
#[derive(Debug)]
pub(crate) struct Tally {
    pub(crate) subject: Subject,
    collectives: AtomicU64,
    of: Which,
    /// Between the calls of `should_stop`.
    pub(crate) gaps: Gaps,
}

/// By the tags of their subjects.
fn tallies() -> MutexGuard<'static, Map<c_int, Weak<Tally>>> {
    static TALLIES: Mutex<Map<c_int, Weak<Tally>>> = Mutex::new(Map::new());
    TALLIES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Tally {
    pub(crate) fn new(of: Which) -> Arc<Self> {
        let subject = Subject { peer: A_COMMUNICATOR, tag: next_id() };
        let tally = Arc::new(Self { subject, collectives: AtomicU64::new(0), of, gaps: Gaps::new() });
        tallies().insert(subject.tag, Arc::downgrade(&tally));
        tally
    }

    /// Only one thread at a time is in a communicator's collectives.
    #[inline(always)]
    pub(crate) fn add_collective(&self) {
        self.collectives.store(self.count() + 1, Relaxed);
    }

    #[inline(always)]
    fn count(&self) -> u64 {
        self.collectives.load(Relaxed)
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        tallies().remove(self.subject.tag);
    }
}
