//! Reductions of arrays, element by element. MPI is given the arrays' elements, as one longer buffer.

use super::predefined::ReduceOp;
use super::raw::{RawOp, Reducible};
use crate::error::Result;

impl<T: Reducible, const N: usize> Reducible for [T; N] {
    type Scalar = T::Scalar;

    #[inline(always)]
    fn resolve(op: ReduceOp, operation: &'static str) -> Result<RawOp> {
        const { assert!(size_of::<[T; N]>() > 0, "MPI cannot move a zero-sized type") };
        T::resolve(op, operation)
    }

    fn identity(op: ReduceOp) -> Option<Self> {
        Some([T::identity(op)?; N])
    }
}
