//! Persistent operations.

use super::outcome::Outcome;
use super::pending::Pending;
use super::status::Status;
#[cfg(doc)]
use crate::comm::Communicator;
use crate::data::{BufferMut, Sealed};
use crate::diagnostics::Call;
use crate::error::{Error, MpiErrorClass, Result};

/// A persistent request: an operation that is checked once, and then carried out in many rounds.
///
/// [`Communicator::persistent`] makes one. It works on every library, also where MPI has no persistent collectives. A
/// plan owns its buffers, and lends them between rounds. Ranks may start their plans in different orders.
///
/// Dropping a plan calls `MPI_Request_free`. That never waits: a round that is under way is treated as
/// [`Owned`](super::Owned) describes.
///
/// ```
/// # use cobre_mpi::{ReduceOp, ops::Allreduce};
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// let mut plan = world.persistent(Allreduce::new(vec![0], vec![0], ReduceOp::Max))?;
/// for round in 0..3 {
///     // Between rounds the buffers are ours to write.
///     let (send, _recv) = plan.buffers()?;
///     send[0] = round;
///     plan.start()?;
///     // Do other work here.
///     let (_send, greatest) = plan.wait()?;
///     assert_eq!(greatest[0], round);
/// }
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[doc(alias = "MPI_Request_free")]
#[derive(Debug)]
#[must_use]
pub struct Plan<T>(pub(crate) Pending<T>);

impl<T: Outcome> Plan<T> {
    /// Starts a round.
    ///
    /// Calls `MPI_Start`. For `MPI_Startall`, call this on each plan. Collective if the operation is.
    ///
    /// # Errors
    /// Class `Request` if a round is under way, or if the library has freed a collective's request after an earlier
    /// round failed. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias("MPI_Start", "MPI_Startall"))]
    #[track_caller]
    pub fn start(&mut self) -> Result<()> {
        let guard = Call::to_begin("start")?;
        self.buffers()?;
        let request = self.0.request_mut();
        if guard.is_recorded() {
            guard.is_about(request.label.name);
        }
        // SAFETY: no round is under way, and the plan lends no buffer until this one is complete.
        unsafe { request.start_round(&guard) }
    }

    /// Waits for the round to end, if one is under way, and lends the buffers.
    ///
    /// Calls `MPI_Wait`. Not collective.
    ///
    /// # Errors
    /// The error with which the last round failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Wait")]
    #[track_caller]
    pub fn wait(&mut self) -> Result<T::Slices<'_>> {
        self.0.wait_in_place()?;
        self.buffers()
    }

    /// Starts a round, waits for it, and lends the buffers.
    ///
    /// Calls `MPI_Start` and `MPI_Wait`. Collective if the operation is.
    ///
    /// # Errors
    /// Those of [`Plan::start`] and [`Plan::wait`].
    #[track_caller]
    pub fn run(&mut self) -> Result<T::Slices<'_>> {
        self.start()?;
        self.wait()
    }

    /// Whether the round has ended. Calling this now and then helps a long transfer along.
    ///
    /// Calls `MPI_Test`. Not collective.
    ///
    /// # Errors
    /// Those of [`Plan::wait`].
    #[doc(alias = "MPI_Test")]
    #[track_caller]
    pub fn test(&mut self) -> Result<bool> {
        self.0.test()
    }

    /// Whether a round has been started, and not yet been found to have ended. It makes no MPI call.
    pub fn is_active(&self) -> bool {
        !self.0.request().is_complete()
    }

    /// Lends the buffers as slices, to fill before a round or to read after it. It makes no MPI call.
    ///
    /// # Errors
    /// Class `Request` if a round is under way.
    pub fn buffers(&mut self) -> Result<T::Slices<'_>> {
        let name = self.0.request().label.name;
        match self.0.idle_output() {
            Some(output) => Ok(output.slices(Sealed)),
            None => {
                Err(Error::invalid(MpiErrorClass::Request, name, "the plan's round is under way; wait for it first"))
            }
        }
    }

    /// Waits for the round to end, if one is under way, ends the plan, and gives back its buffers.
    ///
    /// Calls `MPI_Wait` and `MPI_Request_free`. Not collective.
    ///
    /// # Errors
    /// Those of [`Plan::wait`]. The buffers are then dropped.
    #[track_caller]
    pub fn into_buffers(self) -> Result<T> {
        self.0.wait()
    }

    #[cfg(feature = "ferrompi-requests")]
    pub(crate) fn end_while_unwinding(&mut self) {
        self.0.end_while_unwinding();
    }

    #[cfg(feature = "ferrompi-requests")]
    pub(crate) fn without_output(self) -> Plan<()> {
        Plan(self.0.without_output())
    }
}

impl<B: BufferMut> Plan<(B, Status)> {
    /// Ends a receive's round early. If a message had already been matched, that message is received as usual, and this
    /// gives its status.
    ///
    /// Calls `MPI_Cancel`, `MPI_Wait` and `MPI_Test_cancelled`. Not collective.
    ///
    /// # Errors
    /// Those of [`Plan::wait`].
    #[doc(alias = "MPI_Cancel")]
    #[track_caller]
    pub fn cancel(&mut self) -> Result<Option<Status>> {
        if self.is_active() { self.0.cancel_in_place() } else { Ok(None) }
    }
}
