//! Giving every rank each rank's payload.
//!
//! One allgather carries the lengths, and the payloads that are short. A long one is sent to each rank. All that the
//! others need for their round is thus posted at the start: if a rank then waits in some other call, they can still
//! finish that. But their sends, and so their `MPI_Finalize`, need the receives that it starts after the allgather.

use std::mem;
use std::sync::Arc;

use crate::comm::Communicator;
use crate::error::{Error, MpiErrorClass, Result};
use crate::ops::{Allgather, RecvFrom, SendTo};
use crate::request::status::Status;
use crate::request::{Outcome, Pending};

/// The most that one rank may publish at a time.
pub(super) const MAX_BYTES: usize = 1 << 28;
const HEADER_BYTES: usize = size_of::<u64>();
const MAX_SHORT_BYTES: usize = 248;
/// A rank's part of the allgather: the length of its payload, and then the payload if it is short.
type Slot = [u8; HEADER_BYTES + MAX_SHORT_BYTES];

pub(super) struct Modex {
    comm: Communicator,
    /// The allgather, while it is under way.
    slots: Option<Pending<(Vec<Slot>, Vec<Slot>)>>,
    receives: Vec<Pending<(Vec<u8>, Status)>>,
    /// This rank does not need its sends to be complete, so they may outlast their round.
    sends: Vec<Pending<Arc<[u8]>>>,
    /// The other ranks' payloads that have come.
    arrived: Vec<Payload>,
}

/// What one rank has published in a round.
pub(super) struct Payload {
    pub(super) rank: usize,
    pub(super) bytes: Vec<u8>,
}

/// Whether to wait for requests, or only to test them.
#[derive(Clone, Copy)]
pub(super) enum Completion {
    Wait,
    Test,
}

/// Whether to go on and wait for `pending`. A request that has failed is ready, since the wait returns its error.
fn is_ready<T: Outcome>(pending: &mut Pending<T>, completion: Completion) -> bool {
    match completion {
        Completion::Wait => true,
        Completion::Test => pending.test() != Ok(false),
    }
}

impl Modex {
    #[inline]
    pub(super) fn new(comm: &Communicator) -> Self {
        Self { comm: comm.clone(), slots: None, receives: Vec::new(), sends: Vec::new(), arrived: Vec::new() }
    }

    /// Starts a round. The round before must be complete.
    #[inline]
    pub(super) fn start(&mut self, payload: Vec<u8>) -> Result<()> {
        self.test_sends();
        let mut slot = [0; size_of::<Slot>()];
        slot[..HEADER_BYTES].copy_from_slice(&(payload.len() as u64).to_le_bytes());
        if payload.len() <= MAX_SHORT_BYTES {
            slot[HEADER_BYTES..][..payload.len()].copy_from_slice(&payload);
        } else {
            let payload = Arc::<[u8]>::from(payload);
            for peer in (0..self.comm.size()).filter(|peer| *peer != self.comm.rank()) {
                self.sends.push(self.comm.start(SendTo::new(Arc::clone(&payload), peer, 0))?);
            }
        }
        self.slots = Some(self.comm.start(Allgather::new(vec![slot], vec![slot; self.comm.size() as usize]))?);
        Ok(())
    }

    /// Makes progress, and gives the payloads if the round is complete. After [`Completion::Wait`] it always is.
    #[inline]
    pub(super) fn advance(&mut self, completion: Completion) -> Result<Option<Vec<Payload>>> {
        if let Some(slots) = self.slots.take_if(|slots| is_ready(slots, completion)) {
            let (_own, slots) = slots.wait()?;
            self.read_slots(slots)?;
        }
        while let Some(receive) = self.receives.pop_if(|receive| is_ready(receive, completion)) {
            let (bytes, status) = receive.wait()?;
            self.arrived.push(Payload { rank: status.source as usize, bytes });
        }
        let is_complete = self.slots.is_none() && self.receives.is_empty();
        Ok(is_complete.then(|| mem::take(&mut self.arrived)))
    }

    /// Takes the short payloads, and starts to receive the long ones. One that is too long does not hold up the rest.
    #[inline]
    fn read_slots(&mut self, slots: Vec<Slot>) -> Result<()> {
        let mut result = Ok(());
        for (peer, slot) in (0..).zip(slots).filter(|(peer, _)| *peer != self.comm.rank()) {
            let len = u64::from_le_bytes(bytemuck::pod_read_unaligned(&slot[..HEADER_BYTES]));
            if len > MAX_BYTES as u64 {
                let problem = format_args!("rank {peer} announces {len} bytes, but the limit is {MAX_BYTES}");
                result = Err(Error::invalid(MpiErrorClass::Count, "modex", problem));
                continue;
            }
            match slot[HEADER_BYTES..].get(..len as usize) {
                Some(short) => self.arrived.push(Payload { rank: peer as usize, bytes: short.into() }),
                None => self.receives.push(self.comm.start(RecvFrom::new(vec![0; len as usize], peer, 0))?),
            }
        }
        result
    }

    /// Tests this rank's sends, and says whether all are complete.
    #[inline]
    pub(super) fn test_sends(&mut self) -> bool {
        self.sends.retain_mut(|send| !is_ready(send, Completion::Test));
        self.sends.is_empty()
    }

    /// Waits for everything that is under way, including the sends.
    #[inline]
    pub(super) fn finish(&mut self) -> Result<()> {
        self.advance(Completion::Wait)?;
        for send in self.sends.drain(..) {
            send.wait()?;
        }
        Ok(())
    }
}

/// Everything that is under way finishes in the background. The other ranks' sends need this rank's receives.
impl Drop for Modex {
    #[inline]
    fn drop(&mut self) {
        for receive in self.receives.drain(..) {
            receive.finish_in_background(drop);
        }
        if let Some(slots) = self.slots.take() {
            let mut rest = Self::new(&self.comm);
            slots.finish_in_background(move |(_own, slots)| {
                let _ = rest.read_slots(slots);
                drop(rest);
            });
        }
    }
}
