//! What is known about one send, receive or collective.

use std::sync::Arc;

use super::identity::Identity;
use crate::lifecycle::current::Site;

/// A message's peer and tag, as the user gave them. A wildcard is negative.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Envelope {
    pub(crate) peer: i32,
    pub(crate) tag: i32,
}

/// What an operation moves.
#[derive(Clone, Copy)]
pub struct Contents {
    /// The name of the element type, with its path.
    pub(crate) element: &'static str,
    pub(crate) element_size: usize,
    /// For a receive this is the room, and for a collective the longer of its buffers.
    pub(crate) bytes: usize,
}

impl Contents {
    pub(crate) const NOTHING: Self = Self { element: "", element_size: 1, bytes: 0 };
}

/// The message that a receive has got.
#[derive(Clone, Copy)]
pub(crate) struct Arrived {
    pub(crate) envelope: Envelope,
    /// `None` if the receive has failed.
    pub(crate) bytes: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    Send(Envelope),
    Receive(Envelope),
    /// The collective with this number on the communicator. It cannot end before all ranks have begun it.
    Collective(u64),
    /// The round with this number of a persistent collective. It may need only some of the ranks.
    Round(u64),
}

impl Role {
    pub(super) fn wanted(self) -> Option<Envelope> {
        if let Self::Receive(from) = self { Some(from) } else { None }
    }
}

#[derive(Clone)]
pub(super) struct OperationRecord {
    pub(super) name: &'static str,
    /// Where the user started it, or made its plan.
    pub(super) site: Site,
    pub(super) comm: Arc<Identity>,
    pub(super) role: Role,
    pub(super) contents: Contents,
}
