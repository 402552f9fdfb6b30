//! Agreeing to stop before the batch system ends the job.

use crate::base::stop;
use crate::comm::Communicator;
use crate::data::ReduceOp;
use crate::diagnostics::as_one_call;
use crate::error::{Error, Result};

impl Communicator {
    /// Whether the job should save its work and end now. All ranks get the same answer in the same call.
    ///
    /// It is true once any rank has had SIGTERM, SIGUSR1 or SIGINT, or once the deadline is near. The deadline is the
    /// end of the Slurm job, or `COBRE_MPI_TIME_LIMIT` after MPI was initialised, such as `90m` or `1:30:00`. It is near
    /// when the time left is less than the longest gap between two calls so far, plus a margin for the checkpoint. The
    /// margin is `COBRE_MPI_STOP_MARGIN`, or else a twentieth of the job's time and at most five minutes.
    ///
    /// From the first call on, those signals no longer end the process, but a second SIGINT does. Handlers that the
    /// program has installed before that call still run, and so do later ones that go through the signal-hook crate.
    ///
    /// Calls `MPI_Allreduce` with one byte. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let mut step = 0;
    /// while step < 100 && !world.should_stop()? {
    ///     step += 1;
    /// }
    /// // Save the state and `step` here.
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn should_stop(&self) -> Result<bool> {
        let is_first_rank = self.rank() == 0;
        let own = stop::own_cause(is_first_rank, &|now| self.tally.gaps.longest_until(now));
        let own = own.map_err(|problem| Error::Internal(problem.into()))?;
        let greatest = as_one_call("should_stop", || self.allreduce_scalar(own, ReduceOp::Max))?;
        Ok(stop::conclude(greatest, is_first_rank))
    }
}
