//! Throwing a message away, so that its sender does not wait for ever.

use std::ffi::c_int;

use super::matched::Receiving;
use crate::api::{self, MPI_Comm, MPI_Message, MPI_STATUS_IGNORE, MPI_Status};
use crate::error::Result;
use crate::library;
use crate::lifecycle::{self, CallGuard, Task};

/// The receive of a message that nobody wants.
struct Discarding(Receiving);

impl Task for Discarding {
    fn name(&self) -> &'static str {
        "mrecv"
    }

    fn advance(&mut self, _: &CallGuard) -> bool {
        let mut is_complete = 0;
        // SAFETY: a live request, which is complete if the call fails.
        unsafe { api::MPI_Test(&mut self.0.request, &mut is_complete, MPI_STATUS_IGNORE) }.is_err() || is_complete != 0
    }
}

/// Receives a matched message in the background, into memory that is then dropped.
///
/// # Safety
/// The message has that many bytes, and has not been received.
pub(crate) unsafe fn discard_message(guard: &CallGuard, message: MPI_Message, bytes: usize) -> Result<()> {
    // SAFETY: the caller vouches for the message, and the task keeps the receive until it is complete.
    let receiving = unsafe { Receiving::start::<u8>(guard, message, bytes) }?;
    lifecycle::finish_in_background(guard, Discarding(receiving));
    Ok(())
}

/// Discards the first message that this process has sent to itself with this tag, if there is one.
///
/// # Safety
/// The communicator is live.
pub(super) unsafe fn discard_own_message(guard: &CallGuard, comm: MPI_Comm, tag: c_int) -> Result<()> {
    let mut rank = 0;
    let mut is_inter = 0;
    let mut found = 0;
    let mut message = api::MPI_MESSAGE_NULL;
    let mut status = MPI_Status::default();
    // SAFETY: a live communicator. A probe that finds a message fills the status with its length.
    unsafe {
        api::MPI_Comm_test_inter(comm, &mut is_inter)?;
        if is_inter != 0 {
            return Ok(());
        }
        api::MPI_Comm_rank(comm, &mut rank)?;
        api::MPI_Improbe(rank, tag, comm, &mut found, &mut message, &mut status)?;
        if found != 0 {
            discard_message(guard, message, library::bytes_in(&status) as usize)?;
        }
    }
    Ok(())
}
