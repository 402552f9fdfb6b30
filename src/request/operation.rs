//! The one description of an operation, which every [mode](super::mode) runs.

use super::mode::{Mode, Posted};
use super::outcome::Outcome;
use crate::comm::inbox::Destination;
use crate::comm::{Communicator, Target};
use crate::data::Sealed;
use crate::diagnostics::{Contents, Envelope};
use crate::lifecycle::CallGuard;

/// One of the operations in [`ops`](crate::ops). Other crates cannot implement this trait.
pub trait Operation {
    /// What the operation gives back when it is complete: its buffers, and for a receive the [`Status`](crate::Status).
    type Output: Outcome;

    /// Its name in error messages.
    #[doc(hidden)]
    const NAME: &'static str;

    #[doc(hidden)]
    const KIND: Kind = Kind::Collective;

    /// Whether its blocking call goes through shared memory on an accelerated communicator.
    #[doc(hidden)]
    const IS_ACCELERABLE: bool = false;

    /// Checks the arguments, and hands the MPI calls to `mode`. It drops and replaces no part of the operation.
    ///
    /// # Safety
    /// The caller leaves the buffers alone until the calls are complete.
    #[doc(hidden)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M>;

    /// A send or a receive has one.
    #[doc(hidden)]
    #[inline(always)]
    fn envelope(&self) -> Option<Envelope> {
        None
    }

    /// Where a receive puts its message. It is asked once the arguments have passed their checks.
    #[doc(hidden)]
    #[inline(always)]
    fn destination(&mut self) -> Destination {
        Destination::Nowhere
    }

    /// The number of elements, if the operation leaves the fast path unless that is ordinary. Giving it only saves
    /// time.
    #[doc(hidden)]
    #[inline(always)]
    fn count(&mut self) -> Option<usize> {
        None
    }

    /// What it moves, for diagnostics.
    #[doc(hidden)]
    fn contents(&mut self) -> Contents {
        self.output(Sealed).contents(Sealed)
    }

    /// What the operation's request keeps alive.
    #[doc(hidden)]
    #[inline(always)]
    fn target(&self, comm: &Communicator) -> Target {
        comm.target()
    }

    /// Nothing else in a posted operation needs dropping, so this can be moved out of it.
    #[doc(hidden)]
    fn output(&mut self, _: Sealed) -> &mut Self::Output;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Collective,
    Send,
    Receive,
    /// A receive of unknown length, which always waits in the [inbox](crate::comm::inbox).
    ReceiveVec,
    /// The receive of a message that a probe has matched.
    Matched,
}

/// `None` if the operation must take the slow path.
#[inline(always)]
pub(super) fn fast_path_for<O: Operation>(comm: &Communicator) -> Option<&'static CallGuard> {
    let is_ordinary = comm.acceleration.is_none() && crate::library::int_limit() == i32::MAX as usize;
    CallGuard::at_once(O::KIND == Kind::Collective).filter(|_| is_ordinary)
}
