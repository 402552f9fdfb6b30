//! The maximum and the minimum of floats. Every reduction that this crate carries out, or has MPI call, uses these.

use bytemuck::cast;

use super::predefined::ReduceOp;
use crate::base::element::{DatatypeTag, MpiDatatype};

/// IEEE 754's `maximum` and `minimum`, whose bits do not depend on the order of the two numbers. NaN wins over every
/// number, and -0 is less than 0.
pub(super) trait Extremes {
    fn greater(self, other: Self) -> Self;
    fn lesser(self, other: Self) -> Self;
}

macro_rules! extremes {
    ($($float:ty),*) => {$(
        impl Extremes for $float {
            /// The two choices differ only for zeros of both signs, and in the sign bit.
            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                let one = if self > other { self } else { other };
                let another = if other > self { other } else { self };
                let number = Self::from_bits(one.to_bits() & another.to_bits());
                if self.is_nan() | other.is_nan() { Self::NAN } else { number }
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                let one = if self < other { self } else { other };
                let another = if other < self { other } else { self };
                let number = Self::from_bits(one.to_bits() | another.to_bits());
                if self.is_nan() | other.is_nan() { Self::NAN } else { number }
            }
        }
    )*};
}

extremes!(f32, f64);

/// The extreme of two numbers of any type. `op` is `Max` or `Min`.
pub(super) fn extreme<T: MpiDatatype + PartialOrd>(op: ReduceOp, a: T, b: T) -> T {
    match (op, T::TAG) {
        (ReduceOp::Max, DatatypeTag::F32) => cast(f32::greater(cast(a), cast(b))),
        (ReduceOp::Max, DatatypeTag::F64) => cast(f64::greater(cast(a), cast(b))),
        (_, DatatypeTag::F32) => cast(f32::lesser(cast(a), cast(b))),
        (_, DatatypeTag::F64) => cast(f64::lesser(cast(a), cast(b))),
        (ReduceOp::Max, _) if a > b => a,
        (ReduceOp::Min, _) if a < b => a,
        _ => b,
    }
}
