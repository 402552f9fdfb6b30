//! Tests for defects that one process can make alone, in under a millisecond, when MPI is initialised.
//!
//! Each says whether the library got it wrong. For each, MPI must be initialised, and this thread must be able to call
//! it.

use std::env;

use semver::Version;

use super::identity::{Vendor, loaded};
use crate::api::{self, MPI_BYTE, MPI_Datatype};

pub(super) unsafe fn unsigned_compares_as_signed() -> bool {
    let max_is_wrong = |datatype: MPI_Datatype| {
        let largest = u64::MAX;
        let mut result = 0_u64;
        // SAFETY: each buffer holds one element of any of these types.
        let _ = unsafe {
            api::MPI_Reduce_local((&raw const largest).cast(), (&raw mut result).cast(), 1, datatype, api::MPI_MAX)
        };
        result == 0
    };
    [api::MPI_UINT8_T, api::MPI_UINT16_T, api::MPI_UINT32_T, api::MPI_UINT64_T].into_iter().any(max_is_wrong)
}

/// Open MPI does this with its own transports, but need not with UCX or libfabric.
pub(super) unsafe fn writes_past_a_short_buffer() -> bool {
    // Longer than any setting would have it send eagerly.
    const SENT: usize = 1 << 20;
    const ROOM: usize = 8 << 10;
    if loaded().vendor() != Vendor::OpenMpi {
        return false;
    }
    let message = vec![1_u8; SENT];
    let mut buffer = vec![0_u8; SENT];
    let send = message.as_ptr().cast();
    let recv = buffer.as_mut_ptr().cast();
    let mut comm = api::MPI_COMM_NULL;
    // SAFETY: the buffer has room for all of the message, and the communicator is this function's own.
    unsafe {
        if api::MPI_Comm_dup(api::MPI_COMM_SELF, &mut comm).is_err() {
            return true;
        }
        let _ = api::MPI_Comm_set_errhandler(comm, api::MPI_ERRORS_RETURN);
        let status = api::MPI_STATUS_IGNORE;
        let _ = api::MPI_Sendrecv(send, SENT as _, MPI_BYTE, 0, 0, recv, ROOM as _, MPI_BYTE, 0, 0, comm, status);
        let _ = api::MPI_Comm_free(&mut comm);
    }
    buffer[ROOM..].contains(&1)
}

/// This one only looks at how the library is built and set up, since to try would be to start a process.
pub(super) fn cannot_spawn() -> bool {
    match loaded().vendor() {
        Vendor::Mpich => loaded().description().contains("ch4:ucx") && *loaded().version() < Version::new(4, 1, 0),
        Vendor::Intel => env::var("I_MPI_FABRICS").is_ok_and(|fabrics| fabrics.trim().eq_ignore_ascii_case("shm")),
        Vendor::OpenMpi | Vendor::Mvapich | Vendor::BuiltIn | Vendor::Other => false,
    }
}

/// Only where that is certain, because the remedy speaks to the launcher in the library's place, in version 1 of PMI.
pub(super) fn closes_connections_before_its_barrier() -> bool {
    let library = loaded();
    library.vendor() == Vendor::Mpich
        && *library.version() < Version::new(4, 1, 3)
        && library.description().contains("ch4:ucx")
        && !library.description().contains("--with-pmi")
}
