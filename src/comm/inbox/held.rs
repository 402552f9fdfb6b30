//! A message that the library has delivered, but that the program has not seen.
//!
//! To hand it to another receive, this rank sends it to itself on a communicator of its own, and matches it there. So
//! every kind of receive takes it as it takes any matched message, and only the source and the tag must be put right.

use std::sync::{Mutex, PoisonError};

use super::discard::Transfer;
use super::matched::{Destination, Vector, new_vector, with_bytes};
use super::pattern::{Header, Pattern};
use crate::api::{self, MPI_Comm, MPI_Message, MPI_STATUS_IGNORE};
use crate::comm::target::WeakTarget;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard};

/// The tags on [`own_communicator`]. Messages that are handed on are sent and matched under the inbox's lock.
const HANDING_ON: i32 = 0;
const PACKING: i32 = 1;

pub(crate) struct Held {
    pub(super) envelope: Pattern,
    pub(super) header: Header,
    pub(super) order: u64,
    /// The message goes when its communicator does.
    pub(super) target: WeakTarget,
    /// If the message is lost, the receive that would have got it gets the reason.
    bytes: Result<Box<dyn Vector>>,
}

impl Held {
    /// Copies the message of a receive that had this `pattern` and `order`, and that has ended with `received`.
    ///
    /// # Safety
    /// If the receive has succeeded, the message is in that buffer or layout.
    pub(crate) unsafe fn copy(
        guard: &CallGuard,
        (pattern, order): (Pattern, u64),
        target: WeakTarget,
        header: Header,
        received: Result<Destination>,
    ) -> Self {
        let Header { source, tag, .. } = header;
        let lost = |error: Error| {
            let class = if let Error::Mpi { class, .. } = error { class } else { MpiErrorClass::Other };
            let problem =
                format_args!("rank {source}'s message with tag {tag} was lost to an earlier receive: {error}");
            Error::invalid(class, "recv", problem)
        };
        // SAFETY: the caller vouches for the message.
        let bytes = received.and_then(|from| unsafe { copy_bytes(guard, from, header.bytes) }).map_err(lost);
        Self { envelope: pattern.of_message(header), header, order, target, bytes }
    }

    pub(super) fn is_lost(&self) -> bool {
        self.bytes.is_err()
    }

    /// The message as if a probe had matched it.
    pub(super) fn into_message(self, guard: &CallGuard) -> Result<MPI_Message> {
        let mut memory = self.bytes?;
        let start = memory.start();
        let comm = own_communicator(guard)?;
        let mut request = api::MPI_REQUEST_NULL;
        let mut message = api::MPI_MESSAGE_NULL;
        // SAFETY: the memory has that many bytes, and the task keeps it until the send is complete.
        let send =
            |count, datatype| unsafe { api::MPI_Isend(start, count, datatype, 0, HANDING_ON, comm, &mut request) };
        with_bytes(guard, self.header.bytes, send)?;
        lifecycle::finish_in_background(guard, Transfer { request, memory: Some(memory), is_to_self: true });
        // SAFETY: a live communicator, on which the message is on its way.
        unsafe { api::MPI_Mprobe(0, HANDING_ON, comm, &mut message, MPI_STATUS_IGNORE) }?;
        Ok(message)
    }
}

/// # Safety
/// The buffer or layout has at least that many bytes.
unsafe fn copy_bytes(guard: &CallGuard, from: Destination, bytes: usize) -> Result<Box<dyn Vector>> {
    match from {
        Destination::Buffer { start, .. } => {
            let mut copy = new_vector::<u8>(bytes)?;
            // SAFETY: both have that many bytes.
            unsafe { copy.start().copy_from_nonoverlapping(start, bytes) };
            Ok(copy)
        }
        Destination::Layout { start, bytes: whole, datatype } => {
            static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
            let mut copy = new_vector::<u8>(whole)?;
            let packed = copy.start();
            let comm = own_communicator(guard)?;
            let _lock = ONE_AT_A_TIME.lock();
            // SAFETY: the copy has room for the whole layout, whose first bytes are the message.
            with_bytes(guard, whole, |count, of_bytes| unsafe {
                let status = MPI_STATUS_IGNORE;
                api::MPI_Sendrecv(start, 1, datatype, 0, PACKING, packed, count, of_bytes, 0, PACKING, comm, status)
            })?;
            Ok(copy)
        }
        Destination::NewVector(_) => unreachable!("a message is in a buffer or a layout"),
    }
}

/// A communicator of this rank alone, which lasts until MPI ends.
fn own_communicator(_: &CallGuard) -> Result<MPI_Comm> {
    static OWN: Mutex<Option<MPI_Comm>> = Mutex::new(None);
    let mut own = OWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(comm) = *own {
        return Ok(comm);
    }
    let mut comm = api::MPI_COMM_NULL;
    // SAFETY: this thread has a guard. Unlike a duplicate, a split runs none of other code's callbacks.
    unsafe {
        api::MPI_Comm_split(api::MPI_COMM_SELF, 0, 0, &mut comm)?;
        api::MPI_Comm_set_errhandler(comm, api::MPI_ERRORS_RETURN)?;
    }
    Ok(*own.insert(comm))
}
