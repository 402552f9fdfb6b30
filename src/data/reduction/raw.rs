//! What every kind of reduction comes down to.

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;

use super::predefined::ReduceOp;
use crate::api::{self, MPI_Datatype, MPI_Op};
use crate::base::element::DatatypeTag;
use crate::error::Result;
use crate::lifecycle::{CallGuard, Handle};

/// A way to combine values of type `T`.
///
/// A [`ReduceOp`] is one if `T` is a primitive number, a [`Located`](crate::Located) or an
/// [`ExactSum`](crate::ExactSum). A reference to a [`UserOp`](crate::UserOp) is one for any type. Other crates cannot
/// implement this trait.
pub trait Reduction<T: Pod>: Copy {
    /// The handles for MPI. It is an error if the reduction is not defined for `T`.
    #[doc(hidden)]
    fn resolve(op: Self, guard: &CallGuard, operation: &'static str) -> Result<RawOp>;

    /// What checked mode compares between the ranks.
    #[doc(hidden)]
    fn describe(op: Self) -> String;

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
