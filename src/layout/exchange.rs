//! A stencil's exchange, whose faces interleave in one array, so that no borrows can describe it.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::{fmt, mem, slice};

use bytemuck::Pod;

use super::Layout;
use crate::lifecycle::Pass;
use crate::ops::{Raw, RecvLayout, SendLayout, envelope};
use crate::{Communicator, Error, MpiErrorClass, Pending, Result, Status};

const NAME: &str = "array exchange";

/// One message of an [`ArrayExchange`]. Its peer may be [`Communicator::PROC_NULL`].
#[derive(Clone, Debug)]
pub struct Transfer<T> {
    layout: Layout<T>,
    peer: i32,
    tag: i32,
    receives: bool,
}

impl<T> Transfer<T> {
    /// Sends these elements.
    pub fn send(layout: Layout<T>, dest: i32, tag: i32) -> Self {
        Self { layout, peer: dest, tag, receives: false }
    }

    /// Receives into these elements. A message that does not fill them is an error.
    pub fn recv(layout: Layout<T>, source: i32, tag: i32) -> Self {
        Self { layout, peer: source, tag, receives: true }
    }
}

/// Each operation keeps the array alive, even if it is forgotten or its drop is put off.
type Lent<T> = Raw<T, Arc<Vec<T>>>;

/// An array, and the messages into and out of it that each round repeats. Wait for every round that you start.
/// Dropping it during one cancels the receives, so a peer's send may never end, or may match a later receive.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// # let (left, right) = (0, 0);
/// use cobre_mpi::{Layout, Transfer};
///
/// let column = |index| Layout::subarray(&[2, 3], &[0..2, index..index + 1]);
/// let transfers = vec![Transfer::send(column(2)?, right, 0), Transfer::recv(column(0)?, left, 0)];
/// let mut exchange = world.array_exchange(vec![0, 1, 2, 0, 3, 4], transfers)?;
/// exchange.start()?;
/// assert_eq!(exchange.get(1..3)?, [1, 2]);
/// assert_eq!(exchange.wait()?, [2, 1, 2, 4, 3, 4]);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
pub struct ArrayExchange<T: Pod> {
    /// In the order of their transfers. They are dropped before the sends, which may be waiting for them to go.
    receives: Vec<Pending<(Lent<T>, Status)>>,
    sends: Vec<Pending<Lent<T>>>,
    comm: Communicator,
    /// The receives first.
    transfers: Vec<Transfer<T>>,
    /// What the receives write, ascending.
    written: Vec<Range<usize>>,
    array: Arc<Vec<T>>,
}

// SAFETY: its pointers are into the array, which it owns.
unsafe impl<T: Pod + Send + Sync> Send for ArrayExchange<T> {}
// SAFETY: as above. Through a shared reference it lends only what nothing writes.
unsafe impl<T: Pod + Send + Sync> Sync for ArrayExchange<T> {}

fn refused(class: MpiErrorClass, problem: impl Display) -> Error {
    Error::invalid(class, NAME, problem)
}

/// The first element of `range` that lies in one of the ascending `runs`.
fn first_shared(runs: &[Range<usize>], range: &Range<usize>) -> Option<usize> {
    let next = runs.get(runs.partition_point(|run| run.end <= range.start))?;
    Some(next.start.max(range.start)).filter(|element| *element < range.end)
}

/// Pairs them as MPI will: each goes to the first receive that it matches.
fn check_own_messages<T: Pod>(comm: &Communicator, transfers: &[Transfer<T>]) -> Result<()> {
    let is_own = |peer| peer == comm.rank() || (peer == Communicator::ANY_SOURCE && comm.size() == 1);
    let (mut receives, sends): (Vec<_>, Vec<_>) =
        transfers.iter().filter(|each| is_own(each.peer)).partition(|each| each.receives);
    for send in sends {
        let first = receives.iter().position(|receive| [send.tag, Communicator::ANY_TAG].contains(&receive.tag));
        let sent = send.layout.len();
        let room = first.map(|index| receives.remove(index).layout.len());
        if let Some(room) = room.filter(|room| *room != sent) {
            let problem = format_args!("this rank sends itself {sent} elements for a layout of {room}");
            return Err(refused(MpiErrorClass::Count, problem));
        }
    }
    Ok(())
}

impl Communicator {
    /// Makes an exchange of `array`. It does not communicate. It is an error if a layout does not fit the array, if one
    /// that receives overlaps any other, or if a rank sends itself another length than it receives.
    pub fn array_exchange<T: Pod>(&self, array: Vec<T>, mut transfers: Vec<Transfer<T>>) -> Result<ArrayExchange<T>> {
        for Transfer { layout, peer, tag, receives } in &transfers {
            layout.check(NAME, array.len())?;
            (if *receives { envelope::incoming } else { envelope::outgoing })(NAME, self, *peer, *tag)?;
        }
        check_own_messages(self, &transfers)?;
        transfers.sort_by_key(|transfer| !transfer.receives);
        let runs = |receives| {
            transfers.iter().filter(move |each| each.receives == receives).flat_map(|each| each.layout.runs())
        };
        let mut written = Vec::from_iter(runs(true));
        written.sort_unstable_by_key(|run| run.start);
        let twice = written.windows(2).find(|pair| pair[1].start < pair[0].end).map(|pair| pair[1].start);
        if let Some(element) = twice.or_else(|| runs(false).find_map(|run| first_shared(&written, &run))) {
            return Err(refused(
                MpiErrorClass::Buffer,
                format_args!("element {element} is received into, and is in another layout too"),
            ));
        }
        Ok(ArrayExchange {
            receives: Vec::new(),
            sends: Vec::new(),
            comm: self.clone(),
            transfers,
            written,
            array: Arc::new(array),
        })
    }
}

impl<T: Pod> ArrayExchange<T> {
    fn idle(&mut self) -> Result<&mut Vec<T>> {
        Arc::get_mut(&mut self.array)
            .ok_or_else(|| refused(MpiErrorClass::Request, "a round is under way; wait for it first"))
    }

    /// Starts a round. It is an error if one is under way.
    pub fn start(&mut self) -> Result<()> {
        let _pass = Pass::to_begin()?;
        let (len, start) = self.idle().map(|array| (array.len(), array.as_mut_ptr()))?;
        for Transfer { layout, peer, tag, receives } in &self.transfers {
            // SAFETY: while any operation has the array, this lends none of what they write, and nothing to write to.
            let array = unsafe { Lent::new(start, len, Arc::clone(&self.array)) };
            match receives {
                true => self.receives.push(self.comm.start(RecvLayout::new(array, layout, *peer, *tag))?),
                false => self.sends.push(self.comm.start(SendLayout::new(array, layout, *peer, *tag))?),
            }
        }
        Ok(())
    }

    /// Whether a round has been started and not yet waited for.
    pub fn is_active(&self) -> bool {
        !(self.receives.is_empty() && self.sends.is_empty())
    }

    /// Whether [`Self::wait`] would return at once. Calling it now and then helps long messages along.
    pub fn test(&mut self) -> Result<bool> {
        let mut tests = self.receives.iter_mut().map(Pending::test).chain(self.sends.iter_mut().map(Pending::test));
        tests.try_fold(true, |all, complete| Ok(all & complete?))
    }

    /// Waits for the round to end, if one is under way, and lends the whole array.
    pub fn wait(&mut self) -> Result<&mut [T]> {
        if self.is_active() {
            let _pass = Pass::to_finish()?;
            let mut result = Ok(());
            for (receive, Transfer { layout, .. }) in self.receives.drain(..).zip(&self.transfers) {
                result = result.and(receive.wait().and_then(|(_, Status { source, count, .. })| {
                    let problem = format_args!("rank {source} sent {count} elements for a layout of {}", layout.len());
                    let is_full = count == layout.len() as i64 || source == Communicator::PROC_NULL;
                    if is_full { Ok(()) } else { Err(refused(MpiErrorClass::Count, problem)) }
                }));
            }
            self.sends.drain(..).fold(result, |result, send| result.and(send.wait().map(drop)))?;
        }
        self.array()
    }

    /// Lends some elements to read. During a round, it is an error if a receive writes any of them.
    pub fn get(&self, range: Range<usize>) -> Result<&[T]> {
        let len = self.array.len();
        if range.start > range.end || range.end > len {
            return Err(refused(MpiErrorClass::Buffer, format_args!("{range:?} is not inside {len} elements")));
        }
        if let Some(element) = first_shared(&self.written, &range).filter(|_| self.is_active()) {
            return Err(refused(MpiErrorClass::Request, format_args!("element {element} is being received into")));
        }
        // SAFETY: it is inside, and nothing writes it before the next call that takes `&mut self`.
        Ok(unsafe { slice::from_raw_parts(self.array.as_ptr().add(range.start), range.len()) })
    }

    /// Lends the whole array. It is an error during a round.
    pub fn array(&mut self) -> Result<&mut [T]> {
        self.idle().map(Vec::as_mut_slice)
    }

    /// Swaps the array for another of the same length, with no copy. It is an error during a round.
    pub fn swap(&mut self, other: &mut Vec<T>) -> Result<()> {
        let array = self.idle()?;
        if array.len() != other.len() {
            return Err(refused(
                MpiErrorClass::Buffer,
                format_args!("the other array has {} elements, not {}", other.len(), array.len()),
            ));
        }
        mem::swap(array, other);
        Ok(())
    }

    /// Waits like [`Self::wait`], and gives the array back.
    pub fn into_array(mut self) -> Result<Vec<T>> {
        self.wait()?;
        self.idle().map(mem::take)
    }
}

impl<T: Pod> fmt::Debug for ArrayExchange<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrayExchange").field("is_active", &self.is_active()).finish_non_exhaustive()
    }
}
