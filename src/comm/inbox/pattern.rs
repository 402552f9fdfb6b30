//! Which messages a receive takes.

use std::env;
use std::sync::LazyLock;

use crate::api::{self, MPI_Comm, MPI_Message, MPI_Status};
use crate::base::launchers;
use crate::comm::communicator::Communicator;
use crate::comm::envelope::RawEnvelope;
use crate::diagnostics::Envelope;
use crate::error::Result;
use crate::library::{self, Defect};
use crate::lifecycle::{self, CallGuard};

const ANY_SOURCE: i32 = Communicator::ANY_SOURCE;
const ANY_TAG: i32 = Communicator::ANY_TAG;

/// What is known about a message before it is received.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub(crate) source: i32,
    pub(crate) tag: i32,
    pub(crate) bytes: usize,
}

impl Header {
    /// # Safety
    /// A receive or a probe has filled the status with a message's.
    #[inline]
    pub(crate) unsafe fn of(_: &CallGuard, status: &MPI_Status) -> Self {
        // SAFETY: the status is filled, and this thread has a guard.
        let bytes = unsafe { library::bytes_in(status) } as usize;
        Self { source: status.MPI_SOURCE, tag: status.MPI_TAG, bytes }
    }

    /// `None` if the receive was cancelled in time. One that has failed still gives its message's source and tag.
    ///
    /// # Safety
    /// The call that completed a receive has filled the status.
    pub(crate) unsafe fn of_completed(guard: &CallGuard, status: &MPI_Status) -> Option<Self> {
        let mut is_cancelled = 0;
        // SAFETY: the status is filled.
        unsafe {
            let _ = api::MPI_Test_cancelled(status, &mut is_cancelled);
            (is_cancelled == 0 && status.MPI_SOURCE >= 0 && status.MPI_TAG >= 0).then(|| Self::of(guard, status))
        }
    }
}

/// The messages that a receive or a probe takes. With no wildcard, it is a message's envelope.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Pattern {
    pub(super) comm: MPI_Comm,
    pub(super) source: i32,
    pub(super) tag: i32,
}

impl Pattern {
    /// # Safety
    /// The envelope has been checked, its peer is not the null one, and the communicator outlives any probe.
    pub(crate) unsafe fn new(comm: MPI_Comm, envelope: RawEnvelope) -> Self {
        let Envelope { peer, tag } = envelope.as_given();
        Self { comm: api::own_handle(comm), source: peer, tag }
    }

    /// The envelope of a message on the same communicator.
    pub(super) fn of_message(self, Header { source, tag, .. }: Header) -> Self {
        Self { source, tag, ..self }
    }

    pub(super) fn has_wildcard(self) -> bool {
        self.source == ANY_SOURCE || self.tag == ANY_TAG
    }

    /// For an envelope, all the patterns that take it.
    pub(super) fn with_each_wildcard(self) -> [Self; 4] {
        let any_source = Self { source: ANY_SOURCE, ..self };
        [self, any_source, Self { tag: ANY_TAG, ..self }, Self { tag: ANY_TAG, ..any_source }]
    }

    /// Whether some message would suit both.
    pub(super) fn overlaps(self, other: Self) -> bool {
        let meet = |one: i32, another: i32, wildcard: i32| one == another || one == wildcard || another == wildcard;
        self.comm == other.comm && meet(self.source, other.source, ANY_SOURCE) && meet(self.tag, other.tag, ANY_TAG)
    }

    /// Whether `MPI_Cancel` is safe for such a receive. See [`Defect::WildcardCancel`].
    pub(super) fn can_be_cancelled(self) -> bool {
        let may_be_lost = self.source == ANY_SOURCE && Defect::WildcardCancel.is_present();
        !(may_be_lost && (may_use_a_network() || lifecycle::has_other_worlds()))
    }

    /// The first such message that the library has.
    pub(super) fn probe(self, guard: &CallGuard) -> Result<Option<Header>> {
        let source = Communicator::rank_to_raw(self.source);
        let tag = Communicator::tag_to_raw(self.tag);
        let mut found = 0;
        let mut status = MPI_Status::default();
        // SAFETY: a live communicator, and a checked envelope.
        unsafe { api::MPI_Iprobe(source, tag, self.comm, &mut found, &mut status) }?;
        // SAFETY: a probe that finds a message fills the status.
        Ok(if found == 0 { None } else { Some(unsafe { Header::of(guard, &status) }) })
    }

    /// [`Self::probe`], which also matches the message.
    pub(super) fn claim(self, guard: &CallGuard) -> Result<Option<(MPI_Message, Header)>> {
        let source = Communicator::rank_to_raw(self.source);
        let tag = Communicator::tag_to_raw(self.tag);
        let mut found = 0;
        let mut message = api::MPI_MESSAGE_NULL;
        let mut status = MPI_Status::default();
        // SAFETY: a live communicator, and a checked envelope.
        unsafe { api::MPI_Improbe(source, tag, self.comm, &mut found, &mut message, &mut status) }?;
        // SAFETY: a probe that finds a message fills the status.
        Ok(if found == 0 { None } else { Some((message, unsafe { Header::of(guard, &status) })) })
    }
}

/// Whether a library of MPICH's family may reach another rank of the world by anything but its shared memory.
fn may_use_a_network() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        // These have the ranks of one node act as if they were on several.
        let splits_the_node = |name: &str| ["CLIQUES", "NOLOCAL", "NO_LOCAL"].iter().any(|end| name.ends_with(end));
        let on_this_node = launchers::HYDRA.read_size().unwrap_or(1);
        lifecycle::process().is_none_or(|process| process.size as usize != on_this_node)
            || env::vars_os().any(|(name, _)| splits_the_node(&name.to_string_lossy()))
    });
    *ANSWER
}
