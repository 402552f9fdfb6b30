//! Letting MPI make progress in calls that a program may repeat until another rank has done something.
//!
//! In shared memory neither this crate nor some libraries need MPI's progress to reach a window. But the other rank may
//! first have to finish a send, which does need this rank's.

use crate::api::{self, MPI_ANY_SOURCE, MPI_STATUS_IGNORE};
use crate::base::pace::Pace;
use crate::comm::Communicator;
use crate::lifecycle::{self, CallGuard};

thread_local! {
    static PACE: Pace = const { Pace::new() };
}

/// Makes progress now and then, since that takes longer than reading a word.
#[inline]
pub(super) fn keep_mpi_moving(guard: &CallGuard, comm: &Communicator) {
    if PACE.with(Pace::is_due) {
        make_progress(guard, comm);
    }
}

/// A probe makes progress only if it finds nothing, so this one asks for a tag that is not to be expected. `comm`
/// is the window's, since on a communicator of one rank MPICH makes none.
#[inline(never)]
pub(super) fn make_progress(_: &CallGuard, comm: &Communicator) {
    // SAFETY: a live communicator, and it only writes the flag.
    let _ =
        unsafe { api::MPI_Iprobe(MPI_ANY_SOURCE, lifecycle::largest_tag(), comm.as_raw(), &mut 0, MPI_STATUS_IGNORE) };
}
