//! What an accelerated communicator holds. `engine::accelerated` sets that up, and runs the collectives.

mod setting;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

#[cfg(any(fuzzing, test))]
pub(crate) use setting::parse_setting;
pub(crate) use setting::{Collective, Collectives, VARIABLE, read_setting, setting};

use super::communicator::Communicator;
use super::nodes::Nodes;
use crate::shared_memory::{Member, SharedHost};

/// All the ranks of a communicator have the same `wanted`, or none of them has an `Acceleration`.
#[derive(Debug)]
pub(crate) struct Acceleration {
    pub(crate) wanted: Collectives,
    /// The first collective that is wanted sets it, to `None` if there is no shared memory to go through.
    pub(crate) accelerator: OnceLock<Option<Accelerator>>,
}

#[derive(Debug)]
pub(crate) struct Accelerator {
    /// The communicator's turn already keeps other threads out, so nothing ever waits for this lock.
    pub(crate) member: Mutex<Member<SharedHost>>,
    /// `None` if all the ranks are on one node.
    pub(crate) nodes: Option<Nodes>,
    /// The member probes on it while it waits.
    pub(crate) _node: Communicator,
    pub(crate) _permit: Permit,
}

/// How many accelerators a process may have. Each takes memory, and up to two communicators, of which MPICH has only
/// about 2,000.
const PERMITS: usize = 128;

static FREE_PERMITS: AtomicUsize = AtomicUsize::new(PERMITS);

/// One of the [`PERMITS`].
#[derive(Debug)]
pub(crate) struct Permit(());

impl Permit {
    pub(crate) fn take() -> Option<Self> {
        FREE_PERMITS.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(1)).ok()?;
        Some(Self(()))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        FREE_PERMITS.fetch_add(1, Relaxed);
    }
}

impl Communicator {
    /// Whether this communicator's blocking collectives [go through shared memory](Self::accelerated). It makes no MPI
    /// call, and all ranks get the same answer.
    ///
    /// A communicator that was made from an accelerated one asks for its memory in its first such collective, and
    /// answers true until then.
    pub fn is_accelerated(&self) -> bool {
        self.acceleration.as_ref().is_some_and(|acceleration| !matches!(acceleration.accelerator.get(), Some(None)))
    }

    /// The same communicator, with these collectives accelerated and no others. All ranks must give the same set.
    pub(crate) fn accelerating(mut self, wanted: Collectives) -> Self {
        self.acceleration = if wanted == Collectives::NONE || self.size() == 1 {
            None
        } else {
            Some(Arc::new(Acceleration { wanted, accelerator: OnceLock::new() }))
        };
        self
    }

    /// The same communicator, making only the library's calls.
    pub(crate) fn plain(&self) -> Self {
        self.clone().accelerating(Collectives::NONE)
    }

    /// The collectives that this communicator accelerates if it can, and so do those that are made from it.
    pub(crate) fn accelerated_collectives(&self) -> Collectives {
        self.acceleration.as_ref().map_or(Collectives::NONE, |acceleration| acceleration.wanted)
    }
}
