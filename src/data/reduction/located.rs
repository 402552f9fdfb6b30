//! The minimum and the maximum, with where they were found.

use std::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

use super::predefined::ReduceOp;
use super::raw::{RawOp, Reduction};
use super::user;
use crate::base::element::MpiDatatype;
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// A number, and where it was found: a rank, or an index of your own. [`ReduceOp::Min`] and [`ReduceOp::Max`] reduce
/// it, as `MPI_MINLOC` and `MPI_MAXLOC` do in C.
///
/// NaN wins over every number. Of equal values, the one with the lowest location wins. Its methods make no MPI call.
///
/// ```
/// use cobre_mpi::{Located, ReduceOp};
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// // The largest residual, and the rank that has it.
/// let worst = world.allreduce_scalar(Located::new(0.5, world.rank() as usize), ReduceOp::Max)?;
/// assert_eq!((worst.value(), worst.location()), (0.5, 0));
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[doc(alias("MPI_MINLOC", "MPI_MAXLOC"))]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, packed)]
pub struct Located<T: MpiDatatype> {
    value: T,
    location: usize,
}

// SAFETY: two numbers, packed.
unsafe impl<T: MpiDatatype> Zeroable for Located<T> {}
// SAFETY: two numbers, packed.
unsafe impl<T: MpiDatatype> Pod for Located<T> {}

impl<T: MpiDatatype> Located<T> {
    /// Pairs a number with its location.
    pub fn new(value: T, location: usize) -> Self {
        Self { value, location }
    }

    /// The number.
    pub fn value(self) -> T {
        self.value
    }

    /// Where the number was found.
    pub fn location(self) -> usize {
        self.location
    }
}

impl<T: MpiDatatype + PartialOrd> Reduction<Located<T>> for ReduceOp {
    fn resolve(op: Self, guard: &CallGuard, operation: &'static str) -> Result<RawOp> {
        if !matches!(op, Self::Min | Self::Max) {
            return Err(user::is_not_for::<Located<T>>(op, operation));
        }
        user::built_in(guard, op, move |a: &Located<T>, b: &mut Located<T>| {
            if wins(op, *a, *b) {
                *b = *a;
            }
        })
    }

    fn describe(op: Self) -> String {
        format!("{op:?}")
    }
}

/// Whether `a` wins over `b`.
fn wins<T: MpiDatatype + PartialOrd>(op: ReduceOp, a: Located<T>, b: Located<T>) -> bool {
    let is_number = |value: T| value.partial_cmp(&value).is_some();
    let by_value = match a.value().partial_cmp(&b.value()) {
        Some(order) if op == ReduceOp::Max => order.reverse(),
        Some(order) => order,
        None => is_number(a.value()).cmp(&is_number(b.value())),
    };
    by_value.then(a.location().cmp(&b.location())) == Ordering::Less
}
