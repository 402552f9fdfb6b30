//! The buffers of a collective that can also work in place.

use std::ffi::c_void;

use bytemuck::Pod;

use crate::api;
use crate::data::{Buffer, BufferMut, Span};
use crate::request::{Mode, Outcome, Posted};

/// The buffers of a collective that sends and receives: `(send, recv)`, or one buffer that is used in place.
///
/// Other crates cannot implement this trait.
pub trait Exchange: Outcome {
    /// The type of the elements.
    type Item: Pod;

    /// What to send, which is `None` in place, and where to receive.
    #[doc(hidden)]
    fn spans(&mut self) -> (Option<Span<Self::Item>>, Span<Self::Item>);
}

impl<S: Buffer, R: BufferMut<Item = S::Item>> Exchange for (S, R) {
    type Item = S::Item;

    #[inline(always)]
    fn spans(&mut self) -> (Option<Span<S::Item>>, Span<S::Item>) {
        (Some(self.0.span()), self.1.span())
    }
}

impl<B: BufferMut> Exchange for B {
    type Item = B::Item;

    #[inline(always)]
    fn spans(&mut self) -> (Option<Span<B::Item>>, Span<B::Item>) {
        (None, self.span())
    }
}

/// The address to send from, for the first of [`Exchange::spans`].
#[inline(always)]
pub(crate) fn source_or_in_place<T: Pod>(send: Option<Span<T>>) -> *const c_void {
    send.map_or(api::MPI_IN_PLACE, Span::source)
}

/// For a call that a library cannot make in place: lends `post` a copy of the operation's `data`, made anew in each
/// round.
#[cold]
pub(crate) fn send_from_a_copy<T: Pod, M: Mode>(
    mode: &mut M,
    data: Span<T>,
    post: impl FnOnce(&mut M, Span<T>) -> Posted<M>,
) -> Posted<M> {
    let mut copy = bytemuck::zeroed_vec::<T>(data.len);
    let span = copy.span();
    // SAFETY: the two are equally long, `data` is the operation's, and the copy is kept.
    mode.before(move || unsafe { span.copy_from(data) });
    post(mode, span)?;
    mode.keep(copy);
    Ok(())
}
