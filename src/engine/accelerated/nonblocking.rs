//! A short nonblocking allreduce, broadcast or barrier on one node.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::combination::{Combination, all_can_read_all};
use super::overflow::{self, Incoming, Parcel};
use super::{label, wanted};
use crate::base::copy;
use crate::comm::Communicator;
use crate::comm::acceleration::{Acceleration, Accelerator};
use crate::data::{Element, Span};
use crate::engine::description::Description;
use crate::error::{Error, Result};
use crate::lifecycle::{self, CallGuard};
use crate::request::limit::Counted;
use crate::request::{Kind, OwnWork};
use crate::shared_memory::{Label, Place, QUEUE_CHUNK, Started};

/// The work of a nonblocking collective, unless that is the library's. The caller has the communicator's turn, and
/// starts the work before it gives that up.
///
/// # Safety
/// The description is for `comm`. Its buffers and its closure are left alone until the work is over.
#[inline]
pub(in crate::engine) unsafe fn nonblocking(
    comm: &Communicator,
    description: &Description<'_>,
) -> Result<Option<Box<dyn OwnWork>>> {
    let Description { kind, send, recv, element, peer, .. } = *description;
    // Getting shared memory would wait for the other ranks.
    let is_ready = wanted(comm, kind).and_then(Acceleration::on_one_node).is_some();
    let is_covered = matches!(kind, Kind::Allreduce | Kind::Broadcast | Kind::Barrier) && recv.len <= QUEUE_CHUNK;
    if !(is_covered && is_ready && all_can_read_all(comm, description)) {
        return Ok(None);
    }
    let shared = Shared(comm.acceleration.clone().expect("it is wanted"));
    let has_a_free_slot = shared.accelerator().queue.has_a_free_slot();
    Ok(Some(Box::new(Queued {
        counted: if has_a_free_slot { Vec::new() } else { overflow::count_sends(comm)? },
        shared,
        rank: comm.rank_usize(),
        size: comm.size_usize(),
        label: label::of(description),
        element: if kind == Kind::Allreduce { element } else { Element::of::<u8>() },
        input: send.unwrap_or(recv),
        root: (kind == Kind::Broadcast).then_some(peer as usize),
        combination: Combination::of(comm, description)?,
        started: None,
        awaited: 0..0,
        heard_from: 0,
        incoming: Vec::new(),
        error: None,
    })))
}

/// An acceleration that has its memory. The communicator may be dropped before the collective is over.
struct Shared(Arc<Acceleration>);

impl Shared {
    #[inline]
    fn accelerator(&self) -> &Accelerator {
        self.0.on_one_node().expect("it has its memory")
    }
}

struct Queued {
    shared: Shared,
    rank: usize,
    size: usize,
    label: Label,
    element: &'static Element,
    /// That of a broadcast takes the result too.
    input: Span<u8>,
    root: Option<usize>,
    combination: Option<Combination>,
    /// The sends that starting may make. It is too late to refuse those once the collective has its number.
    counted: Vec<Counted>,
    started: Option<Started>,
    /// The ranks that must have started it. Those below `heard_from` are known to have.
    awaited: Range<usize>,
    heard_from: usize,
    /// The data of those that had no free slot, in rank order. A rank that gives no bytes sends no message.
    incoming: Vec<(usize, Incoming)>,
    error: Option<Error>,
}

impl Queued {
    /// How many bytes a rank gives.
    #[inline]
    fn len_of(&self, rank: usize) -> usize {
        if self.root.is_none_or(|root| root == rank) { self.input.len } else { 0 }
    }

    /// Whether the data of the awaited ranks is here.
    #[inline]
    fn poll(&mut self, guard: &CallGuard) -> bool {
        let started = self.started.as_ref().expect("it is under way");
        let Accelerator { queue, node, .. } = self.shared.accelerator();
        while self.heard_from < self.awaited.end {
            let rank = self.heard_from;
            let Some(place) = queue.place_of(rank, started) else { return false };
            if place == Place::Message && self.len_of(rank) > 0 {
                let parcel = Parcel::empty(self.element, self.len_of(rank));
                self.incoming.push((rank, Incoming::start(guard, node, rank, started.number(), parcel)));
            }
            self.heard_from += 1;
        }
        self.incoming.iter_mut().all(|(_, incoming)| incoming.test(guard))
    }

    /// # Safety
    /// The data of the awaited ranks is here, and the buffers are this value's to use.
    #[inline]
    unsafe fn take_in(&mut self, started: &Started) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)?;
        for (_, incoming) in &self.incoming {
            incoming.check(started.number())?;
        }
        let queue = &self.shared.accelerator().queue;
        let incoming = &self.incoming;
        let arrived = |rank, len| match incoming.binary_search_by_key(&rank, |(sender, _)| *sender) {
            Ok(index) => Some(incoming[index].1.contents()),
            Err(_) => queue.arrived(rank, started, len),
        };
        for rank in self.awaited.clone() {
            if let Some((other, _)) = arrived(rank, 0).filter(|(other, _)| *other != self.label) {
                return Err(label::disagreement(self.rank, self.label, rank, other));
            }
        }
        let data_of = |rank| arrived(rank, self.input.len).map_or(&[][..], |(_, data)| data);
        // SAFETY: the labels agree, so that the data is as long as this rank's. The caller vouches for the buffers.
        unsafe {
            if let Some(combination) = &mut self.combination {
                combination.finish(data_of);
            } else if let Some(root) = self.root.filter(|root| *root != self.rank) {
                copy::cached(data_of(root), self.input.bytes_mut());
            }
        }
        Ok(())
    }
}

impl OwnWork for Queued {
    fn start(&mut self, guard: &CallGuard) {
        // SAFETY: what a rank gives is initialised, and nothing writes it now.
        let data = unsafe { self.input.part(0..self.len_of(self.rank)).bytes() };
        let Accelerator { queue, node, .. } = self.shared.accelerator();
        // SAFETY: this thread has the communicator's turn.
        let (started, place) = unsafe { queue.start(self.label, data) };
        self.awaited = self.root.filter(|_| !queue.is_for_all(&started)).map_or(0..self.size, |root| root..root + 1);
        self.heard_from = self.awaited.start;
        let counted = mem::take(&mut self.counted);
        if place == Place::Message && !data.is_empty() {
            let parcel = Parcel::of(self.element, started.number(), self.label, data);
            self.error = overflow::send_to_all(guard, node, started.number(), parcel, counted).err();
        }
        self.started = Some(started);
    }

    fn advance(&mut self, guard: &CallGuard, waits: bool) -> Option<Result<()>> {
        let mut polls = 0_u32;
        while !self.poll(guard) {
            let Accelerator { waiting, node, .. } = self.shared.accelerator();
            if !waits {
                // SAFETY: the accelerator keeps the communicator.
                unsafe { lifecycle::make_progress(guard, node.as_raw()) };
                return None;
            }
            polls = polls.saturating_add(1);
            waiting.pause(polls);
        }
        let started = self.started.take().expect("it is under way");
        // SAFETY: the poll has found the data, and the maker of this has vouched for the buffers.
        let result = unsafe { self.take_in(&started) };
        self.shared.accelerator().queue.finish(started);
        Some(result)
    }
}
