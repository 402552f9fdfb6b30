//! The handshake for C and Fortran. `examples/handshake_c` has the header, and builds the library.

use std::ffi::{CStr, c_char, c_int};

use super::protocol::{self, failed};
use crate::api::{self, MPI_Comm, MPI_Fint};
use crate::communicator::{from_fortran, to_fortran};
use crate::{Error, Result};

/// # Safety
/// MPI runs, this thread may call it, `comm` is live, and both arrays have `n` valid entries.
#[unsafe(no_mangle)]
unsafe extern "C" fn cobre_mpi_handshake(
    comm: MPI_Comm,
    n: usize,
    group_names: *const *const c_char,
    group_comms: *mut MPI_Comm,
) -> c_int {
    // SAFETY: as for this function.
    unsafe {
        let names = Vec::from_iter((0..n).map(|index| CStr::from_ptr(*group_names.add(index)).to_bytes()));
        let made = protocol::run(comm, &names, |color, key| {
            let mut new = api::MPI_COMM_NULL;
            api::MPI_Comm_split(comm, color, key, &mut new).map_err(failed)?;
            Ok((new != api::MPI_COMM_NULL).then_some(new))
        });
        (0..n)
            .for_each(|index| group_comms.add(index).write(made.as_ref().map_or(api::MPI_COMM_NULL, |all| all[index])));
        report(comm, made.map(drop))
    }
}

/// # Safety
/// As for [`cobre_mpi_handshake`].
#[unsafe(no_mangle)]
unsafe extern "C" fn cobre_mpi_handshake_f(
    comm: MPI_Fint,
    n: usize,
    group_names: *const *const c_char,
    group_comms: *mut MPI_Fint,
) -> c_int {
    let mut made = vec![api::MPI_COMM_NULL; n];
    // SAFETY: as for this function.
    unsafe {
        let called = from_fortran(comm).and_then(|comm| {
            let code = cobre_mpi_handshake(comm, n, group_names, made.as_mut_ptr());
            (0..n).try_for_each(|index| to_fortran(made[index]).map(|group| group_comms.add(index).write(group)))?;
            Ok(code)
        });
        called.unwrap_or_else(|error| report(api::MPI_COMM_WORLD, Err(failed(error))))
    }
}

/// Fails as an MPI procedure would: by the communicator's error handler, which by default ends the job.
unsafe fn report(comm: MPI_Comm, result: Result<()>) -> c_int {
    let Err(error) = result else { return api::MPI_SUCCESS };
    eprintln!("cobre-mpi: {error}");
    let code = if let Error::Mpi { code, .. } = error { code } else { api::MPI_ERR_OTHER };
    // SAFETY: the caller's live communicator.
    let _ = unsafe { api::MPI_Comm_call_errhandler(comm, code) };
    code
}
