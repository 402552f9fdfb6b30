//! The handshake for C and Fortran. `examples/handshake_c` has the header, and builds the library.

use std::ffi::{CStr, c_char, c_int};

use super::protocol::{self, failed};
use crate::api::{self, MPI_Comm, MPI_Fint};
use crate::base::stderr::say;
use crate::comm::{from_fortran, to_fortran};
use crate::error::Error;

/// The handshake for C. If it fails, every entry of `group_comms` is `MPI_COMM_NULL`.
///
/// # Safety
/// MPI is running, this thread may call it, and `comm` is live. Both arrays have `n` entries, and each name ends in a
/// NUL.
#[unsafe(no_mangle)]
unsafe extern "C" fn cobre_mpi_handshake(
    comm: MPI_Comm,
    n: usize,
    group_names: *const *const c_char,
    group_comms: *mut MPI_Comm,
) -> c_int {
    // SAFETY: the caller vouches for the communicator and the names, and gives room for `n` communicators.
    unsafe { handshake(comm, n, group_names, &mut |index, group| write_for_c(group_comms, index, group)) }
}

/// Gives `write` each group's index and communicator, and returns the library's code.
///
/// # Safety
/// As for [`cobre_mpi_handshake`].
unsafe fn handshake(
    comm: MPI_Comm,
    n: usize,
    group_names: *const *const c_char,
    write: &mut dyn FnMut(usize, MPI_Comm),
) -> c_int {
    let mut names = Vec::with_capacity(n);
    for index in 0..n {
        // SAFETY: the caller gives `n` strings that end in a NUL.
        names.push(unsafe { CStr::from_ptr(*group_names.add(index)) }.to_bytes());
    }
    let split = |color, key| {
        let mut new = api::MPI_COMM_NULL;
        // SAFETY: the caller's communicator is live, and this thread may call MPI.
        unsafe { api::MPI_Comm_split(comm, color, key, &mut new) }.map_err(failed)?;
        Ok(if new == api::MPI_COMM_NULL { None } else { Some(new) })
    };
    // SAFETY: the caller's communicator is live, and this thread may call MPI.
    let groups = unsafe { protocol::run(comm, &names, split) };
    for index in 0..n {
        let group = match &groups {
            Ok(groups) => groups[index],
            Err(_) => api::MPI_COMM_NULL,
        };
        write(index, group);
    }
    match groups {
        Ok(_) => api::MPI_SUCCESS,
        // SAFETY: the caller's communicator is live, and this thread may call MPI.
        Err(error) => unsafe { report(comm, error) },
    }
}

/// In the portable build our handle may be wider than C's, which is then its first bytes.
///
/// # Safety
/// `array` is C's, and has that index.
unsafe fn write_for_c(array: *mut MPI_Comm, index: usize, comm: MPI_Comm) {
    let own = api::own_handle(comm);
    let size = api::own_size_of_handle();
    // SAFETY: the caller vouches for the array.
    unsafe { array.byte_add(index * size).cast::<u8>().copy_from_nonoverlapping((&raw const own).cast(), size) };
}

/// The handshake with Fortran's handles.
///
/// # Safety
/// The conditions of [`cobre_mpi_handshake`] hold.
#[unsafe(no_mangle)]
unsafe extern "C" fn cobre_mpi_handshake_f(
    comm: MPI_Fint,
    n: usize,
    group_names: *const *const c_char,
    group_comms: *mut MPI_Fint,
) -> c_int {
    let with_c_handles = || {
        let mut groups = vec![api::MPI_COMM_NULL; n];
        // SAFETY: the caller's handle is that of a live communicator, and this thread may call MPI.
        let comm = unsafe { from_fortran(comm) }?;
        // SAFETY: the caller vouches for the communicator and the names.
        let code = unsafe { handshake(comm, n, group_names, &mut |index, group| groups[index] = group) };
        for (index, group) in groups.into_iter().enumerate() {
            // SAFETY: `group` is live or null, and the caller gives room for `n` handles.
            unsafe { group_comms.add(index).write(to_fortran(group)?) };
        }
        Ok(code)
    };
    match with_c_handles() {
        Ok(code) => code,
        // SAFETY: MPI is running, so the world is live, and this thread may call MPI.
        Err(error) => unsafe { report(api::MPI_COMM_WORLD, failed(error)) },
    }
}

/// Fails as an MPI procedure would: calls the communicator's error handler, which by default ends the job, and returns
/// the error's code.
///
/// # Safety
/// `comm` is live, and this thread may call MPI.
unsafe fn report(comm: MPI_Comm, error: Error) -> c_int {
    say(&error);
    let code = if let Error::Mpi { code, .. } = error { code } else { api::MPI_ERR_OTHER };
    // SAFETY: the caller's communicator is live, and this thread may call MPI.
    let _ = unsafe { api::MPI_Comm_call_errhandler(comm, code) };
    api::own_error_code(code)
}
