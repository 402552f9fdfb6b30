//! A short nonblocking allreduce, broadcast or barrier on one node. It is complete once every rank has started it.

use std::sync::{Arc, MutexGuard, PoisonError};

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
use crate::request::{Kind, OwnWork};
use crate::shared_memory::{Label, Place, QUEUE_CHUNK, Queue, SharedHost, Started};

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
    Ok(Some(Box::new(Queued {
        shared: Shared(comm.acceleration.clone().expect("it is wanted")),
        rank: comm.rank_usize(),
        size: comm.size_usize(),
        label: label::of(description),
        element: if kind == Kind::Allreduce { element } else { Element::of::<u8>() },
        input: send.unwrap_or(recv),
        root: (kind == Kind::Broadcast).then_some(peer as usize),
        combination: Combination::of(comm, description)?,
        started: None,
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

    /// Another thread or a background task may want it too, so no wait and no MPI call is made with this lock.
    #[inline]
    fn queue(&self) -> MutexGuard<'_, Queue<SharedHost>> {
        self.accelerator().queue.lock().unwrap_or_else(PoisonError::into_inner)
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
    started: Option<Started>,
    /// How many of the ranks are known to have started it.
    heard_from: usize,
    /// The data of those that had no free slot, in rank order.
    incoming: Vec<(usize, Incoming)>,
    error: Option<Error>,
}

impl Queued {
    /// How many bytes a rank gives.
    #[inline]
    fn len_of(&self, rank: usize) -> usize {
        if self.root.is_none_or(|root| root == rank) { self.input.len } else { 0 }
    }

    /// Whether every rank's data is here.
    #[inline]
    fn poll(&mut self, guard: &CallGuard) -> bool {
        let started = self.started.as_ref().expect("it is under way");
        while self.heard_from < self.size {
            let rank = self.heard_from;
            let place = self.shared.queue().place_of(rank, started);
            match place {
                None => return false,
                Some(Place::Slot) => {}
                Some(Place::Message) => {
                    let parcel = Parcel::empty(self.element, self.len_of(rank));
                    let node = &self.shared.accelerator().node;
                    self.incoming.push((rank, Incoming::start(guard, node, rank, started.number(), parcel)));
                }
            }
            self.heard_from += 1;
        }
        self.incoming.iter_mut().all(|(_, incoming)| incoming.test(guard))
    }

    /// # Safety
    /// Every rank's data is here, and the buffers are this value's to use.
    #[inline]
    unsafe fn take_in(&mut self, started: &Started) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)?;
        for (_, incoming) in &self.incoming {
            incoming.check(started.number())?;
        }
        let queue = self.shared.queue();
        let incoming = &self.incoming;
        let arrived = |rank, len| match incoming.binary_search_by_key(&rank, |(sender, _)| *sender) {
            Ok(index) => incoming[index].1.contents(),
            Err(_) => queue.arrived(rank, started, len),
        };
        for rank in 0..self.size {
            let (other, _) = arrived(rank, 0);
            if other != self.label {
                return Err(label::disagreement(self.rank, self.label, rank, other));
            }
        }
        let data_of = |rank| arrived(rank, self.input.len).1;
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
        let (started, place) = self.shared.queue().start(self.label, data);
        if place == Place::Message {
            let parcel = Parcel::of(self.element, started.number(), self.label, data);
            self.error = overflow::send_to_all(guard, &self.shared.accelerator().node, started.number(), parcel).err();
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
        // SAFETY: all have started it, and the maker of this has vouched for the buffers.
        let result = unsafe { self.take_in(&started) };
        self.shared.queue().finish(started);
        if waits {
            self.shared.accelerator().waiting.keep_mpi_moving();
        }
        Some(result)
    }
}
