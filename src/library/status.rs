//! A message's length, from its status.

use crate::api::{self, MPI_BYTE, MPI_Count, MPI_Status};

/// Libraries count in bytes, whatever the receive's datatype was.
///
/// # Safety
/// This thread may call MPI, and a receive or a probe has filled the status.
#[inline(always)]
pub(crate) unsafe fn bytes_in(status: &MPI_Status) -> MPI_Count {
    let mut count = 0;
    // SAFETY: the caller has had the status filled.
    let _ = unsafe { api::MPI_Get_count(status, MPI_BYTE, &mut count) };
    // SAFETY: likewise.
    if count >= 0 { count.into() } else { unsafe { bytes_beyond_an_int(status) } }
}

/// # Safety
/// As for [`bytes_in`].
#[cold]
unsafe fn bytes_beyond_an_int(status: &MPI_Status) -> MPI_Count {
    let mut count = 0;
    // SAFETY: the caller has had the status filled.
    let _ = unsafe { api::MPI_Get_elements_x(status, MPI_BYTE, &mut count) };
    count
}
