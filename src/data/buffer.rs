//! What an operation can hold: memory whose address stays put when its holder moves.

use std::ffi::c_void;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use crate::base::copy::Byte;
use crate::base::plain::Plain;

/// Elements to send: a `Vec`, a `Box<[T]>`, an `Arc<[T]>`, or a reference to a slice, an array or a `Vec`.
///
/// Other crates cannot implement this trait.
pub trait Buffer: Sized {
    /// The type of the elements.
    type Item: Plain;

    /// The elements as a [`Plan`](crate::Plan) lends them: `&mut [T]` where they may be written, and else `&[T]`.
    type Slice<'a>
    where
        Self: 'a;

    #[doc(hidden)]
    fn span(&mut self) -> Span<Self::Item>;

    #[doc(hidden)]
    fn lend(&mut self) -> Self::Slice<'_>;
}

/// Room to receive into: a `Vec`, a `Box<[T]>`, or a mutable reference to a slice, an array or a `Vec`.
///
/// An operation never changes a buffer's length, so a `Vec` must already be long enough.
pub trait BufferMut: Buffer {
    #[doc(hidden)]
    fn writable(_: Sealed);
}

/// No other crate can name this, or [`Span`], so none can implement a trait that mentions them.
pub struct Sealed;

macro_rules! readable {
    ($([$($generics:tt)*] $buffer:ty),*) => {$(
        impl<T: Plain, $($generics)*> Buffer for $buffer {
            type Item = T;
            type Slice<'a> = &'a [T] where Self: 'a;

            #[inline(always)]
            fn span(&mut self) -> Span<T> {
                Span { start: self.as_ptr().cast_mut(), len: self.len() }
            }

            fn lend(&mut self) -> &[T] {
                &self[..]
            }
        }
    )*};
}

macro_rules! writable {
    ($([$($generics:tt)*] $buffer:ty),*) => {$(
        impl<T: Plain, $($generics)*> Buffer for $buffer {
            type Item = T;
            type Slice<'a> = &'a mut [T] where Self: 'a;

            #[inline(always)]
            fn span(&mut self) -> Span<T> {
                Span { len: self.len(), start: self.as_mut_ptr() }
            }

            fn lend(&mut self) -> &mut [T] {
                &mut self[..]
            }
        }

        impl<T: Plain, $($generics)*> BufferMut for $buffer {
            fn writable(_: Sealed) {}
        }
    )*};
}

readable!([] &[T], [const N: usize] &[T; N], [] &Vec<T>, [] Arc<[T]>);
writable!([] &mut [T], [const N: usize] &mut [T; N], [] &mut Vec<T>, [] Vec<T>, [] Box<[T]>);

/// Memory that something else in this crate looks after, and that need not be initialised. `K` keeps it alive.
pub(crate) struct RawBuffer<T, K = ()> {
    span: Span<T>,
    _owner: K,
}

impl<T, K> RawBuffer<T, K> {
    /// # Safety
    /// The memory lasts as long as this does, and while an operation has it, is used only as that allows.
    pub(crate) unsafe fn new(start: *mut T, len: usize, owner: K) -> Self {
        Self { span: Span { start, len }, _owner: owner }
    }
}

impl<T: Plain, K> Buffer for RawBuffer<T, K> {
    type Item = T;
    type Slice<'a>
        = ()
    where
        K: 'a;

    fn span(&mut self) -> Span<T> {
        self.span
    }

    fn lend(&mut self) {}
}

impl<T: Plain, K> BufferMut for RawBuffer<T, K> {
    fn writable(_: Sealed) {}
}

/// A buffer's memory. It may be written only if it came from a [`BufferMut`].
#[derive(Clone, Copy)]
pub struct Span<T> {
    start: *mut T,
    pub(crate) len: usize,
}

/// What empty buffers point at. A dangling address can be `MPI_IN_PLACE`, or equal the other buffer's.
struct Empty {
    source: u128,
    target: u128,
}

static EMPTY: Empty = Empty { source: 0, target: 0 };

impl<T: Plain> Span<T> {
    /// For an argument that MPI does not use on this rank.
    pub(crate) const UNUSED: Self = Self { start: std::ptr::dangling_mut(), len: 0 };

    /// The address to send from.
    #[inline(always)]
    pub(crate) fn source(self) -> *const c_void {
        if self.len == 0 { (&raw const EMPTY.source).cast() } else { self.start.cast() }
    }

    /// The address to receive into.
    #[inline(always)]
    pub(crate) fn target(self) -> *mut c_void {
        if self.len == 0 { (&raw const EMPTY.target).cast_mut().cast() } else { self.start.cast() }
    }

    /// `range` must lie inside.
    #[inline(always)]
    pub(crate) fn part(self, range: Range<usize>) -> Self {
        debug_assert!(range.start <= range.end && range.end <= self.len);
        Self { start: self.start.wrapping_add(range.start), len: range.end - range.start }
    }

    /// The same memory, with its element type erased.
    #[inline(always)]
    pub(crate) fn in_bytes(self) -> Span<u8> {
        Span { start: self.start.cast(), len: self.len * size_of::<T>() }
    }

    /// # Safety
    /// The memory is live, and nothing writes it, for as long as the result is used.
    pub(crate) unsafe fn bytes<'a>(self) -> &'a [Byte] {
        // SAFETY: the caller vouches for the memory.
        unsafe { slice::from_raw_parts(self.source().cast(), self.len * size_of::<T>()) }
    }

    /// # Safety
    /// The memory is live and writable, and nothing else uses it, for as long as the result is used. Only initialised
    /// bytes are written to it.
    pub(crate) unsafe fn bytes_mut<'a>(self) -> &'a mut [Byte] {
        // SAFETY: the caller vouches for the memory.
        unsafe { slice::from_raw_parts_mut(self.target().cast(), self.len * size_of::<T>()) }
    }

    /// # Safety
    /// Both are live, disjoint and equally long, and `self` is writable.
    pub(crate) unsafe fn copy_from(self, source: Self) {
        // SAFETY: the caller vouches for both.
        unsafe { self.start.cast::<u8>().copy_from_nonoverlapping(source.start.cast(), self.len * size_of::<T>()) }
    }
}
