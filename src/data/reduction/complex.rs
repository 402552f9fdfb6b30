//! Sums and products of complex numbers.

use num_complex::Complex;

use super::arrays::Scalars;
use super::predefined::ReduceOp;
use super::raw::{RawOp, Reduction};
use super::user;
use crate::base::element::{DatatypeTag, MpiDatatype};
use crate::data::datatype;
use crate::error::Result;
use crate::lifecycle::CallGuard;

macro_rules! complex {
    ($($float:ty),*) => {$(
        impl Scalars for Complex<$float> {
            type Scalar = Self;
        }

        impl Reduction<Complex<$float>> for ReduceOp {
            type Scalar = Complex<$float>;

            #[inline(always)]
            fn resolve(op: Self, guard: &CallGuard, operation: &'static str) -> Result<RawOp> {
                if !Reduction::<Complex<$float>>::suits(op) {
                    return Err(user::is_not_for::<Complex<$float>>(op, operation));
                }
                Ok(RawOp::of_the_library(op, datatype::of::<Complex<$float>>(guard)?))
            }

            fn resolve_for_combiner(op: Self, guard: &CallGuard, operation: &'static str) -> Result<RawOp> {
                if op == Self::Prod {
                    return user::built_in(guard, op, |a: &Complex<$float>, b: &mut Complex<$float>| *b = *a * *b);
                }
                Reduction::<Complex<$float>>::resolve(op, guard, operation)
            }

            fn describe(op: Self) -> String {
                format!("{op:?}")
            }

            fn identity(op: Self) -> Option<Complex<$float>> {
                Some(Complex::new(Reduction::<$float>::identity(op)?, 0.0))
            }

            /// A sum is that of the real and the imaginary parts, each by itself.
            #[inline(always)]
            fn predefined(op: Self) -> Option<(ReduceOp, DatatypeTag)> {
                if op == Self::Sum { Some((op, <$float>::TAG)) } else { None }
            }

            #[inline(always)]
            fn suits(op: Self) -> bool {
                matches!(op, Self::Sum | Self::Prod)
            }
        }
    )*};
}

complex!(f32, f64);
