//! `MPI_Mrecv`: receiving a message that a probe has matched.

use std::cell::Cell;
use std::marker::PhantomData;

use crate::api::{self, MPI_Message};
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::comm::RawEnvelope;
use crate::comm::inbox::{self, Header};
use crate::data::BufferMut;
use crate::diagnostics::Call;
use crate::engine::{Description, Operation, Special};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard, FinalizeGuard};
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;
use crate::request::status::Status;

/// A message that [`Communicator::mprobe`] has matched, so that nothing else can receive it.
///
/// If it is dropped before it is received, it is received in the background and thrown away, so that its sender does
/// not wait for ever.
#[doc(alias = "MPI_Message")]
#[derive(Debug)]
pub struct Message<T> {
    comm: Communicator,
    /// Null once the message has been received.
    handle: MPI_Message,
    /// `None` for the null peer's message.
    header: Option<Header>,
    /// When it was matched, as the [`inbox`] counts.
    order: u64,
    _keeps_running: FinalizeGuard,
    element: PhantomData<fn() -> T>,
}

impl<T: Plain> Message<T> {
    /// The guard is the probe's.
    pub(super) fn new(_: &CallGuard, comm: &Communicator, handle: MPI_Message, header: Option<Header>) -> Self {
        Self {
            comm: comm.clone(),
            handle,
            header,
            order: inbox::next_order(),
            _keeps_running: FinalizeGuard::new(),
            element: PhantomData,
        }
    }

    /// The message's source, tag and length, as the probe found them. It makes no MPI call.
    pub fn status(&self) -> Status {
        Status::of::<T>(self.header)
    }

    /// Its length in elements, unless it ends in a part of one.
    pub(crate) fn whole_len(&self, operation: &str) -> Result<usize> {
        let Some(header) = self.header else { return Ok(0) };
        header.check_is_whole(operation, size_of::<T>())?;
        Ok(header.bytes / size_of::<T>())
    }

    /// Receives the message into the start of `data`. [`RecvMatched`] does the same without blocking.
    ///
    /// Calls `MPI_Mrecv`. Not collective.
    ///
    /// # Errors
    /// Class `Truncate` if `data` is too short. Nothing is written then, and the message can still be received. Class
    /// `Type` if the message is not a whole number of elements, and class `Request` if it has already been received.
    /// Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Mrecv")]
    #[track_caller]
    pub fn recv(&mut self, data: &mut [T]) -> Result<Status> {
        // This guard lets the message be received even after `Mpi` has been dropped.
        let _call = Call::to_finish("Message::recv")?;
        let (_, status) = self.comm.clone().run(RecvMatched::new(data, self))?;
        Ok(status)
    }
}

impl<T> Drop for Message<T> {
    fn drop(&mut self) {
        // The null peer's message needs no receive.
        let Some(header) = self.header.filter(|_| self.handle != api::MPI_MESSAGE_NULL) else { return };
        lifecycle::abort_unless_caught();
        let handle = self.handle;
        let comm = self.comm.clone();
        let keeps_running = FinalizeGuard::new();
        lifecycle::release(move |guard| {
            // SAFETY: the message has that length, and has not been received.
            unsafe { inbox::discard_message(guard, handle, header.bytes) };
            drop(comm);
            drop(keeps_running);
        });
    }
}

/// Receives a [`Message`] that a probe has matched. Run it on the communicator of that probe. Not collective.
///
/// The C call is `MPI_Mrecv` or `MPI_Imrecv`, according to the [mode](crate::ops). It has no persistent mode.
///
/// # Errors
/// Class `Truncate` if the buffer is too short. On every library nothing is written then, and the message can still be
/// received. Class `Type` if the message is not a whole number of elements, class `Request` if it has already been
/// received, and class `Comm` on another communicator.
#[doc(alias("MPI_Imrecv", "imrecv"))]
#[derive(Debug)]
#[must_use]
pub struct RecvMatched<'a, B: BufferMut> {
    buffers: (B, Status),
    message: &'a mut Message<B::Item>,
}

impl<'a, B: BufferMut> RecvMatched<'a, B> {
    /// Describes a receive of `message` into the start of `data`.
    pub fn new(data: B, message: &'a mut Message<B::Item>) -> Self {
        Self { buffers: (data, message.status()), message }
    }
}

impl<B: BufferMut> Operation for RecvMatched<'_, B> {
    type Output = (B, Status);
    const NAME: &'static str = "mrecv";
    const KIND: Kind = Kind::Mrecv;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let data = self.buffers.0.span();
        let message = &mut *self.message;
        let refuse = |class, problem: &str| Err(Error::invalid(class, Self::NAME, problem));
        if message.handle == api::MPI_MESSAGE_NULL {
            return refuse(MpiErrorClass::Request, "the message has already been received");
        }
        if message.comm.as_raw() != comm.as_raw() {
            return refuse(MpiErrorClass::Comm, "the message was claimed on another communicator");
        }
        let description = Description::new(Self::KIND, None, data, data.len)?;
        let Some(header) = message.header else {
            message.handle = api::MPI_MESSAGE_NULL;
            return Ok(description.with_envelope(RawEnvelope { peer: api::MPI_PROC_NULL, tag: 0 }));
        };
        let room = data.in_bytes().len;
        let bytes = header.bytes;
        if room < bytes {
            return refuse(MpiErrorClass::Truncate, &format!("data has {room} bytes, but the message has {bytes}"));
        }
        header.check_is_whole(Self::NAME, size_of::<B::Item>())?;
        let matched = Special::Matched { message: Cell::from_mut(&mut message.handle), header, order: message.order };
        Ok(description.with_envelope(RawEnvelope { peer: header.source, tag: header.tag }).with(matched))
    }

    gives_back_its_buffers!();
}
