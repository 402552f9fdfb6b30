//! Sends and receives of a [`Layout`].

use std::sync::Arc;

use bytemuck::Pod;

use super::large::Run;
use super::{Buffer, BufferMut, Form, Operation, Span, envelope, recv, send};
use crate::request::Kind;
use crate::{Communicator, Layout, Result, Status};

/// A [`SendTo`](super::SendTo) of the elements that a layout names.
#[derive(Debug)]
#[must_use]
pub struct SendLayout<'a, B: Buffer> {
    buffers: B,
    layout: &'a Layout<B::Item>,
    dest: i32,
    tag: i32,
}

/// A [`RecvFrom`](super::RecvFrom) into the elements that a layout names. The rest of the array is left alone.
#[derive(Debug)]
#[must_use]
pub struct RecvLayout<'a, B: BufferMut> {
    buffers: (B, Status),
    layout: &'a Layout<B::Item>,
    source: i32,
    tag: i32,
}

impl<'a, B: Buffer> SendLayout<'a, B> {
    /// `array` is the whole array.
    pub fn new(array: B, layout: &'a Layout<B::Item>, dest: i32, tag: i32) -> Self {
        Self { buffers: array, layout, dest, tag }
    }
}

impl<'a, B: BufferMut> RecvLayout<'a, B> {
    /// `array` is the whole array.
    pub fn new(array: B, layout: &'a Layout<B::Item>, source: i32, tag: i32) -> Self {
        Self { buffers: (array, Status::NOTHING), layout, source, tag }
    }
}

/// Checks the layout, and has the form keep its datatype.
fn place<T: Pod>(operation: &str, form: &mut impl Form, array: Span<T>, layout: &Layout<T>) -> Result<(Span<T>, Run)> {
    layout.check(operation, array.len)?;
    form.keep(Arc::clone(&layout.shape));
    let run = Run { count: usize::from(!layout.is_empty()), datatype: layout.shape.datatype.raw(), large: false };
    Ok((array.part(layout.shape.reach.clone()), run))
}

impl<B: Buffer> Operation for SendLayout<'_, B> {
    type Output = B;
    const NAME: &'static str = "send_layout";
    const KIND: Kind = Kind::Send;

    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let (data, run) = place(Self::NAME, form, self.buffers.span(), self.layout)?;
        let (Some(dest), tag) = envelope::outgoing(Self::NAME, comm, self.dest, self.tag)? else { return Ok(()) };
        // SAFETY: the arguments are checked, and the rest is as for this function.
        unsafe { send::post_run::<false>(comm, form, data.source(), run, (dest, tag)) }
    }

    fn sent_tag(&self) -> i32 {
        self.tag
    }

    fn envelope(&self) -> Option<(i32, i32)> {
        Some((self.dest, self.tag))
    }

    gives_back_its_buffers!();
}

impl<B: BufferMut> Operation for RecvLayout<'_, B> {
    type Output = (B, Status);
    const NAME: &'static str = "recv_layout";
    const KIND: Kind = Kind::Receive;

    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let (data, run) = place(Self::NAME, form, self.buffers.0.span(), self.layout)?;
        let (Some(source), tag) = envelope::incoming(Self::NAME, comm, self.source, self.tag)? else { return Ok(()) };
        // SAFETY: the arguments are checked, and the rest is as for this function.
        unsafe {
            recv::post_run::<B::Item, F>(
                comm,
                form,
                (data.target(), self.layout.len()),
                run,
                (source, tag),
                &raw mut self.buffers.1,
            )
        }
    }

    fn envelope(&self) -> Option<(i32, i32)> {
        Some((self.source, self.tag))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`SendLayout`].
    pub fn send_layout<T: Pod>(&self, array: &[T], layout: &Layout<T>, dest: i32, tag: i32) -> Result<()> {
        self.execute(&mut SendLayout::new(array, layout, dest, tag))
    }

    /// Runs a [`RecvLayout`].
    pub fn recv_layout<T: Pod>(&self, array: &mut [T], layout: &Layout<T>, source: i32, tag: i32) -> Result<Status> {
        self.run(RecvLayout::new(array, layout, source, tag)).map(|(_, status)| status)
    }
}
