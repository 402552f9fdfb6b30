//! What every kind of reduction comes down to.

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;

use super::predefined::ReduceOp;
use super::stand_in::StandIn;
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
    fn resolve(op: Self, guard: &CallGuard, operation: &'static str) -> Result<RawOp>;

    /// [`Self::resolve`] for a reduction that this crate carries out itself, on scalars. Unless the reduction
    /// is [predefined](Self::predefined), the handles are those of a closure.
    #[doc(hidden)]
    #[inline(always)]
    fn resolve_for_combiner(op: Self, guard: &CallGuard, operation: &'static str) -> Result<RawOp> {
        Self::resolve(op, guard, operation)
    }

    /// What checked mode compares between the ranks.
    #[doc(hidden)]
    fn describe(op: Self) -> String;

    /// The value that changes no other when it is combined with it, if that is known.
    #[doc(hidden)]
    fn identity(_op: Self) -> Option<T> {
        None
    }

    /// What must be kept for as long as MPI may use the handles.
    #[doc(hidden)]
    #[inline(always)]
    fn owner(_op: Self) -> Option<Arc<dyn Any>> {
        None
    }

    /// The operation and the element type, unless the reduction is by a closure.
    #[doc(hidden)]
    #[inline(always)]
    fn predefined(_op: Self) -> Option<(ReduceOp, DatatypeTag)> {
        None
    }

    /// A quick test for the fast path. If it is false, [`Self::resolve`] fails.
    #[doc(hidden)]
    #[inline(always)]
    fn suits(_op: Self) -> bool {
        true
    }
}

/// A reduction as MPI takes it.
#[derive(Clone, Copy)]
pub struct RawOp {
    pub(crate) op: MPI_Op,
    pub(crate) datatype: MPI_Datatype,
    /// If so it takes no large counts: MPICH narrows the length that it passes to the function.
    pub(crate) is_user_defined: bool,
    /// How many of `datatype` make one of the user's elements. It is 1 unless those are arrays.
    pub(crate) per_element: usize,
    /// For `Max` and `Min` of floats, what takes the place of `op` where ranks in C would not match that.
    pub(crate) stand_in: Option<StandIn>,
}

impl RawOp {
    #[inline(always)]
    pub(super) fn of_the_library(op: ReduceOp, datatype: MPI_Datatype) -> Self {
        Self { op: *op.handle(), datatype, is_user_defined: false, per_element: 1, stand_in: None }
    }

    #[inline(always)]
    pub(super) fn user_defined(op: MPI_Op, datatype: MPI_Datatype) -> Self {
        Self { op, datatype, is_user_defined: true, per_element: 1, stand_in: None }
    }

    #[inline(always)]
    pub(crate) fn without_stand_in(self) -> Self {
        Self { stand_in: None, ..self }
    }

    /// The count that MPI takes for that many of the user's elements.
    #[inline(always)]
    pub(crate) fn count(self, len: usize) -> usize {
        len * self.per_element
    }

    /// The most elements in a call whose count must not pass `int_limit`.
    pub(crate) fn most_elements(self, int_limit: usize) -> usize {
        (int_limit / self.per_element).max(1)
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
