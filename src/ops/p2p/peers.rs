//! The transfers between different ranks, in an array exchange that all ranks make together.

use std::collections::{BTreeMap, VecDeque};

use super::planned::{Link, PlannedExchange};
use super::transfers::{NAME, Transfer, refused};
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::Layout;
use crate::error::{MpiErrorClass, Result};
use crate::lifecycle::CallGuard;
use crate::ops::reduction::agreement::Report;

/// For each peer, the layouts in the order in which their elements travel.
type Layouts<T> = BTreeMap<i32, Vec<Layout<T>>>;

/// What a sender tells the receiver of a transfer: its tag and its length.
type Offer = [usize; 2];

pub(super) struct Peers<T> {
    pub(super) exchange: PlannedExchange,
    /// The layouts of each link.
    incoming: Vec<Vec<Layout<T>>>,
    outgoing: Vec<Vec<Layout<T>>>,
}

impl<T: Plain> Peers<T> {
    /// It fails on all ranks unless their transfers match each other. Collective.
    #[track_caller]
    pub(super) fn new(comm: &Communicator, receives: &[Transfer<T>], sends: &[Transfer<T>]) -> Result<Self> {
        let mut offers = BTreeMap::<i32, Vec<Offer>>::new();
        let mut outgoing = Layouts::new();
        for Transfer { layout, peer, tag, .. } in sends.iter().filter(|send| send.peer != Communicator::PROC_NULL) {
            offers.entry(*peer).or_default().push([*tag as usize, layout.len()]);
            outgoing.entry(*peer).or_default().push(layout.clone());
        }
        let matched = match_offers(comm.rank(), receives, comm.sparse_exchange(offers)?);
        let agreement =
            comm.agree(Report { has_failed: matched.is_err(), must_match: size_of::<T>() as u64, amount: 0 })?;
        let incoming = agreement.share_error(comm, matched)?;
        if let Some(sizes) = agreement.mismatch {
            let problem =
                format_args!("an element has {} bytes on one rank, but {} on another", sizes.least, sizes.greatest);
            return Err(refused(MpiErrorClass::Type, problem));
        }
        let [(receives, incoming), (sends, outgoing)] = [incoming, outgoing].map(|all| {
            let others = all.into_iter().filter(|(peer, _)| *peer != comm.rank());
            let linked = others.map(|(peer, layouts)| {
                let len = layouts.iter().map(Layout::len).sum::<usize>();
                (Link { peer: peer as usize, bytes: len * size_of::<T>() }, layouts)
            });
            linked.filter(|(link, _)| link.bytes > 0).unzip::<_, _, Vec<_>, Vec<_>>()
        });
        // SAFETY: the transfers match, and the communicator is new.
        let exchange = unsafe { PlannedExchange::new(&comm.duplicate_for(NAME)?, &sends, &receives, 1) }?;
        Ok(Self { exchange, incoming, outgoing })
    }

    /// # Safety
    /// The layouts fit the array, and nothing writes it now.
    #[track_caller]
    pub(super) unsafe fn start(&mut self, guard: &CallGuard, array: *mut T) -> Result<()> {
        self.exchange.start(guard, 1, &mut |link, mut room| {
            for layout in &self.outgoing[link] {
                let place = room.split_off_mut(..layout.len() * size_of::<T>()).expect("the link has all its layouts");
                // SAFETY: the place has room for the layout's elements, and the caller vouches for the array.
                unsafe { layout.shape.packing.copy(layout.first_in(array), place.as_mut_ptr().cast()) };
            }
        })
    }

    /// # Safety
    /// The layouts fit the array, and nothing else uses it now.
    #[track_caller]
    pub(super) unsafe fn finish(&mut self, guard: &CallGuard, array: *mut T) -> Result<()> {
        self.exchange.finish(guard, &mut |link, mut packed| {
            for layout in &self.incoming[link] {
                let place = packed.split_off(..layout.len() * size_of::<T>()).expect("the link has all its layouts");
                // SAFETY: the sender has packed that many elements, and the caller vouches for the array.
                unsafe { layout.shape.unpacking.copy(place.as_ptr().cast(), layout.first_in(array)) };
            }
        })
    }
}

/// Matches each send as MPI would, with the first receive left that has its source and tag.
fn match_offers<T: Plain>(rank: i32, receives: &[Transfer<T>], offers: Vec<(i32, Vec<Offer>)>) -> Result<Layouts<T>> {
    let mut left = BTreeMap::<(i32, i32), VecDeque<&Layout<T>>>::new();
    for Transfer { layout, peer, tag, .. } in receives.iter().filter(|each| each.peer != Communicator::PROC_NULL) {
        if *peer == Communicator::ANY_SOURCE || *tag == Communicator::ANY_TAG {
            return Err(refused(MpiErrorClass::Arg, format_args!("a receive of rank {rank} has a wildcard")));
        }
        left.entry((*peer, *tag)).or_default().push_back(layout);
    }
    let mut incoming = Layouts::new();
    for (source, offers) in offers {
        for [tag, len] in offers {
            let Some(layout) = left.get_mut(&(source, tag as i32)).and_then(VecDeque::pop_front) else {
                let problem = format_args!("no receive of rank {rank} matches a send of rank {source} with tag {tag}");
                return Err(refused(MpiErrorClass::Arg, problem));
            };
            let room = layout.len();
            if len != room {
                let problem = format_args!(
                    "rank {source} sends {len} elements with tag {tag}, but rank {rank}'s layout has {room}"
                );
                return Err(refused(MpiErrorClass::Count, problem));
            }
            incoming.entry(source).or_default().push(layout.clone());
        }
    }
    match left.into_iter().find(|(_, layouts)| !layouts.is_empty()) {
        Some(((source, tag), _)) => {
            let problem = format_args!("no send of rank {source} matches a receive of rank {rank} with tag {tag}");
            Err(refused(MpiErrorClass::Arg, problem))
        }
        None => Ok(incoming),
    }
}
