//! `MPI_Barrier`.

use crate::comm::Communicator;
use crate::comm::acceleration::Collective;
use crate::data::Sealed;
use crate::error::Result;
use crate::ops::accelerated::Accelerated;
use crate::ops::support::macros::post;
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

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
    const IS_ACCELERABLE: bool = true;

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        if let Some(accelerated) = Accelerated::find::<M>(comm, Collective::Barrier)? {
            return Ok(accelerated.barrier()?);
        }
        post!(mode, comm, (), [MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init])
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
