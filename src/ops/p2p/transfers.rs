//! The messages of an [`ArrayExchange`](super::array_exchange::ArrayExchange), and the checks of them all together.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::fmt::Display;
use std::ops::Range;

use crate::base::plain::Plain;
use crate::comm::{Communicator, envelope};
use crate::data::Layout;
use crate::error::{Error, MpiErrorClass, Result};

pub(super) const NAME: &str = "array exchange";

/// One message of an [`ArrayExchange`](crate::ArrayExchange). Its peer may be [`Communicator::PROC_NULL`]. Making one
/// makes no MPI call.
#[derive(Clone, Debug)]
pub struct Transfer<T> {
    pub(super) layout: Layout<T>,
    pub(super) peer: i32,
    pub(super) tag: i32,
    pub(super) is_receive: bool,
}

impl<T> Transfer<T> {
    /// A message that sends the elements of `layout` to `dest`.
    pub fn send(layout: Layout<T>, dest: i32, tag: i32) -> Self {
        Self { layout, peer: dest, tag, is_receive: false }
    }

    /// A message from `source` that is received into the elements of `layout`. It must fill them all.
    pub fn recv(layout: Layout<T>, source: i32, tag: i32) -> Self {
        Self { layout, peer: source, tag, is_receive: true }
    }
}

pub(super) fn refused(class: MpiErrorClass, problem: impl Display) -> Error {
    Error::invalid(class, NAME, problem)
}

type Transfers<T> = Vec<Transfer<T>>;

/// Checks the transfers of an array with `len` elements, as far as one rank can.
pub(super) fn receives_and_sends<T: Plain>(
    comm: &Communicator,
    len: usize,
    transfers: Transfers<T>,
) -> Result<(Transfers<T>, Transfers<T>)> {
    let mut incoming = Vec::new();
    let mut outgoing = Vec::new();
    for transfer in transfers {
        transfer.layout.check(NAME, len)?;
        if transfer.is_receive {
            envelope::incoming(NAME, comm, transfer.peer, transfer.tag)?;
            incoming.push(transfer);
        } else {
            envelope::outgoing(NAME, comm, transfer.peer, transfer.tag)?;
            outgoing.push(transfer);
        }
    }
    check_overlaps(&incoming, &outgoing)?;
    Ok((incoming, outgoing))
}

/// Pairs a rank's messages to itself as MPI will: each goes to the first receive that it matches. It gives the
/// positions of each send and its receive.
pub(super) fn pair_own_messages<T: Plain>(
    comm: &Communicator,
    incoming: &[Transfer<T>],
    outgoing: &[Transfer<T>],
) -> Result<Vec<(usize, usize)>> {
    let mut pairs = Vec::new();
    let is_own = |transfer: &Transfer<T>| {
        transfer.peer == comm.rank() || (transfer.peer == Communicator::ANY_SOURCE && comm.size() == 1)
    };
    // The positions of the unmatched receives with each tag, ascending.
    let mut receives = HashMap::<i32, VecDeque<usize>>::new();
    for (position, receive) in incoming.iter().enumerate().filter(|(_, receive)| is_own(receive)) {
        receives.entry(receive.tag).or_default().push_back(position);
    }
    for (position, send) in outgoing.iter().enumerate().filter(|(_, send)| is_own(send)) {
        let first_with = |tag| Some((*receives.get(&tag)?.front()?, tag));
        let Some((first, tag)) = [send.tag, Communicator::ANY_TAG].into_iter().filter_map(first_with).min() else {
            continue;
        };
        receives.entry(tag).or_default().pop_front();
        let sent = send.layout.len();
        let room = incoming[first].layout.len();
        if room != sent {
            let problem = format_args!("this rank sends itself {sent} elements for a layout of {room}");
            return Err(refused(MpiErrorClass::Count, problem));
        }
        pairs.push((position, first));
    }
    Ok(pairs)
}

/// Checks that no other transfer touches what a receive writes. It merges the layouts' runs, and keeps none of them.
fn check_overlaps<T: Plain>(incoming: &[Transfer<T>], outgoing: &[Transfer<T>]) -> Result<()> {
    let mut runs = Vec::from_iter(incoming.iter().chain(outgoing).map(|transfer| transfer.layout.runs()));
    let mut next_of = |transfer: usize| runs[transfer].next().map(|run| Reverse((run.start, run.end, transfer)));
    let mut next_runs = BinaryHeap::from_iter((0..incoming.len() + outgoing.len()).filter_map(&mut next_of));
    let mut end_of_written = 0;
    let mut end_of_any = 0;
    while let Some(Reverse((start, end, transfer))) = next_runs.pop() {
        let is_written = transfer < incoming.len();
        if start < end_of_written || (is_written && start < end_of_any) {
            let problem = format_args!("element {start} is received into, and is in another layout too");
            return Err(refused(MpiErrorClass::Buffer, problem));
        }
        if is_written {
            end_of_written = end;
        }
        end_of_any = end_of_any.max(end);
        next_runs.extend(next_of(transfer));
    }
    Ok(())
}

/// The elements that the receives write, as their layouts in the order of their first elements.
pub(super) struct Written<T>(Vec<WrittenLayout<T>>);

struct WrittenLayout<T> {
    layout: Layout<T>,
    /// The furthest that this layout or an earlier one reaches.
    end_so_far: usize,
}

impl<T: Plain> Written<T> {
    pub(super) fn by(incoming: &[Transfer<T>]) -> Self {
        let mut layouts = Vec::from_iter(incoming.iter().map(|transfer| transfer.layout.clone()));
        layouts.sort_unstable_by_key(|layout| layout.shape.reach.start);
        let mut end_so_far = 0;
        let mut all = Vec::new();
        for layout in layouts {
            end_so_far = layout.shape.reach.end.max(end_so_far);
            all.push(WrittenLayout { layout, end_so_far });
        }
        Self(all)
    }

    /// The first of them that lies in `range`.
    pub(super) fn first_in(&self, range: &Range<usize>) -> Option<usize> {
        let rest = &self.0[self.0.partition_point(|written| written.end_so_far <= range.start)..];
        let near = rest.iter().take_while(|written| written.layout.shape.reach.start < range.end);
        near.filter_map(|written| written.layout.first_from(range.start)).min().filter(|first| *first < range.end)
    }
}
