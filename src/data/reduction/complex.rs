//! Sums and products of complex numbers.

use num_complex::Complex;

use super::predefined::ReduceOp;
use super::raw::{RawOp, Reducible};
use super::user;
use crate::api::{self, MPI_Datatype};
use crate::base::element::MpiDatatype;
use crate::data::datatype;
use crate::error::Result;

macro_rules! complex {
    ($($float:ty),*) => {$(
        impl Reducible for Complex<$float> {
            type Scalar = Complex<$float>;

            #[inline]
            fn resolve(op: ReduceOp, operation: &'static str) -> Result<RawOp> {
                let numbers = match op {
                    // A sum is that of the real and the imaginary parts, each by itself.
                    ReduceOp::Sum => Some(<$float>::TAG),
                    ReduceOp::Prod => None,
                    _ => return Err(user::is_not_for::<Complex<$float>>(op, operation)),
                };
                Ok(RawOp::of_the_library(op, datatype::of::<Complex<$float>>()?, numbers))
            }

            fn identity(op: ReduceOp) -> Option<Complex<$float>> {
                Some(Complex::new(<$float as Reducible>::identity(op)?, 0.0))
            }
        }
    )*};
}

complex!(f32, f64);

/// The product of the complex numbers with this datatype, as a closure of ours.
pub(super) fn product(datatype: MPI_Datatype) -> Result<RawOp> {
    if datatype == api::MPI_C_FLOAT_COMPLEX {
        user::built_in(ReduceOp::Prod, |a: &Complex<f32>, b: &mut Complex<f32>| *b = *a * *b)
    } else {
        user::built_in(ReduceOp::Prod, |a: &Complex<f64>, b: &mut Complex<f64>| *b = *a * *b)
    }
}
