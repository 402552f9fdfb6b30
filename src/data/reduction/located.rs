//! The minimum and the maximum, with where they were found.

use bytemuck::{Pod, Zeroable};

use super::extremes::extreme;
use super::predefined::ReduceOp;
use super::raw::{RawOp, Reducible};
use super::user;
use crate::base::element::MpiDatatype;
use crate::error::Result;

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

impl<T: MpiDatatype + PartialOrd> Reducible for Located<T> {
    type Scalar = Located<T>;

    fn resolve(op: ReduceOp, operation: &'static str) -> Result<RawOp> {
        if !matches!(op, ReduceOp::Min | ReduceOp::Max) {
            return Err(user::is_not_for::<Located<T>>(op, operation));
        }
        user::built_in(op, move |a: &Located<T>, b: &mut Located<T>| *b = winner(op, *a, *b))
    }

    fn identity(op: ReduceOp) -> Option<Located<T>> {
        Some(Located::new(<T as Reducible>::identity(op)?, usize::MAX))
    }
}

fn winner<T: MpiDatatype + PartialOrd>(op: ReduceOp, a: Located<T>, b: Located<T>) -> Located<T> {
    let value = extreme(op, a.value(), b.value());
    let is_nan = |own: T| own.partial_cmp(&own).is_none();
    let has_it = |each: Located<T>| each.value() == value || is_nan(each.value());
    match (has_it(a), has_it(b)) {
        (true, true) if a.location() == b.location() => Located::new(value, a.location()),
        (true, true) if a.location() < b.location() => a,
        (true, false) => a,
        _ => b,
    }
}
