//! `MPI_Barrier`.

use crate::comm::Communicator;
use crate::data::{Sealed, Span};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::request::Kind;

/// Completes on no rank before every rank has begun it. Collective.
///
/// The C call is `MPI_Barrier`, `MPI_Ibarrier` or `MPI_Barrier_init`, according to the [mode](crate::ops).
#[doc(alias("MPI_Ibarrier", "MPI_Barrier_init", "ibarrier", "barrier_init"))]
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Barrier;

impl Operation for Barrier {
    type Output = ();
    const NAME: &'static str = "barrier";
    const KIND: Kind = Kind::Barrier;

    #[inline(always)]
    fn describe(&mut self, _: &Communicator) -> Result<Description<'_>> {
        Description::new::<u8>(Self::KIND, None, Span::UNUSED, 0)
    }

    #[inline(always)]
    fn output(&mut self, _: Sealed) -> &mut () {
        Box::leak(Box::new(()))
    }
}

impl Communicator {
    /// Waits until every rank has called it. For the nonblocking and persistent modes, use [`Barrier`].
    ///
    /// Calls `MPI_Barrier`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Barrier")]
    #[track_caller]
    #[inline(always)]
    pub fn barrier(&self) -> Result<()> {
        self.run(Barrier)
    }
}
