//! What every kind of reduction comes down to.

use bytemuck::Pod;

use super::predefined::ReduceOp;
use crate::api::{self, MPI_Datatype, MPI_Op};
use crate::base::element::DatatypeTag;
use crate::error::Result;
use crate::lifecycle::{CallGuard, Handle};

/// A way to combine values of type `T`.
///
/// A [`ReduceOp`] is one if `T` is a primitive number, a [`Located`](crate::Located), an
/// [`ExactSum`](crate::ExactSum), or with the `num-complex` feature a complex number. It also combines arrays of these,
/// such as `[f64; 3]`, element by element. A reference to a [`UserOp`](crate::UserOp) is one for any type. Other crates
/// cannot implement this trait.
pub trait Reduction<T: Pod>: Copy {
    /// What MPI is given: the innermost elements if `T` is an array that is combined element by element, and else `T`.
    #[doc(hidden)]
    type Scalar: Pod;

    /// The handles for MPI. It is an error if the reduction is not defined for `T`.
    #[doc(hidden)]
    fn resolve(op: Self, operation: &'static str) -> Result<RawOp>;

    /// The value that changes no other when it is combined with it, if that is known.
    #[doc(hidden)]
    fn identity(_op: ReduceOp) -> Option<T> {
        None
    }
}

/// A reduction with its element type erased.
#[derive(Clone, Copy)]
pub struct RawOp {
    pub(crate) op: MPI_Op,
    /// That of one [scalar](Reduction::Scalar).
    pub(crate) datatype: MPI_Datatype,
    pub(crate) source: Source,
    /// `None` for a user's closure.
    pub(crate) name: Option<ReduceOp>,
    /// The type of the numbers that the scalars consist of, if the reduction combines each number by itself.
    pub(crate) numbers: Option<DatatypeTag>,
}

/// Whose function an operation is.
#[derive(Clone, Copy, PartialEq)]
#[repr(i32)]
pub(crate) enum Source {
    Library,
    /// It takes no large counts: MPICH narrows the length that it passes to the function.
    UserDefined,
    /// Likewise. It is `Max` or `Min` of floats, and where ranks in C would not match it, the library's takes its place
    /// with a [stand-in](super::StandIn).
    WithStandIn,
}

impl RawOp {
    #[inline(always)]
    pub(crate) fn of_the_library(op: ReduceOp, datatype: MPI_Datatype, numbers: Option<DatatypeTag>) -> Self {
        Self { op: *op.handle(), datatype, source: Source::Library, name: Some(op), numbers }
    }

    #[inline]
    pub(crate) fn is_user_defined(self) -> bool {
        self.source != Source::Library
    }

    #[inline]
    pub(crate) fn without_stand_in(self) -> Self {
        if self.source == Source::WithStandIn { Self { source: Source::UserDefined, ..self } } else { self }
    }
}

impl Handle for MPI_Op {
    fn needs_freeing(self) -> bool {
        self != api::MPI_OP_NULL
    }

    unsafe fn free(mut self, _: &CallGuard) -> Result<(), api::Error> {
        // SAFETY: the caller gives up a live operation.
        unsafe { api::MPI_Op_free(&mut self) }
    }
}
