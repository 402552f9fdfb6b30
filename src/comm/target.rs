//! What a request acts on.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::borrowed::Borrowed;
use super::communicator::Communicator;
use super::handles::is_predefined;
use crate::api::{self, MPI_Comm};
use crate::lifecycle::OwnedHandle;

/// Keeps alive the communicator that a request acts on.
///
/// It is one thin pointer, because every request carries one. The world needs none, and so costs no reference count.
#[derive(Clone, Debug)]
pub struct Target(Option<Arc<Owner>>);

#[derive(Debug)]
enum Owner {
    /// A communicator that we free.
    Owned(OwnedHandle<MPI_Comm>, Spare),
    Borrowed(Borrowed),
    /// `MPI_COMM_SELF`, which nobody frees.
    CommSelf,
}

/// A place for a private duplicate, which is kept from one call to the next.
pub(crate) type Spare = Mutex<Option<Box<Communicator>>>;

static OF_THE_WORLD: Spare = Mutex::new(None);

/// For the end of MPI.
pub(crate) fn drop_spare_of_world() {
    let spare = OF_THE_WORLD.lock().unwrap_or_else(PoisonError::into_inner).take();
    drop(spare);
}

/// Tells whether a target is still there, and does not keep it.
#[derive(Clone)]
pub(crate) struct WeakTarget(Option<Weak<Owner>>);

impl WeakTarget {
    pub(super) fn is_alive(&self) -> bool {
        self.0.as_ref().is_none_or(|owner| owner.strong_count() > 0)
    }
}

impl Target {
    pub(crate) const WORLD: Self = Self(None);

    pub(super) fn owned(comm: OwnedHandle<MPI_Comm>) -> Self {
        Self(Some(Arc::new(Owner::Owned(comm, Spare::default()))))
    }

    pub(super) fn borrowed(comm: Borrowed) -> Self {
        Self(Some(Arc::new(Owner::Borrowed(comm))))
    }

    pub(super) fn comm_self() -> Self {
        Self(Some(Arc::new(Owner::CommSelf)))
    }

    pub(crate) fn communicator(&self) -> MPI_Comm {
        match self.0.as_deref() {
            None => api::MPI_COMM_WORLD,
            Some(Owner::Owned(comm, _)) => comm.raw(),
            Some(Owner::Borrowed(comm)) => comm.raw,
            Some(Owner::CommSelf) => api::MPI_COMM_SELF,
        }
    }

    /// The communicator's one such place. A borrowed one has none, since it may have been wrapped several times.
    #[inline]
    pub(crate) fn spare(&self) -> Option<&Spare> {
        match self.0.as_deref() {
            None => Some(&OF_THE_WORLD),
            Some(Owner::Owned(_, spare)) => Some(spare),
            Some(Owner::Borrowed(_) | Owner::CommSelf) => None,
        }
    }

    /// Whether other code has freed the communicator, as it may once the program has dropped all that uses it.
    pub(crate) fn is_freed(&self) -> bool {
        matches!(self.0.as_deref(), Some(Owner::Borrowed(comm)) if comm.is_freed())
    }

    /// Whether a message to this peer can never be received: the peer is this process, and the communicator is freed.
    pub(crate) fn has_lost_messages_to(&self, peer: c_int) -> bool {
        matches!(self.0.as_deref(), Some(Owner::Borrowed(comm)) if comm.is_freed() && comm.own_rank == Some(peer))
    }

    pub(crate) fn downgrade(&self) -> WeakTarget {
        WeakTarget(self.0.as_ref().filter(|_| !is_predefined(self.communicator())).map(Arc::downgrade))
    }

    /// Whether [`Self::into_raw`] would succeed.
    pub(super) fn is_only_owner(&self) -> bool {
        self.0.as_ref().is_some_and(|owner| Arc::strong_count(owner) == 1 && matches!(**owner, Owner::Owned(..)))
    }

    /// Drops it. Unlike `drop`, this is sure to be inlined.
    #[inline(always)]
    pub(crate) fn release(self) {
        if let Some(owner) = self.0 {
            drop(owner);
        }
    }

    /// Gives up a communicator that we would free, if nothing else has it.
    pub(super) fn into_raw(self) -> Option<MPI_Comm> {
        match Arc::into_inner(self.0?)? {
            Owner::Owned(comm, _) => Some(comm.into_raw()),
            Owner::Borrowed(_) | Owner::CommSelf => None,
        }
    }
}
