//! Reduction operations.

mod arithmetic;
mod arrays;
mod combiner;
#[cfg(feature = "num-complex")]
mod complex;
mod disguises;
mod exact_sum;
mod extremes;
mod flags;
mod located;
mod predefined;
mod raw;
mod stand_in;
mod substitutes;
mod user;

pub(crate) use arithmetic::Operands;
pub(crate) use combiner::Combiner;
pub use exact_sum::ExactSum;
pub(crate) use flags::Results;
pub use located::Located;
pub use predefined::ReduceOp;
pub(crate) use raw::{RawOp, Source};
pub use raw::{Reducible, Reduction};
pub(crate) use stand_in::{StandIn, WithoutC};
pub(crate) use substitutes::create_substitutes;
pub use user::UserOp;

use crate::lifecycle::CallGuard;

/// Frees every `MPI_Op` that is left.
///
/// # Safety
/// MPI ends next.
pub(crate) unsafe fn free_operations(guard: &CallGuard) {
    // SAFETY: no reduction follows.
    unsafe {
        user::free_all(guard);
        substitutes::free_all(guard);
    }
}
