//! An exchange among neighbours that all ranks plan together, and in which the caller packs and unpacks in place.
//!
//! Within a node the sender packs straight into shared memory, and the receiver unpacks straight out of it. Any other
//! neighbour gets one message. A round allocates nothing, and no array of the caller's is ever in MPI's hands.

use std::slice;
use std::sync::Arc;

use super::recv::RecvFrom;
use super::send::SendTo;
use crate::base::copy::Byte;
use crate::comm::Communicator;
use crate::data::RawBuffer;
use crate::diagnostics;
use crate::engine::NodeChannel;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::CallGuard;
use crate::ops::reduction::agreement::Report;
use crate::request::status::Status;
use crate::request::{Pending, scope};

const NAME: &str = "exchange";
const TAG: i32 = 0;

/// What goes to or comes from another rank in a round: that many bytes for each of the round's fields.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub(crate) peer: usize,
    pub(crate) bytes: usize,
}

struct Placed {
    link: Link,
    /// The peer's number in the channel, if it is on this node.
    number: Option<usize>,
    /// Where its bytes begin with one field: in the sender's slot, or else among the messages.
    offset: usize,
}

/// A part of the messages' memory, which it keeps alive.
type Message = RawBuffer<u8, Arc<Vec<u8>>>;

pub(crate) struct PlannedExchange {
    receiving: Vec<Pending<(Message, Status)>>,
    sending: Vec<Pending<Message>>,
    comm: Communicator,
    receives: Vec<Placed>,
    sends: Vec<Placed>,
    node: Option<NodeChannel>,
    /// The same on all ranks.
    slot_len: usize,
    messages: Arc<Vec<u8>>,
    messages_start: *mut u8,
    pub(crate) most_fields: usize,
    /// Those of the round that is under way.
    fields: Option<usize>,
}

// SAFETY: its pointers are into memory that it owns.
unsafe impl Send for PlannedExchange {}

impl PlannedExchange {
    /// It fails on all ranks or on none. Collective.
    ///
    /// # Safety
    /// A send and a receive of the same length make the two ends of each link. No rank is twice in one list. The
    /// communicator carries no other messages during a round.
    #[track_caller]
    #[inline]
    pub(crate) unsafe fn new(
        comm: &Communicator,
        sends: &[Link],
        receives: &[Link],
        most_fields: usize,
    ) -> Result<Self> {
        let sent = sends.iter().fold(0_usize, |total, link| total.saturating_add(link.bytes));
        let amount = sent.saturating_mul(most_fields) as u64;
        let slot_len = comm.agree(Report { amount, ..Report::default() })?.greatest_amount as usize;
        let mut partners = Vec::from_iter(sends.iter().chain(receives).map(|link| link.peer));
        partners.sort_unstable();
        partners.dedup();
        // SAFETY: the length is agreed on, and the two ends of each link are each other's partners.
        let node = unsafe { NodeChannel::open(comm, slot_len, &partners) }?;

        let mut message_bytes = 0_usize;
        let [sends, mut receives] = [sends, receives].map(|links| {
            let mut slot_bytes = 0_usize;
            Vec::from_iter(links.iter().map(|&link| {
                let number = node.as_ref().and_then(|node| node.number_of(link.peer));
                let total = if number.is_some() { &mut slot_bytes } else { &mut message_bytes };
                let offset = *total;
                *total = offset.saturating_add(link.bytes);
                Placed { link, number, offset }
            }))
        });
        // Only a sender knows where it puts each neighbour's bytes.
        scope(|s| {
            for Placed { link, offset, .. } in receives.iter_mut().filter(|placed| placed.number.is_some()) {
                s.start(comm, RecvFrom::new(slice::from_mut(offset), link.peer as i32, TAG))?;
            }
            for Placed { link, offset, .. } in sends.iter().filter(|placed| placed.number.is_some()) {
                s.start(comm, SendTo::new(slice::from_ref(offset), link.peer as i32, TAG))?;
            }
            Ok(())
        })?;
        let message_bytes = message_bytes.saturating_mul(most_fields);
        let mut messages = comm.fail_together(bytemuck::try_zeroed_vec(message_bytes).map_err(|()| {
            Error::invalid(
                MpiErrorClass::NoMem,
                NAME,
                format_args!("there is no memory to pack {message_bytes} bytes in"),
            )
        }))?;
        Ok(Self {
            receiving: Vec::with_capacity(receives.len()),
            sending: Vec::with_capacity(sends.len()),
            comm: comm.clone(),
            receives,
            sends,
            node,
            slot_len,
            messages_start: messages.as_mut_ptr(),
            messages: Arc::new(messages),
            most_fields,
            fields: None,
        })
    }

    /// Whether any of this rank's links goes through the library.
    #[cfg(feature = "ndarray")]
    #[inline]
    pub(crate) fn has_messages(&self) -> bool {
        !self.messages.is_empty()
    }

    #[inline]
    fn message_at(&self, placed: &Placed, fields: usize) -> (*mut u8, usize) {
        (self.messages_start.wrapping_add(placed.offset * fields), placed.link.bytes * fields)
    }

    /// Starts a round. `pack` gets each send's position among the links, and the room to fill for it.
    #[track_caller]
    #[inline]
    pub(crate) fn start(
        &mut self,
        guard: &CallGuard,
        fields: usize,
        pack: &mut dyn FnMut(usize, &mut [Byte]),
    ) -> Result<()> {
        assert!(fields <= self.most_fields);
        // A panic may have left a round under way.
        self.finish(guard, &mut |_, _| {})?;
        self.fields = Some(fields);
        // The messages take longest, so they go first.
        let sent = self.start_messages(fields, pack);
        if let Some(NodeChannel { channel, .. }) = &mut self.node {
            let room = channel.room(self.slot_len);
            for (index, Placed { link, number, offset }) in self.sends.iter().enumerate() {
                if number.is_some() {
                    pack(index, &mut room[offset * fields..][..link.bytes * fields]);
                    if diagnostics::is_on() {
                        diagnostics::add_bytes(link.bytes * fields);
                    }
                }
            }
            channel.start([fields as u64, 0, 0]);
        }
        sent
    }

    #[track_caller]
    #[inline]
    fn start_messages(&mut self, fields: usize, pack: &mut dyn FnMut(usize, &mut [Byte])) -> Result<()> {
        // SAFETY: each message has a part of the memory to itself, and the last round has finished with that.
        unsafe {
            for placed in self.receives.iter().filter(|placed| placed.number.is_none()) {
                let (start, len) = self.message_at(placed, fields);
                let room = Message::new(start, len, self.messages.clone());
                self.receiving.push(self.comm.start(RecvFrom::new(room, placed.link.peer as i32, TAG))?);
            }
            for (index, placed) in self.sends.iter().enumerate().filter(|(_, placed)| placed.number.is_none()) {
                let (start, len) = self.message_at(placed, fields);
                pack(index, slice::from_raw_parts_mut(start.cast(), len));
                let packed = Message::new(start, len, self.messages.clone());
                self.sending.push(self.comm.start(SendTo::new(packed, placed.link.peer as i32, TAG))?);
            }
        }
        Ok(())
    }

    /// Whether [`Self::finish`] would wait for nothing.
    #[track_caller]
    #[inline]
    pub(crate) fn test(&mut self, guard: &CallGuard) -> Result<bool> {
        let mut all_are_complete = self.node.as_mut().is_none_or(|node| node.advance(guard, false));
        for receive in &mut self.receiving {
            all_are_complete &= receive.test()?;
        }
        for send in &mut self.sending {
            all_are_complete &= send.test()?;
        }
        Ok(all_are_complete)
    }

    /// Ends the round, if one is under way. Unless it fails, `unpack` gets each receive's position among the links, in
    /// order, and the bytes that its sender has packed.
    #[track_caller]
    #[inline]
    pub(crate) fn finish(&mut self, guard: &CallGuard, unpack: &mut dyn FnMut(usize, &[Byte])) -> Result<()> {
        let Some(fields) = self.fields.take() else { return Ok(()) };
        let other_fields = |peer| {
            Error::invalid(
                MpiErrorClass::Count,
                NAME,
                format_args!("rank {peer} has another number of arrays than {fields}"),
            )
        };
        let mut result = Ok(());
        let mut receiving = self.receiving.drain(..);
        for Placed { link, .. } in self.receives.iter().filter(|placed| placed.number.is_none()) {
            let Some(receive) = receiving.next() else {
                result = result.and(Err(Error::invalid(MpiErrorClass::Request, NAME, "the round has failed to start")));
                break;
            };
            result = result.and(match receive.wait() {
                Ok((_, status)) if status.count != (link.bytes * fields) as i64 => Err(other_fields(link.peer)),
                received => received.map(drop),
            });
        }
        drop(receiving);
        for send in self.sending.drain(..) {
            result = result.and(send.wait().map(drop));
        }
        if let Some(node) = &mut self.node {
            node.advance(guard, true);
        }
        result?;
        let channel = || &self.node.as_ref().expect("the peer is on this node").channel;
        for Placed { link, number, .. } in &self.receives {
            if number.is_some_and(|number| channel().label_of(number)[0] != fields as u64) {
                return Err(other_fields(link.peer));
            }
        }
        for (index, placed @ Placed { link, number, offset }) in self.receives.iter().enumerate() {
            let packed = match number {
                Some(number) => {
                    channel().arrived(*number, self.slot_len, offset * fields..(offset + link.bytes) * fields)
                }
                None => {
                    let (start, len) = self.message_at(placed, fields);
                    // SAFETY: the receive into that part is complete.
                    unsafe { slice::from_raw_parts(start.cast(), len) }
                }
            };
            unpack(index, packed);
        }
        Ok(())
    }
}
