//! What operations give back.

use std::cmp;

use super::status::Status;
use crate::api::MPI_Status;
use crate::data::{Buffer, BufferMut, Sealed};
use crate::diagnostics::Contents;
use crate::lifecycle::CallGuard;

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

    /// Fills in the status, if there is one.
    ///
    /// # Safety
    /// As for [`Status::from_raw`].
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn record(&mut self, _: &CallGuard, _: *const MPI_Status) {}

    #[doc(hidden)]
    fn slices(&mut self, _: Sealed) -> Self::Slices<'_>;

    #[doc(hidden)]
    fn contents(&mut self, _: Sealed) -> Contents;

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

    fn contents(&mut self, _: Sealed) -> Contents {
        Contents::NOTHING
    }
}

impl<B: Buffer> Outcome for B {
    type Buffers = B;
    type Slices<'a>
        = B::Slice<'a>
    where
        B: 'a;

    fn slices(&mut self, _: Sealed) -> B::Slice<'_> {
        self.lend()
    }

    fn contents(&mut self, _: Sealed) -> Contents {
        Contents::of::<B::Item>(self.span().len)
    }
}

impl<S: Buffer, R: BufferMut> Outcome for (S, R) {
    type Buffers = Self;
    type Slices<'a>
        = (S::Slice<'a>, R::Slice<'a>)
    where
        Self: 'a;

    fn slices(&mut self, _: Sealed) -> Self::Slices<'_> {
        (self.0.lend(), self.1.lend())
    }

    fn contents(&mut self, _: Sealed) -> Contents {
        cmp::max_by_key(self.0.contents(Sealed), self.1.contents(Sealed), |contents| contents.bytes)
    }
}

impl<B: BufferMut> Outcome for (B, Status) {
    type Buffers = B;
    type Slices<'a>
        = (B::Slice<'a>, Status)
    where
        B: 'a;
    const ELEMENT_SIZE: Option<usize> = Some(size_of::<B::Item>());

    #[inline(always)]
    unsafe fn record(&mut self, guard: &CallGuard, raw: *const MPI_Status) {
        // SAFETY: the caller has had the status filled.
        self.1 = unsafe { Status::from_raw::<B::Item>(guard, raw) };
    }

    fn slices(&mut self, _: Sealed) -> Self::Slices<'_> {
        (self.0.lend(), self.1)
    }

    fn contents(&mut self, _: Sealed) -> Contents {
        self.0.contents(Sealed)
    }

    unsafe fn parts(this: *mut Self, _: Sealed) -> (*mut B, Option<Status>) {
        // SAFETY: it points to a pair, of which MPI does not use the status.
        unsafe { (&raw mut (*this).0, Some((*this).1)) }
    }
}
