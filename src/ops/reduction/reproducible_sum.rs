//! A floating-point sum that does not depend on how its terms are shared out.

use crate::comm::Communicator;
use crate::data::{ExactSum, ReduceOp};
use crate::error::Result;

impl Communicator {
    /// The sum of all ranks' `terms`, [rounded once](ExactSum::value). It therefore has the same bits for any number of
    /// ranks, any way of sharing the terms out, and any library.
    ///
    /// Calls `MPI_Allreduce` on an [`ExactSum`], with a user-defined operation. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn reproducible_sum(&self, terms: &[f64]) -> Result<f64> {
        let mut own = ExactSum::default();
        own.add_all(terms);
        Ok(self.allreduce_scalar(own, ReduceOp::Sum)?.value())
    }
}
