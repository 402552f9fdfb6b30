//! What the ranks must agree on in a collective.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use bytemuck::Pod;

use crate::base::blocks::{Blocks, Index};
use crate::base::digest;
use crate::base::element::tag_of;
use crate::base::opaque::{type_name, without_paths};
use crate::comm::neighbors::Neighbors;
use crate::error::Error;

/// The mode of a collective call. In MPI, calls in different modes do not match each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallMode {
    Blocking,
    Nonblocking,
    Persistent,
}

/// One rank's collective call. It displays as a text that must be the same on all ranks.
pub struct Signature {
    pub(super) mode: CallMode,
    pub(super) name: &'static str,
    details: Vec<String>,
    /// The elements for each peer, where lengths differ between ranks.
    pub(super) sent: BTreeMap<i32, usize>,
    /// The elements from each peer, likewise.
    pub(super) expected: BTreeMap<i32, usize>,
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

/// A type's name as all programs have it.
fn name_of<T: Pod>() -> String {
    if let Some(tag) = tag_of::<T>() {
        return format!("{tag:?}").to_lowercase();
    }
    format!("{} of {} bytes", without_paths(type_name::<T>()), size_of::<T>())
}

fn add_up(totals: &mut BTreeMap<i32, usize>, counts: impl IntoIterator<Item = (i32, usize)>) {
    for (peer, count) in counts {
        if peer >= 0 {
            *totals.entry(peer).or_default() += count;
        }
    }
}

impl Signature {
    pub(crate) fn new(mode: CallMode, name: &'static str) -> Self {
        Self {
            mode,
            name,
            details: Vec::new(),
            sent: BTreeMap::new(),
            expected: BTreeMap::new(),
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

    pub(crate) fn elements<T: Pod>(&mut self, len: usize) -> &mut Self {
        self.add(format_args!("{len} × {}", name_of::<T>()))
    }

    pub(crate) fn element_type<T: Pod>(&mut self) -> &mut Self {
        self.add(name_of::<T>())
    }

    /// Blocks that differ in length. The type of the counts decides the route, so the ranks must agree on it.
    pub(crate) fn blocks<T: Pod, I: Index>(&mut self) -> &mut Self {
        self.element_type::<T>();
        if I::as_ints(&[]).is_none() {
            self.add("usize counts");
        }
        self
    }

    /// Counts that every rank gives.
    pub(crate) fn counts(&mut self, blocks: Blocks<'_, impl Index>) -> &mut Self {
        const SHOWN: usize = 8;
        let counts = blocks.widened_counts();
        self.add(format_args!("counts {:?}", &counts[..counts.len().min(SHOWN)]));
        if counts.len() > SHOWN {
            self.add(format_args!("and more with checksum {:x}", digest::of_numbers(counts.iter().copied())));
        }
        self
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
        sent: impl Fn(usize) -> usize,
        expected: impl Fn(usize) -> usize,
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
            CallMode::Blocking => "called",
            CallMode::Nonblocking => "started",
            CallMode::Persistent => "planned",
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
