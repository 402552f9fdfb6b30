//! What it takes for a floating-point reduction to give every rank the same bits.
//!
//! Ranks combine the same values in different orders. That changes which NaN a sum keeps, and with MPI's
//! comparisons, which zero an extreme keeps and whether it notices a NaN at all.

use bytemuck::cast_slice_mut;

use super::communicator::CommData;
#[cfg(feature = "_api")]
use super::communicator::ReduceOp;
use crate::base::element::DatatypeTag;

/// Gives every NaN the same bits.
#[inline]
pub(super) fn canonicalize_nans<T: CommData>(values: &mut [T]) {
    macro_rules! canonicalize {
        ($float:ty) => {{
            let floats = cast_slice_mut::<T, $float>(values);
            // A search that never stops early is vectorised.
            if floats.iter().fold(false, |found, x| found | x.is_nan()) {
                for x in floats {
                    if x.is_nan() {
                        *x = <$float>::NAN;
                    }
                }
            }
        }};
    }
    match T::TAG {
        DatatypeTag::F32 => canonicalize!(f32),
        DatatypeTag::F64 => canonicalize!(f64),
        _ => {}
    }
}

/// The signed integer that is as wide as a float, used as a key with the float's order.
#[cfg(feature = "_api")]
pub(super) trait Key: CommData {
    /// Turns a float's bits into its key for `op`, which is `Min` or `Max`. A NaN gets the key that `op` prefers to all
    /// others.
    fn encode(self, op: ReduceOp) -> Self;

    /// Turns a key back into a float's bits.
    fn decode(self) -> Self;
}

macro_rules! keys {
    ($($float:ty => $key:ty),*) => {$(
        #[cfg(feature = "_api")]
        impl Key for $key {
            #[inline]
            fn encode(self, op: ReduceOp) -> Self {
                let nan_key = if op == ReduceOp::Max { Self::MAX } else { Self::MIN };
                if bytemuck::cast::<_, $float>(self).is_nan() { nan_key } else { self.decode() }
            }

            /// Reverses the order of the negative numbers. Doing so twice changes nothing, so `encode` uses it too.
            #[inline]
            fn decode(self) -> Self {
                if self < 0 { self ^ Self::MAX } else { self }
            }
        }
    )*};
}

keys!(f32 => i32, f64 => i64);
