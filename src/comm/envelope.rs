//! A message's peer and tag: checked, and in the library's own numbers.

use std::ffi::c_int;
use std::hint;

use super::communicator::Communicator;
use super::ranks::check_tag;
use crate::api;
use crate::diagnostics::Envelope;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::Subject;

/// A peer and a tag as MPI takes them.
#[derive(Clone, Copy)]
pub(crate) struct RawEnvelope {
    pub(crate) peer: c_int,
    pub(crate) tag: c_int,
}

impl RawEnvelope {
    /// A send or a receive with the null peer makes no call, for `Defect::NullPeerRequest`.
    #[inline(always)]
    pub(crate) fn has_null_peer(self) -> bool {
        self.peer == api::MPI_PROC_NULL
    }

    #[inline(always)]
    pub(crate) fn as_subject(self) -> Subject {
        Subject { peer: self.peer, tag: self.tag }
    }

    pub(crate) fn as_given(self) -> Envelope {
        Envelope { peer: Communicator::rank_from_raw(self.peer), tag: Communicator::tag_from_raw(self.tag) }
    }
}

/// Checks the envelope of a send.
#[inline(always)]
pub(crate) fn outgoing(operation: &'static str, comm: &Communicator, dest: i32, tag: i32) -> Result<RawEnvelope> {
    let tag = check_tag(operation, tag)?;
    let peer = if is_a_rank(comm, dest) {
        dest
    } else {
        check_is_null(operation, "dest", dest, comm.size())?;
        api::MPI_PROC_NULL
    };
    Ok(RawEnvelope { peer, tag })
}

/// Checks the envelope of a receive or a probe, which may have wildcards.
#[inline(always)]
pub(crate) fn incoming(operation: &'static str, comm: &Communicator, source: i32, tag: i32) -> Result<RawEnvelope> {
    let tag = if tag == Communicator::ANY_TAG { api::MPI_ANY_TAG } else { check_tag(operation, tag)? };
    let peer = if is_a_rank(comm, source) {
        source
    } else if source == Communicator::ANY_SOURCE {
        api::MPI_ANY_SOURCE
    } else {
        check_is_null(operation, "source", source, comm.size())?;
        api::MPI_PROC_NULL
    };
    Ok(RawEnvelope { peer, tag })
}

#[inline(always)]
fn is_a_rank(comm: &Communicator, peer: i32) -> bool {
    // SAFETY: no size is negative. Knowing that, the portable build sees that the peer needs no translation.
    unsafe { hint::assert_unchecked(comm.size() >= 0) };
    (peer as u32) < comm.size() as u32
}

/// A peer that is no rank must be the null peer.
#[cold]
fn check_is_null(operation: &str, argument: &str, peer: i32, size: i32) -> Result<()> {
    if peer == Communicator::PROC_NULL {
        return Ok(());
    }
    let problem = format_args!("{argument} is {peer}, but there are {size} ranks");
    Err(Error::invalid(MpiErrorClass::Rank, operation, problem))
}
