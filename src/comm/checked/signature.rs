//! What the ranks must agree on in a collective.

use std::fmt::{self, Display};

use crate::base::plain::Plain;
use crate::comm::neighbors::Neighbors;
use crate::data::Element;
use crate::error::Error;

/// The mode of a call. In MPI, collectives in different modes do not match each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Blocking,
    Nonblocking,
    Persistent,
}

/// One rank's collective call. It displays as a text that must be the same on all ranks.
pub(crate) struct Signature {
    pub(super) mode: Mode,
    pub(super) name: &'static str,
    details: Vec<String>,
    /// The elements for each rank, where lengths differ between ranks. Zeros at the end may be left out.
    pub(super) sent: Vec<usize>,
    /// The elements from each rank, likewise.
    pub(super) expected: Vec<usize>,
    pub(super) downwards: Vec<Downwards>,
    /// Set if this rank's arguments have failed its own checks.
    pub(super) error: Option<Error>,
}

/// Where one peer lies on both sides in a grid's dimension, the totals could hide a mismatch. So the blocks that go
/// downwards are compared as well.
pub(super) struct Downwards {
    pub(super) peer: i32,
    pub(super) sent: usize,
    pub(super) expected: usize,
}

fn add_up(totals: &mut Vec<usize>, counts: impl IntoIterator<Item = (i32, usize)>) {
    for (peer, count) in counts {
        let Ok(peer) = usize::try_from(peer) else { continue };
        totals.resize(totals.len().max(peer + 1), 0);
        totals[peer] += count;
    }
}

impl Signature {
    pub(crate) fn new(mode: Mode, name: &'static str) -> Self {
        Self {
            mode,
            name,
            details: Vec::new(),
            sent: Vec::new(),
            expected: Vec::new(),
            downwards: Vec::new(),
            error: None,
        }
    }

    pub(crate) fn add(&mut self, detail: impl Display) -> &mut Self {
        self.details.push(detail.to_string());
        self
    }

    pub(crate) fn fails(&mut self, error: Error) -> &mut Self {
        self.error = Some(error);
        self
    }

    pub(crate) fn root(&mut self, root: i32) -> &mut Self {
        self.add(format_args!("root {root}"))
    }

    pub(crate) fn elements<T: Plain>(&mut self, len: usize) -> &mut Self {
        self.add(format_args!("{len} × {}", Element::of::<T>().common_name()))
    }

    pub(crate) fn element_type<T: Plain>(&mut self) -> &mut Self {
        self.add(Element::of::<T>().common_name())
    }

    /// Takes peers, each with the number of elements that this rank sends to it.
    pub(crate) fn sends(&mut self, counts: impl IntoIterator<Item = (i32, usize)>) -> &mut Self {
        add_up(&mut self.sent, counts);
        self
    }

    /// Takes peers, each with the number of elements that this rank expects from it.
    pub(crate) fn expects(&mut self, counts: impl IntoIterator<Item = (i32, usize)>) -> &mut Self {
        add_up(&mut self.expected, counts);
        self
    }

    /// Blocks between neighbours. `sent` and `expected` give the length of the block in a slot.
    pub(crate) fn between(
        &mut self,
        neighbors: &Neighbors,
        sent: &dyn Fn(usize) -> usize,
        expected: &dyn Fn(usize) -> usize,
    ) -> &mut Self {
        let sources = neighbors.sources();
        if neighbors.repeat() {
            for below in (0..sources.len()).step_by(2) {
                let above = below + 1;
                let peer = sources[below];
                if peer >= 0 && peer == sources[above] {
                    self.downwards.push(Downwards { peer, sent: sent(below), expected: expected(above) });
                }
            }
        }
        self.sends(neighbors.destinations().iter().copied().zip((0..).map(sent)));
        self.expects(sources.iter().copied().zip((0..).map(expected)))
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.mode {
            Mode::Blocking => "called",
            Mode::Nonblocking => "started",
            Mode::Persistent => "planned",
        };
        write!(f, "{verb} {}", self.name)?;
        match &self.error {
            Some(Error::Mpi { message, .. } | Error::Internal(message)) => {
                write!(f, " with wrong arguments ({message})")
            }
            Some(error) => write!(f, " with wrong arguments ({error})"),
            None if self.details.is_empty() => Ok(()),
            None => write!(f, " ({})", self.details.join(", ")),
        }
    }
}
