//! What each round of an [`ArrayExchange`](super::array_exchange::ArrayExchange) does, worked out once.

use std::ptr;
use std::sync::Arc;

use super::layout::SendLayout;
use super::peers::Peers;
use super::recv::RecvFrom;
use super::send::SendTo;
use super::transfers::{Transfer, pair_own_messages, refused};
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Copying, Layout, RawBuffer};
use crate::error::{MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard, FinalizeGuard};
use crate::request::Pending;
use crate::request::status::Status;

/// A part of the array or of the packed messages, which it keeps alive.
type Part<T> = RawBuffer<T, Arc<Vec<T>>>;

struct Message<T> {
    transfer: Transfer<T>,
    len: usize,
    /// Where it lies among the packed messages, unless it is one run of the array.
    packed: Option<usize>,
}

/// A message of this rank to itself.
struct OwnMessage<T> {
    send: Transfer<T>,
    to: Layout<T>,
    way: OwnWay,
}

enum OwnWay {
    Straight(Copying),
    /// The layouts have different runs, so it goes through this place among the packed messages.
    Packed(usize),
}

pub(super) struct Round<T: Plain> {
    /// In the order of `incoming`.
    receives: Vec<Pending<(Part<T>, Status)>>,
    sends: Vec<Pending<Part<T>>>,
    comm: Communicator,
    incoming: Vec<Message<T>>,
    outgoing: Vec<Message<T>>,
    own: Vec<OwnMessage<T>>,
    /// If all ranks have made the exchange together, this has the transfers between them.
    peers: Option<Peers<T>>,
    /// It has only capacity.
    packed: Arc<Vec<T>>,
    packed_start: *mut T,
    /// That of the array, during a round.
    array_start: *mut T,
    /// `Some` during a round, which need have no request that would keep MPI running.
    keeps_running: Option<FinalizeGuard>,
}

impl<T: Plain> Round<T> {
    /// The transfers have passed their own checks.
    pub(super) fn new(comm: &Communicator, incoming: &[Transfer<T>], outgoing: &[Transfer<T>]) -> Result<Self> {
        let mut pairs = pair_own_messages(comm, incoming, outgoing)?;
        // Only the library knows whether another rank's message or this rank's gets to a wildcard first.
        if comm.size() > 1 && incoming.iter().any(|receive| receive.peer == Communicator::ANY_SOURCE) {
            pairs.clear();
        }
        let mut packed_len = 0_usize;
        let mut place_for = |layout: &Layout<T>| {
            let place = packed_len;
            packed_len = place.saturating_add(layout.len());
            place
        };
        let mut outgoing = Vec::from_iter(outgoing.iter().cloned().map(Some));
        let mut incoming = Vec::from_iter(incoming.iter().cloned().map(Some));
        let mut own = Vec::new();
        for (send, receive) in pairs {
            let (send, receive) = outgoing[send].take().zip(incoming[receive].take()).expect("each is paired once");
            let to = receive.layout;
            let straight = send.layout.shape.packing.then(&to.shape.unpacking);
            let way = straight.map_or_else(|| OwnWay::Packed(place_for(&to)), OwnWay::Straight);
            own.push(OwnMessage { send, to, way });
        }
        let [incoming, outgoing] = [incoming, outgoing].map(|transfers| {
            let real = transfers.into_iter().flatten().filter(|transfer| transfer.peer != Communicator::PROC_NULL);
            Vec::from_iter(real.map(|transfer| {
                let packed = (!transfer.layout.is_one_run()).then(|| place_for(&transfer.layout));
                Message { len: transfer.layout.len(), packed, transfer }
            }))
        });
        let mut packed = Vec::new();
        packed.try_reserve_exact(packed_len).map_err(|_| {
            refused(MpiErrorClass::NoMem, format_args!("there is no memory to pack {packed_len} elements in"))
        })?;
        Ok(Self {
            receives: Vec::with_capacity(incoming.len()),
            sends: Vec::with_capacity(outgoing.len()),
            comm: comm.clone(),
            incoming,
            outgoing,
            own,
            peers: None,
            packed_start: packed.as_mut_ptr(),
            packed: Arc::new(packed),
            array_start: ptr::null_mut(),
            keeps_running: None,
        })
    }

    /// [`Self::new`], for transfers that match only those of the other ranks' calls. Collective.
    #[track_caller]
    pub(super) fn collective(
        comm: &Communicator,
        mut incoming: Vec<Transfer<T>>,
        mut outgoing: Vec<Transfer<T>>,
    ) -> Result<Self> {
        let peers = Peers::new(comm, &incoming, &outgoing)?;
        incoming.retain(|transfer| transfer.peer == comm.rank());
        outgoing.retain(|transfer| transfer.peer == comm.rank());
        let mut round = comm.fail_together(Self::new(comm, &incoming, &outgoing))?;
        round.peers = Some(peers);
        Ok(round)
    }

    pub(super) fn is_active(&self) -> bool {
        self.keeps_running.is_some()
    }

    /// Whether no operation of a round is left.
    pub(super) fn is_idle(&self) -> bool {
        !self.is_active() && Arc::strong_count(&self.packed) == 1
    }

    /// The address of a layout's first element.
    fn first_of(&self, layout: &Layout<T>) -> *mut u8 {
        layout.first_in(self.array_start)
    }

    fn packed_at(&self, place: usize) -> *mut u8 {
        self.packed_start.wrapping_add(place).cast()
    }

    /// # Safety
    /// Nothing else uses the part while the result lives.
    #[inline(always)]
    unsafe fn part(&self, message: &Message<T>, array: &Arc<Vec<T>>) -> Part<T> {
        let (start, owner) = match message.packed {
            Some(place) => (self.packed_at(place), &self.packed),
            None => (self.first_of(&message.transfer.layout), array),
        };
        // SAFETY: the owner has that many elements from there, and the caller vouches for their use.
        unsafe { Part::new(start.cast(), message.len, Arc::clone(owner)) }
    }

    /// # Safety
    /// No round is under way, and `start` is where the array's elements are. Until the round has ended nothing writes
    /// the array, or reads what the receives' layouts name.
    #[track_caller]
    pub(super) unsafe fn start(&mut self, guard: &CallGuard, start: *mut T, array: &Arc<Vec<T>>) -> Result<()> {
        self.array_start = start;
        self.keeps_running = Some(FinalizeGuard::new());
        // SAFETY: the layouts fit the array, and each message has a place of its own.
        unsafe {
            if let Some(peers) = &mut self.peers {
                peers.start(guard, start)?;
            }
            for message in &self.incoming {
                let Transfer { peer, tag, .. } = message.transfer;
                self.receives.push(self.comm.start(RecvFrom::new(self.part(message, array), peer, tag))?);
            }
            for message in &self.outgoing {
                let Transfer { ref layout, peer, tag, .. } = message.transfer;
                if let Some(place) = message.packed {
                    layout.shape.packing.copy(self.first_of(layout), self.packed_at(place));
                }
                self.sends.push(self.comm.start(SendTo::new(self.part(message, array), peer, tag))?);
            }
        }
        Ok(())
    }

    #[track_caller]
    pub(super) fn test(&mut self) -> Result<bool> {
        let mut all_are_complete = true;
        if let Some(peers) = &mut self.peers {
            all_are_complete = peers.exchange.test(&CallGuard::to_finish()?)?;
        }
        for receive in &mut self.receives {
            all_are_complete &= receive.test()?;
        }
        for send in &mut self.sends {
            all_are_complete &= send.test()?;
        }
        Ok(all_are_complete)
    }

    /// Ends the round, and gives the first error among its messages.
    ///
    /// # Safety
    /// A round is under way, and no part of the array is lent.
    #[track_caller]
    pub(super) unsafe fn finish(&mut self, guard: &CallGuard) -> Result<()> {
        for OwnMessage { send: Transfer { layout: from, .. }, to, way } in &self.own {
            // SAFETY: the layouts fit the array, do not overlap, and have as many elements as each other.
            unsafe {
                match way {
                    OwnWay::Straight(copying) => copying.copy(self.first_of(from), self.first_of(to)),
                    OwnWay::Packed(place) => {
                        from.shape.packing.copy(self.first_of(from), self.packed_at(*place));
                        to.shape.unpacking.copy(self.packed_at(*place), self.first_of(to));
                    }
                }
            }
        }
        let mut sent = Ok(());
        // The other ranks may need this one to take part in sending, so that comes before the unpacking.
        for send in self.sends.drain(..) {
            sent = sent.and(send.wait().map(drop));
        }
        let mut result = Ok(());
        let mut receives = std::mem::take(&mut self.receives);
        for (receive, message) in receives.drain(..).zip(&self.incoming) {
            // SAFETY: the receive has filled its place, and the caller vouches for the array.
            result = result.and(receive.wait().and_then(|(_, status)| unsafe { self.take_in(message, status) }));
        }
        self.receives = receives;
        if let Some(peers) = &mut self.peers {
            // SAFETY: the caller makes the same promise.
            result = result.and(unsafe { peers.finish(guard, self.array_start) });
        }
        self.keeps_running = None;
        result.and(sent)
    }

    /// # Safety
    /// The message has been received with that status, and nothing else uses the array's elements in its layout.
    unsafe fn take_in(&self, message: &Message<T>, Status { source, count, .. }: Status) -> Result<()> {
        let Message { transfer: Transfer { layout, .. }, len, packed } = message;
        if count != *len as i64 {
            let problem = format_args!("rank {source} sent {count} elements for a layout of {len}");
            return Err(refused(MpiErrorClass::Count, problem));
        }
        if let Some(place) = packed {
            // SAFETY: the caller vouches for both.
            unsafe { layout.shape.unpacking.copy(self.packed_at(*place), self.first_of(layout)) };
        }
        Ok(())
    }

    /// For an exchange that is dropped. Unless it is collective, it leaves all the messages of a round for later
    /// receives, this rank's own too.
    pub(super) fn abandon(&mut self, array: &Arc<Vec<T>>) {
        self.receives.iter_mut().for_each(Pending::note_unreported);
        self.receives.clear();
        if !self.is_active() || self.peers.is_some() || self.own.is_empty() {
            return;
        }
        let left_over = LeftOver {
            comm: self.comm.clone(),
            array: Arc::clone(array),
            array_start: self.array_start,
            sends: self.own.iter().map(|message| message.send.clone()).collect(),
        };
        lifecycle::release(move |_| left_over.send_in_background());
    }
}

/// This rank's messages to itself that a round has not copied. They stay together, so that they keep their order.
struct LeftOver<T> {
    comm: Communicator,
    array: Arc<Vec<T>>,
    array_start: *mut T,
    sends: Vec<Transfer<T>>,
}

// SAFETY: it keeps its array alive, and only MPI reads the elements, which are plain data.
unsafe impl<T: Plain> Send for LeftOver<T> {}

impl<T: Plain> LeftOver<T> {
    fn send_in_background(self) {
        if self.comm.target().is_freed() {
            return;
        }
        for send in &self.sends {
            // SAFETY: the send keeps the array, and no receive writes what it reads.
            let whole = unsafe { Part::new(self.array_start, self.array.len(), Arc::clone(&self.array)) };
            drop(self.comm.start(SendLayout::new(whole, &send.layout, send.peer, send.tag)));
        }
    }
}
