//! A number that stands in for NaN, where `Max` or `Min` of floats must be the library's own operation.
//!
//! Some libraries choose another algorithm for a user's operation, so ours would give wrong numbers beside a rank in C,
//! and no rank can know whether there is one. The library's operation loses NaNs, so each travels as the float next to
//! the last finite one. The last one and infinity win over it, since C must get those as they are. The library's
//! operation also leaves the sign of a zero to the order of the ranks, so every zero comes back as 0.

use super::arithmetic::vectorised;
use super::predefined::ReduceOp;
use super::raw::{RawOp, Reduction};
use crate::base::element::{DatatypeTag, MpiDatatype};
use crate::error::Result;

/// The stand-in for one operation on one type. Its methods take the bytes of whole, aligned floats of that type.
#[derive(Clone, Copy)]
pub(crate) struct StandIn {
    is_max: bool,
    is_double: bool,
}

/// Evaluates `$body` with `$floats` cast to the stand-in's type, which is `Float`, and with the stand-in as `$number`.
macro_rules! with_floats {
    ($stand_in:ident, $cast:ident($floats:ident), |$number:ident| $body:expr) => {
        if $stand_in.is_double {
            with_floats!(f64, $stand_in, $cast($floats), $number, $body)
        } else {
            with_floats!(f32, $stand_in, $cast($floats), $number, $body)
        }
    };
    ($float:ty, $stand_in:ident, $cast:ident($floats:ident), $number:ident, $body:expr) => {{
        type Float = $float;
        let $floats = bytemuck::$cast::<u8, Float>($floats);
        let $number = if $stand_in.is_max { Float::MAX.next_down() } else { Float::MIN.next_up() };
        vectorised(
            #[inline(always)]
            || $body,
        )
    }};
}

impl StandIn {
    /// For `Max` or `Min` of floats.
    pub(crate) fn of(op: RawOp) -> Self {
        Self { is_max: op.name == Some(ReduceOp::Max), is_double: op.numbers == Some(DatatypeTag::F64) }
    }

    /// The library's operation, in place of ours.
    pub(crate) fn operation(self, ours: RawOp) -> RawOp {
        let op = if self.is_max { ReduceOp::Max } else { ReduceOp::Min };
        RawOp::of_the_library(op, ours.datatype, ours.numbers)
    }

    /// Whether [`Self::put_in`] would change anything.
    pub(crate) fn changes(self, values: &[u8]) -> bool {
        // A search that never stops early is vectorised.
        with_floats!(self, cast_slice(values), |number| {
            values.iter().fold(false, |found, value| found | value.is_nan() | (*value == number))
        })
    }

    /// Prepares a rank's values. One that equals the stand-in is rounded to the last finite float.
    pub(crate) fn put_in(self, values: &mut [u8]) {
        with_floats!(self, cast_slice_mut(values), |number| {
            let last = Float::MAX.copysign(number);
            for value in values {
                let rounded = if *value == number { last } else { *value };
                *value = if rounded.is_nan() { number } else { rounded };
            }
        });
    }

    /// Finishes a result.
    pub(crate) fn take_out(self, result: &mut [u8]) {
        with_floats!(self, cast_slice_mut(result), |number| {
            for value in result {
                // Adding 0 turns -0 into 0, and changes nothing else.
                *value = if *value == number { Float::NAN } else { *value + 0.0 };
            }
        });
    }
}

/// A reduction in which no rank in C takes part, so that it needs no stand-in.
#[derive(Clone, Copy)]
pub(crate) struct WithoutC(pub(crate) ReduceOp);

impl<T: MpiDatatype> Reduction<T> for WithoutC {
    type Scalar = T;

    #[inline(always)]
    fn resolve(Self(op): Self, operation: &'static str) -> Result<RawOp> {
        Reduction::<T>::resolve(op, operation).map(RawOp::without_stand_in)
    }
}
