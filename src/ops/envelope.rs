//! A message's peer and tag: checked, and in the library's own numbers. The null peer is `None`:
//! a send or receive with it posts nothing, for `Defect::NullPeerRequest`.

use std::ffi::c_int;

use crate::{Communicator, Error, MpiErrorClass, Result, api, lifecycle};

type Envelope = (Option<c_int>, c_int);

/// The standard has every library take tags up to this.
const PORTABLE_TAGS: u32 = 32_767;

#[inline(always)]
pub(crate) fn outgoing(operation: &'static str, comm: &Communicator, dest: i32, tag: i32) -> Result<Envelope> {
    let tag = checked_tag(operation, tag, false)?;
    if (dest as u32) < comm.size() as u32 {
        return Ok((Some(dest), tag));
    }
    no_rank(operation, "dest", dest, comm.size()).map(|()| (None, tag))
}

#[inline(always)]
pub(crate) fn incoming(operation: &'static str, comm: &Communicator, source: i32, tag: i32) -> Result<Envelope> {
    let tag = checked_tag(operation, tag, true)?;
    if (source as u32) < comm.size() as u32 {
        return Ok((Some(source), tag));
    }
    if source == Communicator::ANY_SOURCE {
        return Ok((Some(api::MPI_ANY_SOURCE), tag));
    }
    no_rank(operation, "source", source, comm.size()).map(|()| (None, tag))
}

/// Whether a message is to or from one rank, with a tag that needs no more thought.
#[inline(always)]
pub(super) fn is_ordinary(comm: &Communicator, peer: i32, tag: i32) -> bool {
    (peer as u32) < comm.size() as u32 && tag as u32 <= PORTABLE_TAGS
}

#[inline(always)]
pub(crate) fn checked_tag(operation: &'static str, tag: i32, may_be_any: bool) -> Result<c_int> {
    match tag {
        _ if tag as u32 <= PORTABLE_TAGS => Ok(tag),
        Communicator::ANY_TAG if may_be_any => Ok(api::MPI_ANY_TAG),
        _ if is_unusual_but_valid(tag) => Ok(tag),
        _ => Err(bad_tag(operation, tag)),
    }
}

#[cold]
fn is_unusual_but_valid(tag: i32) -> bool {
    (0..=lifecycle::largest_tag()).contains(&tag)
}

#[cold]
fn bad_tag(operation: &str, tag: i32) -> Error {
    let problem = format_args!("tag is {tag}, but this library's tags are 0 to {}", lifecycle::largest_tag());
    Error::invalid(MpiErrorClass::Tag, operation, problem)
}

#[cold]
fn no_rank(operation: &str, argument: &str, peer: i32, size: i32) -> Result<()> {
    if peer == Communicator::PROC_NULL {
        return Ok(());
    }
    Err(Error::invalid(
        MpiErrorClass::Rank,
        operation,
        format_args!("{argument} is {peer}, but there are {size} ranks"),
    ))
}

/// For a rank that is kept waiting.
pub(super) fn describe(operation: &str, envelope: Option<(i32, i32)>) -> String {
    let word = |number: i32| if number == Communicator::ANY_TAG { "any".into() } else { number.to_string() };
    let details = envelope.map(|(peer, tag)| format!(" (peer {}, tag {})", word(peer), word(tag)));
    format!("called {operation}{}", details.unwrap_or_default())
}
