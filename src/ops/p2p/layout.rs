//! Sends and receives of a [`Layout`].

use std::sync::Arc;

use bytemuck::Pod;

use super::envelope;
use super::recv::{Room, post_recv};
use super::send::post_send;
use crate::api;
use crate::comm::Communicator;
use crate::comm::inbox::Destination;
use crate::data::{Buffer, BufferMut, Layout};
use crate::diagnostics::{Contents, Envelope};
use crate::error::Result;
use crate::ops::support::large::Elements;
use crate::ops::support::macros::gives_back_its_buffers;
use crate::request::operation::Operation;
use crate::request::status::Status;
use crate::request::{Kind, Mode, Posted};

/// Sends the elements of an array that a [`Layout`] names. In all else it is a [`SendTo`]. Not collective.
///
/// The C call is `MPI_Send`, `MPI_Isend` or `MPI_Send_init`, according to the [mode](crate::ops), with the layout's
/// datatype.
///
/// # Errors
/// Class `Buffer` if the layout does not fit the array, and those of [`SendTo`].
///
/// [`SendTo`]: crate::ops::SendTo
#[derive(Debug)]
#[must_use]
pub struct SendLayout<'a, B: Buffer> {
    buffers: B,
    layout: &'a Layout<B::Item>,
    dest: i32,
    tag: i32,
}

/// Receives into the elements of an array that a [`Layout`] names, and leaves the rest alone. In all else it is a
/// [`RecvFrom`]. Not collective.
///
/// The C call is `MPI_Recv`, `MPI_Irecv` or `MPI_Recv_init`, according to the [mode](crate::ops), with the layout's
/// datatype.
///
/// # Errors
/// Class `Buffer` if the layout does not fit the array, and those of [`RecvFrom`].
///
/// [`RecvFrom`]: crate::ops::RecvFrom
#[derive(Debug)]
#[must_use]
pub struct RecvLayout<'a, B: BufferMut> {
    buffers: (B, Status),
    layout: &'a Layout<B::Item>,
    source: i32,
    tag: i32,
}

impl<'a, B: Buffer> SendLayout<'a, B> {
    /// Describes a send of the part of `array` that `layout` names. Give it the whole array.
    pub fn new(array: B, layout: &'a Layout<B::Item>, dest: i32, tag: i32) -> Self {
        Self { buffers: array, layout, dest, tag }
    }
}

impl<'a, B: BufferMut> RecvLayout<'a, B> {
    /// Describes a receive into the part of `array` that `layout` names. Give it the whole array.
    pub fn new(array: B, layout: &'a Layout<B::Item>, source: i32, tag: i32) -> Self {
        Self { buffers: (array, Status::NOTHING), layout, source, tag }
    }
}

/// The layout's elements as MPI takes them. The mode keeps their datatype.
fn elements_of<T: Pod>(layout: &Layout<T>, mode: &mut impl Mode) -> Elements {
    mode.keep(Arc::clone(&layout.shape));
    if layout.is_empty() {
        // Open MPI crashes if a message comes for a datatype of no bytes.
        return Elements { count: 0, datatype: api::MPI_BYTE, is_large: false };
    }
    Elements { count: 1, datatype: layout.shape.datatype.raw(), is_large: false }
}

impl<B: Buffer> Operation for SendLayout<'_, B> {
    type Output = B;
    const NAME: &'static str = "send_layout";
    const KIND: Kind = Kind::Send;

    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let array = self.buffers.span();
        self.layout.check(Self::NAME, array.len)?;
        let envelope = envelope::outgoing(Self::NAME, comm, self.dest, self.tag)?;
        if envelope.has_null_peer() {
            return M::leave_fast_path();
        }
        let data = array.part(self.layout.shape.reach.clone()).source();
        let elements = elements_of(self.layout, mode);
        // SAFETY: the layout lies in the array, which the caller leaves alone.
        unsafe { post_send::<false, M>(comm, mode, data, elements, envelope) }
    }

    fn envelope(&self) -> Option<Envelope> {
        Some(Envelope { peer: self.dest, tag: self.tag })
    }

    fn contents(&mut self) -> Contents {
        Contents::of::<B::Item>(self.layout.len())
    }

    gives_back_its_buffers!();
}

impl<B: BufferMut> Operation for RecvLayout<'_, B> {
    type Output = (B, Status);
    const NAME: &'static str = "recv_layout";
    const KIND: Kind = Kind::Receive;

    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let array = self.buffers.0.span();
        self.layout.check(Self::NAME, array.len)?;
        let envelope = envelope::incoming(Self::NAME, comm, self.source, self.tag)?;
        if envelope.has_null_peer() {
            return M::leave_fast_path();
        }
        let start = array.part(self.layout.shape.reach.clone()).target();
        let len = self.layout.len();
        if len == 0 || self.source == Communicator::ANY_SOURCE {
            M::leave_fast_path()?;
        }
        let room = Room { start, bytes: len * size_of::<B::Item>(), elements: elements_of(self.layout, mode) };
        // SAFETY: the layout lies in the array, which the caller leaves alone, and the status is the operation's own.
        unsafe { post_recv::<B::Item, M>(comm, mode, room, envelope, &raw mut self.buffers.1) }
    }

    fn envelope(&self) -> Option<Envelope> {
        Some(Envelope { peer: self.source, tag: self.tag })
    }

    fn destination(&mut self) -> Destination {
        let part = self.buffers.0.span().part(self.layout.shape.reach.clone());
        if self.layout.is_empty() {
            return Destination::buffer(part.part(0..0));
        }
        let bytes = self.layout.len() * size_of::<B::Item>();
        Destination::Layout { start: part.target(), bytes, datatype: self.layout.shape.datatype.raw() }
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Sends the elements of `array` that `layout` names, as [`Self::send`] sends a slice.
    ///
    /// Calls `MPI_Send` with the layout's datatype. Not collective.
    ///
    /// # Errors
    /// Class `Buffer` if the layout does not fit the array, and those of [`Self::send`].
    #[track_caller]
    pub fn send_layout<T: Pod>(&self, array: &[T], layout: &Layout<T>, dest: i32, tag: i32) -> Result<()> {
        self.execute(&mut SendLayout::new(array, layout, dest, tag))
    }

    /// Waits for a message, and receives it into the elements of `array` that `layout` names. The rest of the array is
    /// left alone.
    ///
    /// Calls `MPI_Recv` with the layout's datatype. Not collective.
    ///
    /// # Errors
    /// Class `Buffer` if the layout does not fit the array, and those of [`Self::recv`].
    #[track_caller]
    pub fn recv_layout<T: Pod>(&self, array: &mut [T], layout: &Layout<T>, source: i32, tag: i32) -> Result<Status> {
        let (_, status) = self.run(RecvLayout::new(array, layout, source, tag))?;
        Ok(status)
    }
}
