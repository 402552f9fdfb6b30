//! A library for programs that initialise MPI themselves, such as `host.c` and `host.py` in this folder.
//!
//! Communicators cross the boundary as Fortran handles, because those are plain integers on every MPI library. A
//! `Result` cannot cross it, so each function prints its error and returns a value that stands for failure.

use std::slice;

use cobre_mpi::{Communicator, Mpi, Result};

/// Calls `work` with the host's communicator.
///
/// # Safety
/// The host has initialised MPI and lets this thread call it, and `handle` is a live communicator.
unsafe fn with_communicator<T>(handle: i32, work: impl FnOnce(&Communicator) -> Result<T>) -> Result<T> {
    // `attach` joins the host's MPI, and never finalises it. Calling it again on each entry is allowed.
    // SAFETY: the caller vouches for MPI and the thread, and no request or window outlives this call.
    let _mpi = unsafe { Mpi::attach() }?;
    // A borrowed communicator is not freed when it is dropped.
    // SAFETY: the caller vouches for the handle.
    let comm = unsafe { Communicator::borrow_fortran(handle) }?;
    work(&comm)
}

/// Returns the sum of all ranks' terms, rounded once, or NaN if that fails. Collective.
///
/// # Safety
/// As for `with_communicator`, and `terms` points at `len` numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn exact_total(comm: i32, terms: *const f64, len: usize) -> f64 {
    // SAFETY: the caller vouches for the pointer and the length.
    let terms = unsafe { slice::from_raw_parts(terms, len) };
    // SAFETY: the caller vouches for MPI, the thread and the handle.
    let result = unsafe { with_communicator(comm, |comm| comm.reproducible_sum(terms)) };
    match result {
        Ok(total) => total,
        Err(error) => {
            eprintln!("embedded: {error}");
            f64::NAN
        }
    }
}

/// Returns a communicator of the ranks on the caller's node, for the caller to free, or -1 if that fails. Collective.
///
/// # Safety
/// As for `with_communicator`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn node_of(comm: i32) -> i32 {
    // `into_fortran` gives the new communicator up, so that Rust does not free it.
    // SAFETY: the caller vouches for MPI, the thread and the handle.
    let result = unsafe { with_communicator(comm, |comm| comm.split_shared()?.into_fortran()) };
    match result {
        Ok(handle) => handle,
        Err(error) => {
            eprintln!("embedded: {error}");
            -1
        }
    }
}
