//! Reductions of arrays, element by element. MPI is given the arrays' elements, as one longer buffer.

use bytemuck::Pod;

use super::exact_sum::ExactSum;
use super::located::Located;
use super::predefined::ReduceOp;
use super::raw::{RawOp, Reduction};
use crate::base::element::{DatatypeTag, MpiDatatype};
use crate::error::Result;
use crate::lifecycle::CallGuard;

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

const fn scalars_in<T: Scalars>() -> usize {
    let count = size_of::<T>() / size_of::<T::Scalar>();
    assert!(count > 0, "MPI cannot move a zero-sized type");
    assert!(count <= i32::MAX as usize, "one element of a reduction has at most 2^31 - 1 numbers");
    count
}

impl<T: Scalars, const N: usize> Reduction<[T; N]> for ReduceOp
where
    Self: Reduction<T::Scalar>,
{
    type Scalar = T::Scalar;

    #[inline(always)]
    fn resolve(op: Self, guard: &CallGuard, operation: &'static str) -> Result<RawOp> {
        let raw = Reduction::<T::Scalar>::resolve(op, guard, operation)?;
        Ok(RawOp { per_element: const { scalars_in::<[T; N]>() }, ..raw })
    }

    fn resolve_for_combiner(op: Self, guard: &CallGuard, operation: &'static str) -> Result<RawOp> {
        Reduction::<T::Scalar>::resolve_for_combiner(op, guard, operation)
    }

    fn identity(op: Self) -> Option<[T; N]> {
        let mut all = [T::zeroed(); N];
        bytemuck::cast_slice_mut(&mut all).fill(Reduction::<T::Scalar>::identity(op)?);
        Some(all)
    }

    fn describe(op: Self) -> String {
        Reduction::<T::Scalar>::describe(op)
    }

    #[inline(always)]
    fn predefined(op: Self) -> Option<(ReduceOp, DatatypeTag)> {
        Reduction::<T::Scalar>::predefined(op)
    }

    #[inline(always)]
    fn suits(op: Self) -> bool {
        Reduction::<T::Scalar>::suits(op)
    }
}
