//! Handles as `mpi-sys`, and so rsmpi, has them.

use std::mem::MaybeUninit;

use super::communicator::Communicator;
use crate::api;
use crate::error::{Error, Result};

/// `mpi-sys` does not notice when `MPICC` changes, so it may have been built for another library.
fn check_library() -> Result<()> {
    // SAFETY: it reads a constant. Handles of one size and one world are the same C type.
    let is_the_same = size_of::<mpi_sys::MPI_Comm>() == api::own_size_of_handle()
        && unsafe { convert::<_, api::MPI_Comm>(mpi_sys::RSMPI_COMM_WORLD) } == api::MPI_COMM_WORLD;
    if !is_the_same {
        return Err(Error::NotSupported(
            "mpi-sys was built for another MPI library; run `cargo clean -p mpi-sys`".into(),
        ));
    }
    Ok(())
}

/// Copies the bytes that both types have. In the portable build our handle may be the wider.
///
/// # Safety
/// One type is our handle, and the other is theirs.
unsafe fn convert<From, To>(handle: From) -> To {
    let mut converted = MaybeUninit::<To>::zeroed();
    // SAFETY: a handle is an integer or a raw pointer, which any bytes make.
    unsafe {
        let bytes = size_of::<From>().min(size_of::<To>());
        converted.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping((&raw const handle).cast(), bytes);
        converted.assume_init()
    }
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
        check_library()?;
        // SAFETY: it converts their handle to ours, and the caller vouches for it.
        unsafe { Self::borrow_raw(convert(handle)) }
    }

    /// [`Self::as_raw`] for crates that are built on `mpi-sys`. It makes no MPI call.
    ///
    /// The handle is only lent. rsmpi's `from_raw` takes a handle over and frees it, so give that a duplicate's
    /// [`Self::into_sys`].
    ///
    /// # Errors
    /// [`Error::NotSupported`] if `mpi-sys` was built for another MPI library.
    pub fn as_sys(&self) -> Result<mpi_sys::MPI_Comm> {
        check_library()?;
        // SAFETY: it converts our handle to theirs.
        Ok(unsafe { convert(self.as_raw()) })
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
