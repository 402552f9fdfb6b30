//! What operations give back.

use super::status::Status;
use crate::comm::inbox::Header;
use crate::data::{Buffer, BufferMut, Sealed};

/// What an operation gives back: `()`, a buffer, `(send, recv)`, or for a receive `(buffer, Status)`.
///
/// Other crates cannot implement this trait.
pub trait Outcome: Sized {
    /// The same without a status.
    type Buffers;

    /// The same with a slice for each buffer, as a [`Plan`](super::Plan) lends it.
    type Slices<'a>
    where
        Self: 'a;

    /// For a receive, which has a status, the size of its elements.
    #[doc(hidden)]
    const ELEMENT_SIZE: Option<usize> = None;

    /// The length of the longer buffer.
    #[doc(hidden)]
    fn bytes(&mut self, _: Sealed) -> usize {
        0
    }

    /// Fills in the status, if there is one.
    #[doc(hidden)]
    fn record(&mut self, _message: Option<Header>) {}

    #[doc(hidden)]
    fn slices(&mut self, _: Sealed) -> Self::Slices<'_>;

    /// The buffers and the status. It works on pointers, since MPI may be using the buffers.
    ///
    /// # Safety
    /// It points to a `Self`.
    #[doc(hidden)]
    unsafe fn parts(this: *mut Self, _: Sealed) -> (*mut Self::Buffers, Option<Status>) {
        (this.cast(), None)
    }
}

impl Outcome for () {
    type Buffers = ();
    type Slices<'a> = ();

    fn slices(&mut self, _: Sealed) {}
}

impl<B: Buffer> Outcome for B {
    type Buffers = B;
    type Slices<'a>
        = B::Slice<'a>
    where
        B: 'a;

    fn bytes(&mut self, _: Sealed) -> usize {
        self.span().in_bytes().len
    }

    fn slices(&mut self, _: Sealed) -> B::Slice<'_> {
        self.lend()
    }
}

impl<S: Buffer, R: BufferMut> Outcome for (S, R) {
    type Buffers = Self;
    type Slices<'a>
        = (S::Slice<'a>, R::Slice<'a>)
    where
        Self: 'a;

    fn bytes(&mut self, _: Sealed) -> usize {
        self.0.bytes(Sealed).max(self.1.bytes(Sealed))
    }

    fn slices(&mut self, _: Sealed) -> Self::Slices<'_> {
        (self.0.lend(), self.1.lend())
    }
}

impl<B: BufferMut> Outcome for (B, Status) {
    type Buffers = B;
    type Slices<'a>
        = (B::Slice<'a>, Status)
    where
        B: 'a;
    const ELEMENT_SIZE: Option<usize> = Some(size_of::<B::Item>());

    #[inline]
    fn record(&mut self, message: Option<Header>) {
        // A message that ends in a part of an element is an error, and has no status.
        let status =
            |Header { source, tag, bytes }| Status { source, tag, count: (bytes / size_of::<B::Item>()) as i64 };
        self.1 = message.map_or(Status::NOTHING, status);
    }

    fn slices(&mut self, _: Sealed) -> Self::Slices<'_> {
        (self.0.lend(), self.1)
    }

    unsafe fn parts(this: *mut Self, _: Sealed) -> (*mut B, Option<Status>) {
        // SAFETY: it points to a pair, of which MPI does not use the status.
        unsafe { (&raw mut (*this).0, Some((*this).1)) }
    }
}
