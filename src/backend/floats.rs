//! What it takes for a floating-point reduction to give every rank the same bits.
//!
//! Ranks combine the same values in different orders. That changes which NaN a sum keeps.

use bytemuck::cast_slice_mut;

use super::communicator::CommData;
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
