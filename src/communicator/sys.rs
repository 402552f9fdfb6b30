//! Handles as `mpi-sys`, and so rsmpi, has them.

use std::mem::transmute_copy;

use super::Communicator;
use crate::{Error, Result, api};

/// `mpi-sys` does not notice when `MPICC` changes, so it may have been built for another library.
///
/// # Safety
/// One type is our handle, and the other is theirs.
unsafe fn convert<From, To>(handle: From) -> Result<To> {
    // SAFETY: a constant. Handles of one size and one world are the same C type.
    unsafe {
        let world = mpi_sys::RSMPI_COMM_WORLD;
        if size_of::<From>() == size_of::<To>() && transmute_copy::<_, api::MPI_Comm>(&world) == api::MPI_COMM_WORLD {
            return Ok(transmute_copy(&handle));
        }
    }
    Err(Error::NotSupported("mpi-sys was built for another MPI library; run `cargo clean -p mpi-sys`".into()))
}

impl Communicator {
    /// [`Self::borrow_raw`] for what rsmpi's `as_raw` gives.
    ///
    /// # Safety
    /// The same.
    pub unsafe fn borrow_sys(handle: mpi_sys::MPI_Comm) -> Result<Self> {
        // SAFETY: as for this function.
        unsafe { Self::borrow_raw(convert(handle)?) }
    }

    /// [`Self::as_raw`] for crates that are built on `mpi-sys`.
    pub fn as_sys(&self) -> Result<mpi_sys::MPI_Comm> {
        // SAFETY: from our handle to theirs.
        unsafe { convert(self.raw) }
    }

    /// [`Self::into_raw`] for rsmpi's `from_raw`, which takes a handle over.
    pub fn into_sys(self) -> Result<mpi_sys::MPI_Comm> {
        let handle = self.as_sys()?;
        self.into_raw().map(|_| handle)
    }
}
