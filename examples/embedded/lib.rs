//! A library for programs that run MPI themselves, such as `host.c` and `host.py` here. It takes and gives Fortran
//! handles, which are plain integers on every MPI.

use std::slice;

use cobre_mpi::{Communicator, Mpi, Result};

/// # Safety
/// The host runs MPI and lets this thread call it, and `handle` is a live communicator.
unsafe fn with<T>(handle: i32, work: impl FnOnce(&Communicator) -> Result<T>) -> Option<T> {
    // SAFETY: as for this function. Nothing of ours outlives the call.
    let comm = unsafe { Mpi::attach().and_then(|_| Communicator::borrow_fortran(handle)) };
    comm.and_then(|comm| work(&comm)).inspect_err(|error| eprintln!("embedded: {error}")).ok()
}

/// The sum of all ranks' terms, rounded once, or NaN if that fails. Collective.
///
/// # Safety
/// As for `with`, and `terms` points at `len` numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn exact_total(comm: i32, terms: *const f64, len: usize) -> f64 {
    // SAFETY: as for this function.
    unsafe { with(comm, |comm| comm.reproducible_sum(slice::from_raw_parts(terms, len))) }.unwrap_or(f64::NAN)
}

/// A communicator of the ranks on the caller's node, for the caller to free, or -1 if that fails. Collective.
///
/// # Safety
/// As for `with`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn node_of(comm: i32) -> i32 {
    // SAFETY: as for this function.
    unsafe { with(comm, |comm| comm.split_shared()?.into_fortran()) }.unwrap_or(-1)
}
