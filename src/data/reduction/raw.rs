//! What every kind of reduction comes down to.

use std::mem;

use bytemuck::Pod;

use super::predefined::ReduceOp;
use crate::api::{self, MPI_Datatype, MPI_Op};
use crate::base::copy::Byte;
use crate::base::element::DatatypeTag;
use crate::base::plain::Plain;
use crate::data::Sealed;
use crate::error::Result;
use crate::lifecycle::{CallGuard, Handle};

/// A way to combine values of type `T`.
///
/// A [`ReduceOp`] is one if `T` is [`Reducible`]. In a blocking reduce or allreduce it is one for `bool` too. A reference to
/// a [`UserOp`](crate::UserOp) is one for any [`Plain`] type. Other crates cannot implement this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine values of type `{T}`",
    note = "a `ReduceOp` combines numbers and arrays of them. For a struct, pass a reference to a `UserOp`",
    note = "for a type parameter, add the bound `cobre_mpi::Reducible`"
)]
pub trait Reduction<T: Copy>: Copy {
    /// What MPI is given: the innermost elements if `T` is an array that is combined element by element, and else `T`.
    #[doc(hidden)]
    type Scalar: Plain;

    /// The handles for MPI. It is an error if the reduction is not defined for `T`.
    #[doc(hidden)]
    fn resolve(op: Self, operation: &'static str) -> Result<RawOp>;

    /// The value that changes no other when it is combined with it, if that is known.
    #[doc(hidden)]
    fn identity(_op: ReduceOp) -> Option<T> {
        None
    }

    /// Makes valid values of whatever a call has left in a buffer. A [`Plain`] type has no others.
    #[doc(hidden)]
    #[inline(always)]
    fn make_valid(_bytes: &mut [Byte], _: Sealed) {}
}

/// An element type that a [`ReduceOp`] combines. It is the one bound that generic code needs, for every call.
///
/// These are the primitive numbers, [`Located`](crate::Located), [`ExactSum`](crate::ExactSum), and with the
/// `num-complex` feature the complex numbers. Arrays of them, such as `[f64; 3]`, are combined element by element. Other
/// crates cannot implement this trait.
///
/// ```
/// use cobre_mpi::{Communicator, ReduceOp, Reducible, Result};
///
/// fn total<T: Reducible>(comm: &Communicator, own: T) -> Result<T> {
///     comm.allreduce_scalar(own, ReduceOp::Sum)
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "a `ReduceOp` cannot combine values of type `{Self}`",
    note = "it combines numbers and arrays of them. For a struct, pass a reference to a `UserOp`"
)]
pub trait Reducible: Pod + Send + Sync {
    /// See [`Reduction::Scalar`].
    #[doc(hidden)]
    type Scalar: Reducible;

    #[doc(hidden)]
    fn resolve(op: ReduceOp, operation: &'static str) -> Result<RawOp>;

    #[doc(hidden)]
    fn identity(op: ReduceOp) -> Option<Self>;
}

impl<T: Reducible> Reduction<T> for ReduceOp {
    type Scalar = T::Scalar;

    #[inline(always)]
    fn resolve(op: Self, operation: &'static str) -> Result<RawOp> {
        T::resolve(op, operation)
    }

    fn identity(op: Self) -> Option<T> {
        T::identity(op)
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
    /// For a call that is no reduction.
    #[inline(always)]
    pub(crate) fn unused() -> Self {
        // SAFETY: a handle is a number or a pointer.
        let (op, datatype) = unsafe { mem::zeroed() };
        Self { op, datatype, source: Source::Library, name: Some(ReduceOp::Sum), numbers: None }
    }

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
