//! Handles as `mpi-sys`, and so rsmpi, has them.

use std::mem::transmute_copy;

use super::communicator::Communicator;
use crate::api;
use crate::error::{Error, Result};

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
    /// [`Self::borrow_raw`] for the handle that rsmpi's `as_raw` gives. Not collective.
    ///
    /// # Errors
    /// [`Error::NotSupported`] if `mpi-sys` was built for another MPI library, and those of [`Self::borrow_raw`].
    ///
    /// # Safety
    /// As for [`Self::borrow_raw`].
    pub unsafe fn borrow_sys(handle: mpi_sys::MPI_Comm) -> Result<Self> {
        // SAFETY: it converts their handle to ours, and the caller vouches for it.
        unsafe { Self::borrow_raw(convert(handle)?) }
    }

    /// [`Self::as_raw`] for crates that are built on `mpi-sys`. It makes no MPI call.
    ///
    /// # Errors
    /// [`Error::NotSupported`] if `mpi-sys` was built for another MPI library.
    pub fn as_sys(&self) -> Result<mpi_sys::MPI_Comm> {
        // SAFETY: it converts our handle to theirs.
        unsafe { convert(self.as_raw()) }
    }

    /// [`Self::into_raw`] for rsmpi's `from_raw`, which takes a handle over. It makes no MPI call.
    ///
    /// # Errors
    /// Those of [`Self::as_sys`] and [`Self::into_raw`].
    pub fn into_sys(self) -> Result<mpi_sys::MPI_Comm> {
        let handle = self.as_sys()?;
        self.into_raw()?;
        Ok(handle)
    }
}
