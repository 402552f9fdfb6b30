//! `MPI_Recv`.

use std::ffi::c_void;
use std::sync::atomic::AtomicU8;

use bytemuck::Pod;

use super::envelope::{self, RawEnvelope};
use super::probe::probe;
use crate::api;
use crate::comm::Communicator;
use crate::comm::inbox::{self, Destination, Probe};
use crate::data::{BufferMut, Span};
use crate::diagnostics::{Envelope, Tracked};
use crate::error::{Error, Result};
use crate::library::Defect;
use crate::lifecycle::CallGuard;
use crate::ops::support::large::Elements;
use crate::ops::support::macros::gives_back_its_buffers;
use crate::request::operation::Operation;
use crate::request::status::Status;
use crate::request::{Calls, Kind, Mode, Posted};

/// Receives a message into the start of a buffer. Not collective.
///
/// The operation gives back the buffer and the message's [`Status`]. If you do not know how long the message is, use
/// [`Communicator::recv_vec`].
///
/// The C call is `MPI_Recv`, `MPI_Irecv` or `MPI_Recv_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Rank` or `Tag` if `source` or `tag` is out of range. Class `Truncate` if the message is longer than the
/// buffer, and class `Type` if it is not a whole number of elements.
#[doc(alias("MPI_Irecv", "MPI_Recv_init", "irecv", "recv_init"))]
#[derive(Debug)]
#[must_use]
pub struct RecvFrom<B> {
    buffers: (B, Status),
    source: i32,
    tag: i32,
}

impl<B: BufferMut> RecvFrom<B> {
    /// Describes a receive into `data`. `source` is a rank, [`Communicator::ANY_SOURCE`] or
    /// [`Communicator::PROC_NULL`], and `tag` may be [`Communicator::ANY_TAG`].
    pub fn new(data: B, source: i32, tag: i32) -> Self {
        Self { buffers: (data, Status::NOTHING), source, tag }
    }
}

impl<B: BufferMut> Operation for RecvFrom<B> {
    type Output = (B, Status);
    const NAME: &'static str = "recv";
    const KIND: Kind = Kind::Receive;

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let envelope = match envelope::ordinary(comm, self.source, self.tag) {
            Some(envelope) => envelope,
            None => {
                M::leave_fast_path()?;
                let envelope = envelope::incoming(Self::NAME, comm, self.source, self.tag)?;
                if envelope.has_null_peer() {
                    return Ok(());
                }
                envelope
            }
        };
        let data = self.buffers.0.span();
        let room = Room::of_buffer(mode, data)?;
        // SAFETY: the room is the buffer, which the caller leaves alone, and the status is the operation's own.
        unsafe { post_recv::<B::Item, M>(comm, mode, room, envelope, &raw mut self.buffers.1) }
    }

    #[inline(always)]
    fn envelope(&self) -> Option<Envelope> {
        Some(Envelope { peer: self.source, tag: self.tag })
    }

    #[inline(always)]
    fn destination(&mut self) -> Destination {
        Destination::buffer(self.buffers.0.span())
    }

    #[inline(always)]
    fn count(&mut self) -> Option<usize> {
        Some(self.buffers.0.span().len)
    }

    gives_back_its_buffers!();
}

/// Where a message goes.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) start: *mut c_void,
    pub(super) bytes: usize,
    pub(super) elements: Elements,
}

impl Room {
    #[inline(always)]
    pub(super) fn of_buffer<T: Pod, M: Mode>(mode: &mut M, buffer: Span<T>) -> Result<Self, M::Stop> {
        let bytes = buffer.in_bytes().len;
        let elements = if size_of::<T>() > 1 && Defect::PartialElement.is_present() {
            Elements::of::<u8, M>(mode, bytes)?
        } else {
            Elements::of::<T, M>(mode, buffer.len)?
        };
        Ok(Self { start: buffer.target(), bytes, elements })
    }

    /// Whether a blocking receive must match its message before it receives it.
    pub(super) fn needs_probe(self) -> bool {
        Tracked::follows_messages() || inbox::is_in_use() || self.needs_spare_byte() || self.is_probed_for_its_length()
    }

    /// For [`Defect::SilentTruncation`]. The probe would slow a much shorter receive by half.
    #[inline(always)]
    fn is_probed_for_its_length(self) -> bool {
        self.bytes >= 32 << 10 && Defect::SilentTruncation.is_present()
    }

    fn needs_spare_byte(self) -> bool {
        self.bytes == 0 && Defect::EmptyReceive.is_present()
    }
}

/// Only the blocking mode fills `status`.
///
/// # Safety
/// The caller leaves the room alone until the receive is complete, and `status` can be written during this call.
#[inline(always)]
pub(super) unsafe fn post_recv<T: Pod, M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    room: Room,
    envelope: RawEnvelope,
    status: *mut Status,
) -> Posted<M> {
    let Room { start: mut data, mut elements, .. } = room;
    if M::IS_BLOCKING && room.is_probed_for_its_length() {
        M::leave_fast_path()?;
    }
    if !M::FAST_PATH {
        if M::IS_BLOCKING && room.needs_probe() {
            // SAFETY: the caller vouches for the room and the status.
            unsafe { *status = receive_if_it_fits::<T>(mode.guard(), comm, room, envelope)? };
            return Ok(());
        }
        if mode.leaves_to_inbox(comm, envelope.as_given(), Kind::Receive) {
            return Ok(());
        }
        if room.needs_spare_byte() {
            /// MPI may write it at any time, and nothing reads it.
            static SPARE_BYTE: AtomicU8 = AtomicU8::new(0);
            data = SPARE_BYTE.as_ptr().cast();
            elements = Elements::of::<u8, M>(mode, 1)?;
            mode.expect_no_data();
        }
    }
    let Elements { count, datatype, is_large } = elements;
    let RawEnvelope { peer, tag } = envelope;
    macro_rules! receive {
        ($blocking:ident, $nonblocking:ident, $persistent:ident) => {
            // SAFETY: the envelope is checked, and the caller vouches for the room and the status.
            mode.post(comm, unsafe {
                Calls {
                    collective: None,
                    blocking: move |guard: &_, comm| {
                        let call = |raw| api::$blocking(data, count as _, datatype, peer, tag, comm, raw);
                        *status = Status::of::<T>(guard, call)?;
                        Ok(())
                    },
                    nonblocking: $crate::request::inlined!(move |comm, new| api::$nonblocking(
                        data, count as _, datatype, peer, tag, comm, new
                    )),
                    persistent: move |comm, _, new| api::$persistent(data, count as _, datatype, peer, tag, comm, new),
                }
            })
        };
    }
    if is_large {
        receive!(MPI_Recv_c, MPI_Irecv_c, MPI_Recv_init_c)?;
    } else {
        receive!(MPI_Recv, MPI_Irecv, MPI_Recv_init)?;
    }
    if M::IS_BLOCKING {
        // SAFETY: the caller vouches for the status.
        unsafe { *status }.whole_len("recv", size_of::<T>())?;
    }
    Ok(())
}

/// Looks at the message first. One that is too long, or ends in a part of an element, is thrown away.
///
/// # Safety
/// The room can be written.
unsafe fn receive_if_it_fits<T: Pod>(
    guard: &CallGuard,
    comm: &Communicator,
    room: Room,
    envelope: RawEnvelope,
) -> Result<Status> {
    let found = probe::<T>(guard, comm, "recv", envelope, Probe { waits: true, matches: true })?;
    let Some((mut message, Some(header))) = found else { unreachable!("a probe that waits finds its peer's message") };
    let checked = header.check_fits(Some(room.bytes)).and(header.check_is_whole("recv", size_of::<T>()));
    // SAFETY: the probe has just matched the message, and given its length.
    checked.inspect_err(|_| unsafe { inbox::discard_message(guard, message, header.bytes) })?;
    let Elements { count, datatype, is_large } = room.elements;
    // SAFETY: the message fits the room.
    let received = unsafe {
        if is_large {
            api::MPI_Mrecv_c(room.start, count as _, datatype, &mut message, api::MPI_STATUS_IGNORE)
        } else {
            api::MPI_Mrecv(room.start, count as _, datatype, &mut message, api::MPI_STATUS_IGNORE)
        }
    };
    received.map_err(|error| Error::from_api("recv", error))?;
    Ok(Status::of_probed::<T>(Some(header)))
}

impl Communicator {
    /// Waits for a message, and receives it into the start of `data`. It gives the message's source, its tag, and its
    /// length in elements, in that order.
    ///
    /// `source` may be [`Self::ANY_SOURCE`], and `tag` may be [`Self::ANY_TAG`]. If you do not know how long the
    /// message is, use [`Self::recv_vec`]. [`Self::send`] has an example, and [`RecvFrom`] is the nonblocking receive.
    ///
    /// Calls `MPI_Recv`. Not collective.
    ///
    /// # Errors
    /// Class `Rank` or `Tag` if `source` or `tag` is out of range. Class `Truncate` if the message is longer than
    /// `data`, and class `Type` if it is not a whole number of elements. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Recv")]
    #[track_caller]
    #[inline]
    pub fn recv<T: Pod>(&self, data: &mut [T], source: i32, tag: i32) -> Result<(i32, i32, i64)> {
        let (_, status) = self.run(RecvFrom::new(data, source, tag))?;
        Ok((status.source, status.tag, status.count))
    }
}
