//! The real schedule, with threads for ranks. `tests/collectives` and `tests/mpi/accelerated` run it under MPI.

mod counts;
mod model;
mod ordering;
mod threads;

use super::{Fold, Label};
use crate::base::copy::Byte;

const LABEL: Label = [1, 2, 3];

fn to_bytes(numbers: &[u8]) -> Vec<Byte> {
    numbers.iter().copied().map(Byte::new).collect()
}

/// Every byte that these tests use has been initialised.
fn to_numbers(bytes: &[Byte]) -> Vec<u8> {
    // SAFETY: as just said.
    bytes.iter().map(|byte| unsafe { byte.assume_init() }).collect()
}

/// It neither commutes nor associates, so only a fold from the left in rank order gives the right result.
fn mix(earlier: u8, later: u8) -> u8 {
    earlier.wrapping_mul(3).rotate_left(1) ^ later
}

fn mixing(element_size: usize) -> Fold<'static> {
    fn combine(earlier: &[Byte], later: &[Byte], result: &mut [Byte]) {
        let mixed = to_numbers(earlier).into_iter().zip(to_numbers(later)).map(|(a, b)| mix(a, b));
        result.copy_from_slice(&to_bytes(&Vec::from_iter(mixed)));
    }
    Fold { element_size, combine: &combine }
}
