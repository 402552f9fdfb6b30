//! Reductions of `bool`, which travels as a byte. Another rank could send any byte, so only blocking calls take it.

use super::predefined::ReduceOp;
use super::raw::{RawOp, Reducible, Reduction};
use super::user;
use crate::base::copy::Byte;
use crate::base::opaque::Opaque;
use crate::base::plain::bytes_of_mut;
use crate::data::Sealed;
use crate::error::Result;

impl Reduction<bool> for ReduceOp {
    type Scalar = u8;

    #[inline]
    fn resolve(op: Self, operation: &'static str) -> Result<RawOp> {
        // On 0 and 1 the bitwise operations are the logical ones, and libraries vectorise them.
        let bitwise = match op {
            Self::LogicalOr | Self::BitwiseOr | Self::Max => Self::BitwiseOr,
            Self::LogicalAnd | Self::BitwiseAnd | Self::Min => Self::BitwiseAnd,
            Self::LogicalXor | Self::BitwiseXor => Self::BitwiseXor,
            Self::Sum | Self::Prod => return Err(user::is_not_for::<bool>(op, operation)),
        };
        <u8 as Reducible>::resolve(bitwise, operation)
    }

    #[inline]
    fn make_valid(bytes: &mut [Byte], _: Sealed) {
        for byte in bytes {
            // SAFETY: it was a `bool`, or MPI has written it.
            *byte = Byte::new(u8::from(unsafe { byte.assume_init() } != 0));
        }
    }
}

/// A reduction of `T`, for buffers of [`Opaque`] elements.
#[derive(Clone, Copy)]
pub(crate) struct OfOpaque<O>(O);

impl<T: Copy, O: Reduction<T>> Reduction<Opaque<T>> for OfOpaque<O> {
    type Scalar = O::Scalar;

    #[inline(always)]
    fn resolve(op: Self, operation: &'static str) -> Result<RawOp> {
        O::resolve(op.0, operation)
    }
}

/// The buffer that a blocking call reduces into. Its elements are valid again when this is dropped, even if they are
/// `bool`, so it is never forgotten.
pub(crate) struct Results<'a, T: Copy + 'static, O: Reduction<T>> {
    elements: &'a mut [Opaque<T>],
    op: O,
}

impl<'a, T: Copy + 'static, O: Reduction<T>> Results<'a, T, O> {
    #[inline(always)]
    pub(crate) fn new(elements: &'a mut [T], op: O) -> Self {
        // SAFETY: a type that has a reduction is plain, or is made valid by `drop`.
        Self { elements: unsafe { Opaque::slice_mut(elements) }, op }
    }

    #[inline(always)]
    pub(crate) fn buffer_and_op(&mut self) -> (&mut [Opaque<T>], OfOpaque<O>) {
        (self.elements, OfOpaque(self.op))
    }
}

impl<T: Copy + 'static, O: Reduction<T>> Drop for Results<'_, T, O> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: it writes only initialised bytes.
        O::make_valid(unsafe { bytes_of_mut(self.elements) }, Sealed);
    }
}
