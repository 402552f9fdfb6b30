//! Memory for elements that an operation needs besides its buffers.

use super::buffer::{Buffer, RawBuffer, Span};
use super::element::Element;
use crate::base::copy::Byte;

/// Aligned room, which stays at one address.
pub(crate) struct Temporary {
    _memory: Vec<Byte>,
    pub(crate) span: Span<u8>,
}

impl Temporary {
    /// Room that is written before it is read.
    pub(crate) fn uninitialized(element: &Element, bytes: usize) -> Self {
        Self::inside(Vec::with_capacity(bytes + element.align), element, bytes)
    }

    /// Room that MPI may leave unwritten in part, if the ranks disagree.
    pub(crate) fn zeroed(element: &Element, bytes: usize) -> Self {
        Self::inside(vec![Byte::new(0); bytes + element.align], element, bytes)
    }

    /// Copies its first `bytes` to the start of `target`.
    ///
    /// # Safety
    /// They have been written, and the target can be written. Both have that many.
    #[inline]
    pub(crate) unsafe fn copy_to(&self, target: Span<u8>, bytes: usize) {
        // SAFETY: the caller makes the same promise.
        unsafe { target.part(0..bytes).copy_from(self.span.part(0..bytes)) };
    }

    fn inside(mut memory: Vec<Byte>, element: &Element, bytes: usize) -> Self {
        let start = memory.as_mut_ptr();
        let start = start.wrapping_add(start.align_offset(element.align));
        // SAFETY: the memory has that many bytes from there, and is kept beside the span.
        let span = unsafe { RawBuffer::new(start.cast::<u8>(), bytes, ()) }.span();
        Self { _memory: memory, span }
    }
}
