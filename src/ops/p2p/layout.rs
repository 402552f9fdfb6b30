//! Sends and receives of a [`Layout`].

use crate::api;
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::comm::envelope;
use crate::data::{Buffer, BufferMut, Layout, Span};
use crate::engine::{Description, Operation, Special};
use crate::error::Result;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;
use crate::request::status::Status;

/// Sends the elements of an array that a [`Layout`] names. In all else it is a [`SendTo`]. Not collective.
///
/// The C call is `MPI_Send`, `MPI_Isend` or `MPI_Send_init`, according to the [mode](crate::ops), with the layout's
/// datatype or with a packed copy.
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
/// datatype. A blocking receive may instead unpack the message itself.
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

/// A send or a receive of a layout that fits the array.
fn describe_layout<T: Plain>(kind: Kind, array: Span<T>, layout: &Layout<T>) -> Description<'_> {
    let part = array.part(layout.shape.reach.clone());
    let (send, recv) = if kind == Kind::Send { (Some(part), Span::UNUSED) } else { (None, part) };
    if layout.is_empty() {
        // Open MPI crashes if a message comes for a datatype of no bytes.
        return Description::of_datatype(kind, send, recv, 0, api::MPI_BYTE);
    }
    let special = Special::Layout { shape: &layout.shape, bytes: layout.len() * size_of::<T>() };
    Description::of_datatype(kind, send, recv, 1, layout.shape.datatype.raw()).with(special)
}

impl<B: Buffer> Operation for SendLayout<'_, B> {
    type Output = B;
    const NAME: &'static str = "send_layout";
    const KIND: Kind = Kind::Send;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let array = self.buffers.span();
        self.layout.check(Self::NAME, array.len)?;
        let to = envelope::outgoing(Self::NAME, comm, self.dest, self.tag)?;
        Ok(describe_layout(Self::KIND, array, self.layout).with_envelope(to))
    }

    gives_back_its_buffers!();
}

impl<B: BufferMut> Operation for RecvLayout<'_, B> {
    type Output = (B, Status);
    const NAME: &'static str = "recv_layout";
    const KIND: Kind = Kind::Recv;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let array = self.buffers.0.span();
        self.layout.check(Self::NAME, array.len)?;
        let from = envelope::incoming(Self::NAME, comm, self.source, self.tag)?;
        Ok(describe_layout(Self::KIND, array, self.layout).with_envelope(from))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Sends the elements of `array` that `layout` names, as [`Self::send`] sends a slice.
    ///
    /// Calls `MPI_Send`. Not collective.
    ///
    /// # Errors
    /// Class `Buffer` if the layout does not fit the array, and those of [`Self::send`].
    #[track_caller]
    pub fn send_layout<T: Plain>(&self, array: &[T], layout: &Layout<T>, dest: i32, tag: i32) -> Result<()> {
        self.execute(&mut SendLayout::new(array, layout, dest, tag))
    }

    /// Waits for a message, and receives it into the elements of `array` that `layout` names. The rest of the array is
    /// left alone.
    ///
    /// Calls `MPI_Recv`. Not collective.
    ///
    /// # Errors
    /// Class `Buffer` if the layout does not fit the array, and those of [`Self::recv`].
    #[track_caller]
    pub fn recv_layout<T: Plain>(&self, array: &mut [T], layout: &Layout<T>, source: i32, tag: i32) -> Result<Status> {
        let (_, status) = self.run(RecvLayout::new(array, layout, source, tag))?;
        Ok(status)
    }
}
