//! The minimum and the maximum, with where they were found.

use std::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

use super::{ReduceOp, Reducer, Reduction, user};
use crate::ops::form::Form;
use crate::{MpiDatatype, Result};

/// A number, and where it was found: a rank, or an index of your own. [`ReduceOp::Min`] and [`ReduceOp::Max`] take it.
///
/// NaN wins over every number. Of equal values, the one with the lowest location wins.
///
/// ```
/// use cobre_mpi::{Located, ReduceOp};
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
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
// SAFETY: as above.
unsafe impl<T: MpiDatatype> Pod for Located<T> {}

impl<T: MpiDatatype> Located<T> {
    /// Pairs the two.
    pub fn new(value: T, location: usize) -> Self {
        Self { value, location }
    }

    /// The number.
    pub fn value(self) -> T {
        self.value
    }

    /// Where it was found.
    pub fn location(self) -> usize {
        self.location
    }
}

impl<T: MpiDatatype + PartialOrd> Reduction<Located<T>> for ReduceOp {
    fn resolve(self, operation: &'static str, form: &mut impl Form) -> Result<Reducer> {
        let combine = move |a: &Located<T>, b: &mut Located<T>| {
            let is_number = |value: T| value.partial_cmp(&value).is_some();
            let by_value =
                a.value().partial_cmp(&b.value()).map(|order| if self == Self::Max { order.reverse() } else { order });
            let order = by_value.unwrap_or_else(|| is_number(a.value).cmp(&is_number(b.value)));
            if order.then(a.location().cmp(&b.location())) == Ordering::Less {
                *b = *a;
            }
        };
        user::built_in((self, operation), form, matches!(self, Self::Min | Self::Max).then_some(combine))
    }
}
