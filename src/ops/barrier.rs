use super::form::post;
use super::{Form, Operation, Sealed};
use crate::{Communicator, Result};

/// Completes on no rank before every rank has begun it. Collective.
#[doc(alias("MPI_Ibarrier", "MPI_Barrier_init", "ibarrier", "barrier_init"))]
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Barrier;

impl Operation for Barrier {
    type Output = ();
    const NAME: &'static str = "barrier";

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        post!(form, comm, (), [MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init])
    }

    #[inline(always)]
    fn output(&mut self, _: Sealed) -> &mut () {
        Box::leak(Box::new(()))
    }
}

impl Communicator {
    /// Runs a [`Barrier`].
    #[doc(alias = "MPI_Barrier")]
    #[inline(always)]
    pub fn barrier(&self) -> Result<()> {
        self.run(Barrier)
    }
}
