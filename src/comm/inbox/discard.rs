//! Throwing a message away, so that its sender does not wait for ever and no later receive gets it.

use std::ffi::c_int;
use std::mem;

use super::matched::{Vector, new_vector, with_bytes};
use super::pattern::Pattern;
use crate::api::{self, MPI_Comm, MPI_Message, MPI_Request, MPI_STATUS_IGNORE};
use crate::comm::communicator::Communicator;
use crate::comm::handles::own_rank;
use crate::error::Result;
use crate::lifecycle::{self, CallGuard, Task};

/// A send or a receive that nobody waits for, with the memory that it uses.
pub(super) struct Transfer {
    pub(super) request: MPI_Request,
    pub(super) memory: Option<Box<dyn Vector>>,
    /// Whether it is a send to this rank itself, which is never complete if its matched message is forgotten.
    pub(super) is_to_self: bool,
}

impl Task for Transfer {
    fn name(&self) -> &'static str {
        "mrecv"
    }

    fn advance(&mut self, _: &CallGuard) -> bool {
        let mut is_complete = 0;
        // SAFETY: a live or null request, which is complete if the call fails.
        unsafe { api::MPI_Test(&mut self.request, &mut is_complete, MPI_STATUS_IGNORE) }.is_err() || is_complete != 0
    }

    fn hasten(&mut self, guard: &CallGuard) {
        if self.is_to_self && !self.advance(guard) {
            mem::forget(self.memory.take());
            // SAFETY: a live request, whose memory now stays.
            let _ = unsafe { api::MPI_Request_free(&mut self.request) };
        }
    }
}

/// Receives a matched message in the background, into memory that is then dropped.
///
/// # Safety
/// The message has that many bytes, and has not been received.
pub(crate) unsafe fn discard_message(guard: &CallGuard, mut message: MPI_Message, bytes: usize) {
    // Where memory is short, the library is left to cut the message short.
    let with_room = |bytes| new_vector::<u8>(bytes).map(|memory| (memory, bytes));
    let Ok((mut memory, room)) = with_room(bytes).or_else(|_| with_room(1)) else { return };
    let start = memory.start();
    let mut request = api::MPI_REQUEST_NULL;
    // SAFETY: the caller vouches for the message, and the task keeps the memory until the receive is complete.
    let receive = |count, datatype| unsafe { api::MPI_Imrecv(start, count, datatype, &mut message, &mut request) };
    if with_bytes(guard, room, receive).is_ok() {
        lifecycle::finish_in_background(guard, Transfer { request, memory: Some(memory), is_to_self: false });
    }
}

/// Says whether the library had such a message.
fn discard_first(guard: &CallGuard, pattern: Pattern) -> bool {
    let Ok(Some((message, header))) = pattern.claim(guard) else { return false };
    // SAFETY: the probe has just matched the message.
    unsafe { discard_message(guard, message, header.bytes) };
    true
}

/// Discards all the messages that have come on a communicator.
///
/// # Safety
/// The communicator is live.
pub(crate) unsafe fn discard_messages(guard: &CallGuard, comm: MPI_Comm) {
    let any = Pattern { comm, source: Communicator::ANY_SOURCE, tag: Communicator::ANY_TAG };
    // A probe may take a message in and still not find it.
    while discard_first(guard, any) || discard_first(guard, any) {}
}

/// Discards the first message that this process has sent to itself with this tag, if there is one.
///
/// # Safety
/// The communicator is live.
pub(crate) unsafe fn discard_own_message(guard: &CallGuard, comm: MPI_Comm, tag: c_int) -> Result<()> {
    // SAFETY: a live communicator.
    if let Some(source) = unsafe { own_rank(guard, comm) }? {
        discard_first(guard, Pattern { comm, source, tag });
    }
    Ok(())
}
