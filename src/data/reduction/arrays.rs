//! Reductions of arrays, element by element. MPI is given the arrays' elements, as one longer buffer.

use bytemuck::Pod;

use super::exact_sum::ExactSum;
use super::located::Located;
use super::predefined::ReduceOp;
use super::raw::{RawOp, Reduction};
use crate::base::element::MpiDatatype;
use crate::error::Result;

/// A type that [`ReduceOp`] combines, or arrays of one, nested to any depth.
pub trait Scalars: Pod {
    /// The type of the innermost elements.
    type Scalar: Pod;
}

impl<T: MpiDatatype> Scalars for T {
    type Scalar = Self;
}

impl<T: MpiDatatype> Scalars for Located<T> {
    type Scalar = Self;
}

impl Scalars for ExactSum {
    type Scalar = Self;
}

impl<T: Scalars, const N: usize> Scalars for [T; N] {
    type Scalar = T::Scalar;
}

impl<T: Scalars, const N: usize> Reduction<[T; N]> for ReduceOp
where
    Self: Reduction<T::Scalar>,
{
    type Scalar = T::Scalar;

    #[inline(always)]
    fn resolve(op: Self, operation: &'static str) -> Result<RawOp> {
        const { assert!(size_of::<[T; N]>() > 0, "MPI cannot move a zero-sized type") };
        Reduction::<T::Scalar>::resolve(op, operation)
    }

    fn identity(op: Self) -> Option<[T; N]> {
        let mut all = [T::zeroed(); N];
        bytemuck::cast_slice_mut(&mut all).fill(<Self as Reduction<T::Scalar>>::identity(op)?);
        Some(all)
    }
}
