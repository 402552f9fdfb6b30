//! A message's length, from its status.

use crate::api::{self, MPI_BYTE, MPI_Count, MPI_Status};

/// Libraries count in bytes, whatever the receive's datatype was.
///
/// # Safety
/// This thread may call MPI, and a receive or a probe has filled the status.
#[inline]
pub(crate) unsafe fn bytes_in(status: &MPI_Status) -> MPI_Count {
    let mut count = 0;
    // SAFETY: the caller has had the status filled.
    let _ = unsafe { api::MPI_Get_count(status, MPI_BYTE, &mut count) };
    if count >= 0 {
        return count.into();
    }
    let mut count = 0;
    // SAFETY: likewise.
    let _ = unsafe { api::MPI_Get_elements_x(status, MPI_BYTE, &mut count) };
    count
}
