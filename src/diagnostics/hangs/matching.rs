//! Which of a rank's receives can take the messages that have been sent to it.

use super::ledger::{Entry, Ledger, Note, State, Stream};
use crate::base::map::{Key, Map, Words};
use crate::base::wire;
use crate::diagnostics::operation_record::OperationRecord;
use crate::diagnostics::site::place;

/// How many receives are searched for a near miss.
const MOST_COMPARED: usize = 1000;

/// The messages of one stream that have come, and that no receive under way can take.
pub(super) struct Unmatched {
    pub(super) comm: u64,
    pub(super) source: i32,
    pub(super) count: u64,
    pub(super) first: Note,
    pub(super) near_miss: Option<NearMiss>,
}

wire::for_struct!(Unmatched { comm, source, count, first, near_miss });

/// A receive under way that almost takes a message.
pub(super) struct NearMiss {
    pub(super) site: String,
    pub(super) difference: Difference,
}

wire::for_struct!(NearMiss { site, difference });

pub(super) enum Difference {
    /// The receive's tag.
    Tag(i32),
    /// The name of the receive's communicator.
    Comm(String),
}

wire::for_enum!(Difference { 0 => Tag(tag), 1 => Comm(name), });

/// The messages that a receive takes. `None` is a wildcard.
#[derive(Clone, Copy)]
struct ReceivePattern {
    comm: u64,
    /// The rank in the world.
    source: Option<i32>,
    tag: Option<i32>,
}

impl Key for ReceivePattern {
    fn words(self) -> Words {
        (self.comm, self.source.unwrap_or(-1), self.tag.unwrap_or(-1)).words()
    }
}

impl ReceivePattern {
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
    takers: Map<ReceivePattern, Takers>,
}

/// The receives with one pattern.
#[derive(Default)]
struct Takers {
    /// How many could take a message now.
    count: usize,
    /// The serial numbers of those that MPI has, ascending. It gives each a message before any later one.
    posted: Vec<u64>,
}

impl<'a> Matching<'a> {
    pub(super) fn new(ledger: &'a Ledger) -> Self {
        let mut all = Map::<ReceivePattern, Takers>::new();
        for (serial, receive) in ledger.receives.iter() {
            let Some(pattern) = ReceivePattern::of_receive(receive) else { continue };
            let takers = all.get_or_default(pattern);
            takers.count += 1;
            if receive.state == State::Posted {
                takers.posted.push(serial);
            }
        }
        Self { ledger, takers: all }
    }

    /// Whether a message that has come may be for this receive, once the receives before it have had theirs.
    pub(super) fn may_have_its_message(&self, serial: u64, receive: &Entry) -> bool {
        let Some(pattern @ ReceivePattern { comm, source, tag }) = ReceivePattern::of_receive(receive) else {
            return true;
        };
        let [first, last] = [i32::MIN, i32::MAX].map(|end| source.unwrap_or(end));
        if self.ledger.unfollowed.range((comm, first), (comm, last)).next().is_some() {
            return true;
        }
        let earlier = |pattern| {
            self.takers.get(pattern).map_or(0, |takers| takers.posted.partition_point(|other| *other < serial))
        };
        let first = Stream { comm, source: first, tag: tag.unwrap_or(i32::MIN) };
        let last = Stream { comm, source: last, tag: tag.unwrap_or(i32::MAX) };
        let streams = self.ledger.notes.range(first, last).filter(|(stream, _)| receive.takes(*stream));
        let spare = streams
            .map(|(stream, notes)| notes.len().saturating_sub(earlier(ReceivePattern::all_that_take(stream)[0])));
        let has_wildcard = source.is_none() || tag.is_none();
        spare.sum::<usize>() > if has_wildcard { earlier(pattern) } else { 0 }
    }

    /// Each receive that could take a stream's message is taken to do so. So a message that this gives is surely
    /// unmatched, but one that it leaves out may be too.
    pub(super) fn unmatched(&self, most_streams: usize) -> Vec<Unmatched> {
        let mut all = Vec::new();
        for (stream, notes) in self.ledger.notes.iter() {
            if all.len() == most_streams {
                break;
            }
            let mut taken = 0;
            for pattern in ReceivePattern::all_that_take(stream) {
                taken += self.takers.get(pattern).map_or(0, |takers| takers.count);
            }
            let Some(first) = notes.get(taken) else { continue };
            let mut receives = self.ledger.receives.values().take(MOST_COMPARED);
            all.push(Unmatched {
                comm: stream.comm,
                source: stream.source,
                first: first.clone(),
                count: (notes.len() - taken) as u64,
                near_miss: receives.find_map(|receive| self.near_miss(receive, stream)),
            });
        }
        all
    }

    fn near_miss(&self, receive: &Entry, stream: Stream) -> Option<NearMiss> {
        let OperationRecord { comm, site, .. } = &receive.operation;
        let from = receive.wanted().filter(|_| receive.takes_source(stream.source))?;
        let difference = match (comm.id == stream.comm, receive.takes_tag(stream.tag)) {
            (true, false) => Difference::Tag(from.tag),
            (false, true) => Difference::Comm(comm.name.clone()),
            _ => return None,
        };
        Some(NearMiss { site: place(site), difference })
    }
}
