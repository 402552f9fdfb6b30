//! A reduction that this crate carries out itself, as the accelerated collectives do.

use super::arithmetic::{self, Operands};
use super::predefined::ReduceOp;
use super::raw::RawOp;
use super::user::Closure;
use crate::base::element::DatatypeTag;
use crate::error::Result;

/// It combines the [scalars](super::Reduction::Scalar) of a reduction.
pub(crate) struct Combiner(Method);

enum Method {
    Predefined(ReduceOp, DatatypeTag),
    Closure(Closure),
}

impl Combiner {
    #[inline]
    pub(crate) fn new(raw: RawOp) -> Result<Self> {
        Ok(Self(match (raw.name, raw.numbers) {
            (Some(op), Some(tag)) => Method::Predefined(op, tag),
            #[cfg(feature = "num-complex")]
            _ if !raw.is_user_defined() => {
                Method::Closure(Closure::of(super::complex::product(raw.datatype)?.datatype))
            }
            _ => Method::Closure(Closure::of(raw.datatype)),
        }))
    }

    /// # Safety
    /// The operands are whole, aligned scalars of the type that this was made for, and the inputs are initialised.
    pub(crate) unsafe fn combine(&self, operands: Operands<'_>, element_size: usize) {
        match &self.0 {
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
