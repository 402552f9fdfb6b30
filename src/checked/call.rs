//! What the ranks must agree on in a collective.

use std::any::{Any, type_name};
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::Pod;

use crate::api::{MPI_Comm, MPI_Request};
use crate::blocks::{Blocks, Index};
use crate::element::tag_of;
use crate::ops::Operation;
use crate::ops::form::{Called, Calls, Form};
use crate::{Communicator, Error, Neighbors, Result};

/// The form of a call. Different forms do not match each other in MPI.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verb {
    Called,
    Started,
    Planned,
}

/// One rank's collective. It displays as a text that must be the same on all ranks.
pub struct Call {
    pub(super) verb: Verb,
    name: &'static str,
    details: Vec<String>,
    /// By peer, where lengths differ between ranks.
    pub(super) sent: BTreeMap<i32, usize>,
    pub(super) expected: BTreeMap<i32, usize>,
    /// Where a peer lies on both sides, what goes downwards: the peer, the length sent, and the length expected.
    pub(super) downwards: Vec<(i32, usize, usize)>,
    pub(super) fault: Option<Error>,
}

/// Without paths, which differ between programs.
fn name_of<T: Pod>() -> String {
    let short = type_name::<T>().split_inclusive(|letter: char| !(letter.is_alphanumeric() || "_:".contains(letter)));
    let short = String::from_iter(short.filter_map(|word| word.rsplit("::").next()));
    tag_of::<T>()
        .map_or_else(|| format!("{short} of {} bytes", size_of::<T>()), |tag| format!("{tag:?}").to_lowercase())
}

fn add_up(totals: &mut BTreeMap<i32, usize>, counts: impl IntoIterator<Item = (i32, usize)>) {
    counts
        .into_iter()
        .filter(|(peer, _)| *peer >= 0)
        .for_each(|(peer, count)| *totals.entry(peer).or_default() += count);
}

impl Call {
    pub(super) fn new(verb: Verb, name: &'static str) -> Self {
        let (details, sent, expected, downwards) = Default::default();
        Self { verb, name, details, sent, expected, downwards, fault: None }
    }

    /// Rehearses an operation: it makes its checks and declares itself, and no call is made.
    ///
    /// # Safety
    /// The caller is inside the gate.
    pub(crate) unsafe fn of<O: Operation>(comm: &Communicator, verb: Verb, operation: &mut O) -> Self {
        let mut call = Self::new(verb, O::NAME);
        // SAFETY: as for this function.
        call.fault = unsafe { operation.post(comm, &mut call) }.err();
        call
    }

    pub(crate) fn add(&mut self, detail: impl Display) -> &mut Self {
        self.details.push(detail.to_string());
        self
    }

    pub(crate) fn fails(&mut self, fault: Error) -> &mut Self {
        self.fault = Some(fault);
        self
    }

    pub(crate) fn root(&mut self, root: i32) -> &mut Self {
        self.add(format_args!("root {root}"))
    }

    pub(crate) fn elements<T: Pod>(&mut self, len: usize) -> &mut Self {
        self.add(format_args!("{len} × {}", name_of::<T>()))
    }

    /// Blocks that differ in length. The type of the counts decides the route.
    pub(crate) fn blocks<T: Pod, I: Index>(&mut self) -> &mut Self {
        self.add(name_of::<T>());
        if I::as_ints(&[]).is_some() { self } else { self.add("usize counts") }
    }

    /// Counts that every rank gives.
    pub(crate) fn counts(&mut self, blocks: Blocks<'_, impl Index>) -> &mut Self {
        const SHOWN: usize = 8;
        let counts = blocks.widened_counts();
        let mut digest = DefaultHasher::new();
        counts.hash(&mut digest);
        self.add(format_args!("counts {:?}", &counts[..counts.len().min(SHOWN)]));
        if counts.len() > SHOWN { self.add(format_args!("and more with checksum {:x}", digest.finish())) } else { self }
    }

    pub(crate) fn sends(&mut self, counts: impl IntoIterator<Item = (i32, usize)>) -> &mut Self {
        add_up(&mut self.sent, counts);
        self
    }

    pub(crate) fn expects(&mut self, counts: impl IntoIterator<Item = (i32, usize)>) -> &mut Self {
        add_up(&mut self.expected, counts);
        self
    }

    /// Both give the length in a slot.
    pub(crate) fn between(
        &mut self,
        neighbors: &Neighbors,
        sent: impl Fn(usize) -> usize,
        expected: impl Fn(usize) -> usize,
    ) -> &mut Self {
        let pairs = (0..).step_by(2).zip(neighbors.sources().chunks_exact(2)).filter(|_| neighbors.repeat());
        let twice = pairs.filter(|(_, sides)| sides[0] == sides[1] && sides[0] >= 0);
        self.downwards.extend(twice.map(|(slot, sides)| (sides[0], sent(slot), expected(slot + 1))));
        self.sends(neighbors.destinations().iter().copied().zip((0..).map(sent)));
        self.expects(neighbors.sources().iter().copied().zip((0..).map(expected)))
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", ["called", "started", "planned"][self.verb as usize], self.name)?;
        match &self.fault {
            Some(Error::Mpi { message, .. } | Error::Internal(message)) => {
                write!(f, " with wrong arguments ({message})")
            }
            Some(fault) => write!(f, " with wrong arguments ({fault})"),
            None if self.details.is_empty() => Ok(()),
            None => write!(f, " ({})", self.details.join(", ")),
        }
    }
}

impl Form for Call {
    const BLOCKS: bool = true;

    fn post(
        &mut self,
        _: &Communicator,
        _: Calls<
            impl FnOnce(MPI_Comm) -> Called,
            impl Fn(MPI_Comm, *mut MPI_Request) -> Called + 'static,
            impl FnOnce(MPI_Comm, *mut MPI_Request) -> Called,
        >,
    ) -> Result<()> {
        Ok(())
    }

    fn declare(&mut self, describe: impl FnOnce(&mut Call) -> &mut Call) {
        describe(self);
    }

    fn keep(&mut self, _: impl Any) {}

    fn before(&mut self, _: impl Fn() + 'static) {}

    fn after(&mut self, _: impl Fn() + 'static) {}
}
