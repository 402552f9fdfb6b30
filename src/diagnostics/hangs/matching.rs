//! Which of a rank's receives can take the messages that have been sent to it.

use std::collections::BTreeMap;

use nanoserde::{DeBin, SerBin};

use super::ledger::{Entry, Ledger, State, Stream};
use super::notes::Note;
use crate::diagnostics::tracked::Description;
use crate::diagnostics::wording::place;

/// How many receives are searched for a near miss.
const MOST_COMPARED: usize = 1000;

/// The messages of one stream that have come, and that no receive under way can take.
#[derive(SerBin, DeBin)]
pub struct Unmatched {
    pub(super) comm: u64,
    pub(super) source: i32,
    pub(super) count: u64,
    pub(super) first: Note,
    pub(super) near_miss: Option<NearMiss>,
}

/// A receive under way that almost takes a message.
#[derive(Clone, SerBin, DeBin)]
pub struct NearMiss {
    pub(super) site: String,
    pub(super) difference: Difference,
}

#[derive(Clone, SerBin, DeBin)]
pub enum Difference {
    /// The receive's tag.
    Tag(i32),
    /// The name of the receive's communicator.
    Comm(String),
}

/// The messages that a receive takes. `None` is a wildcard.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pattern {
    comm: u64,
    /// The rank in the world.
    source: Option<i32>,
    tag: Option<i32>,
}

impl Pattern {
    /// `None` for a receive from another world.
    fn of_receive(receive: &Entry) -> Option<Self> {
        let comm = &receive.operation.comm;
        let from = receive.wanted()?;
        let source = if from.peer < 0 { None } else { Some(comm.world_rank_of(from.peer)?) };
        Some(Self { comm: comm.id, source, tag: (from.tag >= 0).then_some(from.tag) })
    }

    /// The pattern with no wildcard is the first.
    fn all_that_take(Stream { comm, source, tag }: Stream) -> [Self; 4] {
        [(Some(source), Some(tag)), (Some(source), None), (None, Some(tag)), (None, None)].map(|(source, tag)| Self {
            comm,
            source,
            tag,
        })
    }
}

/// An index of the ledger's receives, of which a rank may have tens of thousands.
pub(super) struct Matching<'a> {
    ledger: &'a Ledger,
    /// How many receives could take a message now.
    takers: BTreeMap<Pattern, usize>,
    /// The serial numbers of those that MPI has, ascending. It gives each a message before any later one.
    posted: BTreeMap<Pattern, Vec<u64>>,
}

impl<'a> Matching<'a> {
    pub(super) fn new(ledger: &'a Ledger) -> Self {
        let mut matching = Self { ledger, takers: BTreeMap::new(), posted: BTreeMap::new() };
        for (&serial, receive) in &ledger.receives {
            let Some(pattern) = Pattern::of_receive(receive) else { continue };
            *matching.takers.entry(pattern).or_default() += 1;
            if receive.state == State::Posted {
                matching.posted.entry(pattern).or_default().push(serial);
            }
        }
        matching
    }

    /// Whether a message that has come may be for this receive, once the receives before it have had theirs.
    pub(super) fn may_have_its_message(&self, serial: u64, receive: &Entry) -> bool {
        let Some(pattern @ Pattern { comm, source, tag }) = Pattern::of_receive(receive) else { return true };
        let [first, last] = [i32::MIN, i32::MAX].map(|end| source.unwrap_or(end));
        if self.ledger.unfollowed.range((comm, first)..=(comm, last)).next().is_some() {
            return true;
        }
        let earlier = |pattern| self.posted.get(&pattern).map_or(0, |all| all.partition_point(|other| *other < serial));
        let first = Stream { comm, source: first, tag: tag.unwrap_or(i32::MIN) };
        let last = Stream { comm, source: last, tag: tag.unwrap_or(i32::MAX) };
        let streams = self.ledger.notes.range(first..=last).filter(|(stream, _)| receive.takes(**stream));
        let spare =
            streams.map(|(stream, notes)| notes.len().saturating_sub(earlier(Pattern::all_that_take(*stream)[0])));
        let has_wildcard = source.is_none() || tag.is_none();
        spare.sum::<usize>() > if has_wildcard { earlier(pattern) } else { 0 }
    }

    /// Each receive that could take a stream's message is taken to do so. So a message that this gives is surely
    /// unmatched, but one that it leaves out may be too.
    pub(super) fn unmatched(&self) -> impl Iterator<Item = Unmatched> {
        self.ledger.notes.iter().filter_map(|(&stream, notes)| {
            let taken: usize = Pattern::all_that_take(stream).iter().filter_map(|each| self.takers.get(each)).sum();
            let mut receives = self.ledger.receives.values().take(MOST_COMPARED);
            Some(Unmatched {
                comm: stream.comm,
                source: stream.source,
                first: notes.get(taken)?.clone(),
                count: (notes.len() - taken) as u64,
                near_miss: receives.find_map(|receive| self.near_miss(receive, stream)),
            })
        })
    }

    fn near_miss(&self, receive: &Entry, stream: Stream) -> Option<NearMiss> {
        let Description { comm, site, .. } = &receive.operation;
        let from = receive.wanted().filter(|_| receive.takes_source(stream.source))?;
        let difference = match (comm.id == stream.comm, receive.takes_tag(stream.tag)) {
            (true, false) => Difference::Tag(from.tag),
            (false, true) => Difference::Comm(comm.name.clone()),
            _ => return None,
        };
        Some(NearMiss { site: place(site), difference })
    }
}
