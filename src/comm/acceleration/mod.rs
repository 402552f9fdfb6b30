//! What an accelerated communicator holds. `engine::accelerated` sets that up, and runs the collectives.

mod setting;

use std::cell::{RefCell, RefMut};
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

#[cfg(any(fuzzing, test))]
pub(crate) use setting::parse_setting;
pub(crate) use setting::{Collective, Collectives, VARIABLE, read_setting, setting};

use super::communicator::Communicator;
use super::nodes::Nodes;
use crate::shared_memory::{Member, Queue, SharedHost, Waiting};

/// All the ranks of a communicator have the same `wanted`, or none of them has an `Acceleration`.
#[derive(Debug)]
pub(crate) struct Acceleration {
    pub(crate) wanted: Collectives,
    /// It is set to `None` if there is no shared memory to go through.
    pub(crate) accelerator: OnceLock<Option<Accelerator>>,
    /// The wanted collectives that were made before it was set.
    pub(crate) early_calls: AtomicU32,
    /// Whether the communicator was made from one whose ranks are known to share a node.
    pub(crate) is_within_a_node: bool,
}

impl Acceleration {
    fn new(wanted: Collectives, is_within_a_node: bool) -> Arc<Self> {
        Arc::new(Self { wanted, accelerator: OnceLock::new(), early_calls: AtomicU32::new(0), is_within_a_node })
    }

    /// The accelerator, if it has been set up and all the ranks are on one node.
    #[inline]
    pub(crate) fn on_one_node(&self) -> Option<&Accelerator> {
        self.accelerator.get()?.as_ref().filter(|accelerator| accelerator.nodes.is_none())
    }
}

#[derive(Debug)]
pub(crate) struct Accelerator {
    pub(crate) member: InTurn<Member<SharedHost>>,
    pub(crate) queue: Queue<SharedHost>,
    pub(crate) waiting: Waiting,
    /// `None` if all the ranks are on one node.
    pub(crate) nodes: Option<Nodes>,
    /// For each source on a grid or in a graph, which of that rank's destinations this one is. `None` if the collectives
    /// among neighbours are the library's.
    pub(crate) places_at_sources: Option<Vec<u64>>,
    /// A waiting rank probes on it, and it carries what the queue has no room for.
    pub(crate) node: Communicator,
    pub(crate) _permit: Permit,
}

/// What only the thread with the communicator's turn uses. Unlocking a mutex would wait until the last stamp has reached
/// the other cores.
pub(crate) struct InTurn<T>(RefCell<T>);

// SAFETY: the turn lets one thread at a time borrow the value.
unsafe impl<T: Send> Sync for InTurn<T> {}

impl<T> InTurn<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// # Safety
    /// This thread has the communicator's turn for as long as the result lives.
    #[inline]
    pub(crate) unsafe fn borrow(&self) -> RefMut<'_, T> {
        self.0.borrow_mut()
    }
}

impl<T> fmt::Debug for InTurn<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("InTurn").finish_non_exhaustive()
    }
}

// A panic in a collective ends the job, so no caller sees a value that one has left.
impl<T> RefUnwindSafe for InTurn<T> {}

/// How many accelerators a process may have, and how many channels. Each takes memory, one of the system's 4,096
/// segments, and up to two communicators, of which MPICH has only about 2,000.
const PERMITS: usize = 128;

/// One of the [`PERMITS`]. It holds the number of those that are free.
#[derive(Debug)]
pub(crate) struct Permit(&'static AtomicUsize);

impl Permit {
    pub(crate) fn for_communicator() -> Option<Self> {
        static FREE: AtomicUsize = AtomicUsize::new(PERMITS);
        Self::take(&FREE)
    }

    pub(crate) fn for_channel() -> Option<Self> {
        static FREE: AtomicUsize = AtomicUsize::new(PERMITS);
        Self::take(&FREE)
    }

    fn take(free: &'static AtomicUsize) -> Option<Self> {
        free.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(1)).ok()?;
        Some(Self(free))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}

impl Communicator {
    /// Whether this communicator's blocking collectives [go through shared memory](Self::accelerated). It makes no MPI
    /// call, and all ranks get the same answer.
    ///
    /// A communicator that was made from an accelerated one asks for its memory only once it is used much, and answers
    /// true until then.
    pub fn is_accelerated(&self) -> bool {
        self.acceleration.as_ref().is_some_and(|acceleration| !matches!(acceleration.accelerator.get(), Some(None)))
    }

    /// The same communicator, with these collectives accelerated and no others. All ranks must give the same set.
    pub(crate) fn accelerating(mut self, wanted: Collectives) -> Self {
        let has_any = wanted != Collectives::NONE && self.size() > 1;
        self.acceleration = has_any.then(|| Acceleration::new(wanted, false));
        self
    }

    /// The same communicator, which is new, accelerating what the one that it was made from does.
    ///
    /// Without the parent's turn, another thread may be getting its memory, and the ranks could see that differently.
    pub(super) fn accelerating_like(mut self, parent: &Self, has_its_turn: bool) -> Self {
        if let Some(parent) = parent.acceleration.as_ref().filter(|_| self.size() > 1) {
            let is_on_one_node = has_its_turn && parent.on_one_node().is_some();
            self.acceleration = Some(Acceleration::new(parent.wanted, is_on_one_node || parent.is_within_a_node));
        }
        self
    }

    /// The same communicator, making only the library's calls.
    pub(crate) fn plain(&self) -> Self {
        self.clone().accelerating(Collectives::NONE)
    }
}
