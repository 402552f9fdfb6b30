//! A reduction that this crate carries out itself, as the accelerated collectives do.

use bytemuck::Pod;

use super::arithmetic::{self, Operands};
use super::predefined::ReduceOp;
use super::raw::{RawOp, Reduction};
use super::user::Closure;
use crate::base::element::DatatypeTag;
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// A [`Reduction`] that has been checked for its element type. It combines that type's [scalars](Reduction::Scalar).
pub(crate) struct Combiner {
    raw: RawOp,
    method: Method,
}

enum Method {
    Predefined(ReduceOp, DatatypeTag),
    Closure(Closure),
}

impl Combiner {
    pub(crate) fn new<T: Pod, O: Reduction<T>>(op: O, guard: &CallGuard, operation: &'static str) -> Result<Self> {
        let raw = O::resolve_for_combiner(op, guard, operation)?;
        let method = match O::predefined(op) {
            Some((op, tag)) => Method::Predefined(op, tag),
            None => Method::Closure(Closure::of(raw.datatype)),
        };
        Ok(Self { raw, method })
    }

    /// The operation and the element type, unless the reduction is by a closure.
    pub(crate) fn as_predefined(&self) -> Option<(ReduceOp, DatatypeTag)> {
        match self.method {
            Method::Predefined(op, tag) => Some((op, tag)),
            Method::Closure(_) => None,
        }
    }

    pub(crate) fn commutes(&self) -> bool {
        match &self.method {
            Method::Predefined(..) => true,
            Method::Closure(closure) => closure.commutes,
        }
    }

    /// # Safety
    /// The operands are whole, aligned scalars of the type that this was made for, and the inputs are initialised.
    pub(crate) unsafe fn combine(&self, operands: Operands<'_>, element_size: usize) {
        match &self.method {
            // SAFETY: the caller vouches for the operands.
            Method::Predefined(op, tag) => unsafe { arithmetic::combine(*op, *tag, operands) },
            Method::Closure(closure) => {
                let Operands { earlier, later, result } = operands;
                result.copy_from_slice(later);
                let count = later.len() / element_size;
                // SAFETY: both hold that many initialised values of the closure's type.
                unsafe { closure.apply(earlier.as_ptr().cast(), result.as_mut_ptr().cast(), count) }
            }
        }
    }
}

/// For the step between nodes, which MPI makes. It must be given the combiner's scalars.
impl<T: Pod> Reduction<T> for &Combiner {
    type Scalar = T;

    /// No rank in C takes part.
    fn resolve(combiner: Self, _: &CallGuard, _: &'static str) -> Result<RawOp> {
        Ok(combiner.raw.without_stand_in())
    }

    /// The ranks' own calls have already been compared.
    fn describe(_: Self) -> String {
        "the step between nodes".into()
    }
}
