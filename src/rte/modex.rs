//! Giving every rank each rank's payload.
//!
//! One allgather carries the lengths, and the payloads that are short. A long one is sent to each rank. All that a rank
//! must do for the others is thus posted at the start: if it then waits in some other call, they can still finish.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::wire::MOST_BYTES;
use crate::ops::{Allgather, RecvFrom, SendTo};
use crate::request::Outcome;
use crate::{Communicator, Error, MpiErrorClass, Pending, Result, Status};

const HEADER: usize = size_of::<u64>();
const SHORT: usize = 248;
type Slot = [u8; HEADER + SHORT];

pub(super) struct Modex {
    comm: Communicator,
    slots: Option<Pending<(Vec<Slot>, Vec<Slot>)>>,
    receives: Vec<Pending<(Vec<u8>, Status)>>,
    /// Only their receivers need them, so they may outlast their round.
    sends: Vec<Pending<Arc<[u8]>>>,
    /// The other ranks' payloads that have come.
    pub(super) arrived: Vec<(usize, Vec<u8>)>,
}

fn is_ready<T: Outcome>(pending: &mut Pending<T>, waits: bool) -> bool {
    waits || pending.test() != Ok(false)
}

impl Modex {
    pub(super) fn new(comm: &Communicator) -> Self {
        Self { comm: comm.clone(), slots: None, receives: Vec::new(), sends: Vec::new(), arrived: Vec::new() }
    }

    /// The last round is over.
    pub(super) fn start(&mut self, payload: Vec<u8>) -> Result<()> {
        self.help_sends(Duration::ZERO);
        let mut slot = [0; size_of::<Slot>()];
        slot[..HEADER].copy_from_slice(&(payload.len() as u64).to_le_bytes());
        if payload.len() <= SHORT {
            slot[HEADER..][..payload.len()].copy_from_slice(&payload);
        } else {
            let payload = Arc::<[u8]>::from(payload);
            for peer in (0..self.comm.size()).filter(|peer| *peer != self.comm.rank()) {
                self.sends.push(self.comm.start(SendTo::new(Arc::clone(&payload), peer, 0))?);
            }
        }
        self.slots = Some(self.comm.start(Allgather::new(vec![slot], vec![slot; self.comm.size() as usize]))?);
        Ok(())
    }

    /// Whether the round is over, which it is afterwards if this `waits`.
    pub(super) fn advance(&mut self, waits: bool) -> Result<bool> {
        if let Some(slots) = self.slots.take_if(|slots| is_ready(slots, waits)) {
            for (peer, slot) in (0..).zip(slots.wait()?.1).filter(|(peer, _)| *peer != self.comm.rank()) {
                let len = u64::from_le_bytes(bytemuck::pod_read_unaligned(&slot[..HEADER]));
                if len > MOST_BYTES as u64 {
                    let problem = format_args!("rank {peer} announces {len} bytes, but the limit is {MOST_BYTES}");
                    return Err(Error::invalid(MpiErrorClass::Count, "modex", problem));
                }
                match slot[HEADER..].get(..len as usize) {
                    Some(short) => self.arrived.push((peer as usize, short.into())),
                    None => self.receives.push(self.comm.start(RecvFrom::new(vec![0; len as usize], peer, 0))?),
                }
            }
        }
        while let Some(receive) = self.receives.pop_if(|receive| is_ready(receive, waits)) {
            let (payload, status) = receive.wait()?;
            self.arrived.push((status.source as usize, payload));
        }
        Ok(self.slots.is_none() && self.receives.is_empty())
    }

    /// Helps this rank's payloads on their way, which some transports need. A peer that has only started its modex
    /// takes none yet, and may be waiting for this rank, so that has a limit.
    pub(super) fn help_sends(&mut self, patience: Duration) {
        let start = Instant::now();
        while {
            self.sends.retain_mut(|send| !is_ready(send, false));
            !self.sends.is_empty() && start.elapsed() < patience
        } {
            thread::yield_now();
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.slots.is_none() && self.receives.is_empty() && self.sends.is_empty()
    }

    pub(super) fn wind_up(mut self) -> Result<()> {
        self.advance(true)?;
        self.sends.into_iter().try_for_each(|send| send.wait().map(drop))
    }
}
