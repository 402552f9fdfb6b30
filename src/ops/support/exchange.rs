//! The buffers of a collective that can also work in place.

use crate::base::plain::Plain;
use crate::data::{Buffer, BufferMut, Span};
use crate::request::Outcome;

/// The buffers of a collective that sends and receives: `(send, recv)`, or one buffer that is used in place.
///
/// Other crates cannot implement this trait.
pub trait Exchange: Outcome {
    /// The type of the elements.
    type Item: Plain;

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
