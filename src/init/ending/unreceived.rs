//! The way round [`Defect::UnreceivedMessage`](crate::library::Defect::UnreceivedMessage).
//!
//! Just after it has deleted a communicator's attributes, `MPI_Finalize` fails if it has taken in a message on that
//! communicator. A message that is still on its way does no harm.

use std::mem;

use crate::api::{self, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_BYTE, MPI_Comm, MPI_STATUS_IGNORE};

/// More messages than MPICH's transports take in at one time.
const LONGEST_BURST: usize = 256;

/// Receives and drops the messages that have arrived.
///
/// # Safety
/// The communicator is live, and nothing more is done with it.
pub(super) unsafe fn discard_all(comm: MPI_Comm) -> Result<(), api::Error> {
    let mut byte = 0_u8;
    let room = (&raw mut byte).cast();
    // SAFETY: a live communicator, and room for a byte until each receive has ended. Zeros are a valid status.
    unsafe {
        // Nearly every message is too long for its receive here.
        api::MPI_Comm_set_errhandler(comm, api::MPI_ERRORS_RETURN)?;
        loop {
            let mut is_there = 0;
            let mut found: api::MPI_Status = mem::zeroed();
            api::MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &mut is_there, &mut found)?;
            if is_there == 0 {
                break;
            }
            // With a wildcard, a message from another node that is too long would hang this receive.
            let _ = api::MPI_Recv(room, 1, MPI_BYTE, found.MPI_SOURCE, found.MPI_TAG, comm, MPI_STATUS_IGNORE);
        }
        // A probe that finds nothing then takes in more, and a cancelled receive does not. But such a receive may be
        // reported as cancelled though it has taken a message, so they are counted and not asked.
        for _ in 0..LONGEST_BURST {
            let mut request = api::MPI_REQUEST_NULL;
            api::MPI_Irecv(room, 1, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &mut request)?;
            let _ = api::MPI_Cancel(&mut request);
            let _ = api::MPI_Wait(&mut request, MPI_STATUS_IGNORE);
        }
    }
    Ok(())
}
