//! Calls on a communicator's bare handle, for code that has no [`Communicator`](super::Communicator).

use std::ffi::{c_int, c_void};
use std::ptr;

use crate::api::{self, MPI_Comm};
use crate::lifecycle::CallGuard;

/// Whether it is the world or self, which nobody frees.
pub(super) fn is_predefined(comm: MPI_Comm) -> bool {
    [api::MPI_COMM_WORLD, api::MPI_COMM_SELF].contains(&comm)
}

/// The rank by which this process sends to itself. An intercommunicator has none.
///
/// # Safety
/// The communicator is live.
pub(super) unsafe fn own_rank(_: &CallGuard, comm: MPI_Comm) -> Result<Option<c_int>, api::Error> {
    let mut rank = 0;
    let mut is_inter = 0;
    // SAFETY: the caller vouches for the communicator.
    unsafe {
        api::MPI_Comm_test_inter(comm, &mut is_inter)?;
        api::MPI_Comm_rank(comm, &mut rank)?;
    }
    Ok((is_inter == 0).then_some(rank))
}

/// What MPI calls as it deletes an attribute. The last argument is null.
pub(crate) type OnDelete = unsafe extern "C" fn(MPI_Comm, c_int, *mut c_void, *mut c_void) -> c_int;

/// A key for attributes that a duplicate does not inherit.
pub(crate) fn new_key(_: &CallGuard, on_delete: OnDelete) -> Result<c_int, api::Error> {
    let mut key = 0;
    // SAFETY: the callbacks ignore the state, so that may be null.
    unsafe { api::MPI_Comm_create_keyval(api::MPI_COMM_NULL_COPY_FN, Some(on_delete), &mut key, ptr::null_mut()) }?;
    Ok(key)
}
