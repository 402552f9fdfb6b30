//! Communicators that come from other code, or go to it.

use std::sync::Arc;

use super::Communicator;
use crate::api::{self, MPI_Comm};
use crate::lifecycle::Pass;
use crate::{Error, MpiErrorClass, Result};

fn refused(operation: &str, problem: &str) -> Error {
    Error::invalid(MpiErrorClass::Comm, operation, problem)
}

impl Communicator {
    /// Uses a handle that stays its owner's, with its error handler. It needs a running [`Mpi`](crate::Mpi), which may
    /// be [attached](crate::Mpi::attach). A null handle or an intercommunicator is an error. If it is a graph with
    /// repeated edges, the library decides which of them a block takes.
    ///
    /// # Safety
    /// The handle is this library's, and outlives the result, its clones and the operations on them.
    pub unsafe fn borrow_raw(raw: MPI_Comm) -> Result<Self> {
        // SAFETY: as for this function.
        unsafe { Self::from_foreign("borrow_raw", raw, false) }
    }

    /// Like [`Self::borrow_raw`], but takes the handle over: errors on it are returned, and the last clone frees it.
    /// The world and self cannot be adopted.
    ///
    /// # Safety
    /// The handle is this library's and live, and if this succeeds, nothing else frees it.
    pub unsafe fn adopt_raw(raw: MPI_Comm) -> Result<Self> {
        // SAFETY: as for this function.
        unsafe { Self::from_foreign("adopt_raw", raw, true) }
    }

    /// [`Self::borrow_raw`] for a Fortran handle, such as mpi4py's `comm.py2f()`.
    ///
    /// # Safety
    /// The same.
    #[doc(alias = "MPI_Comm_f2c")]
    pub unsafe fn borrow_fortran(handle: i32) -> Result<Self> {
        let _pass = Pass::to_begin()?;
        // SAFETY: inside the gate, and the rest is as for this function.
        unsafe { Self::from_foreign("borrow_fortran", from_fortran(handle)?, false) }
    }

    /// [`Self::adopt_raw`] for a Fortran handle.
    ///
    /// # Safety
    /// The same.
    pub unsafe fn adopt_fortran(handle: i32) -> Result<Self> {
        let _pass = Pass::to_begin()?;
        // SAFETY: inside the gate, and the rest is as for this function.
        unsafe { Self::from_foreign("adopt_fortran", from_fortran(handle)?, true) }
    }

    unsafe fn from_foreign(operation: &str, raw: MPI_Comm, frees: bool) -> Result<Self> {
        let _pass = Pass::to_begin()?;
        let mut is_inter = 0;
        if raw == api::MPI_COMM_NULL {
            return Err(refused(operation, "the handle is MPI_COMM_NULL"));
        }
        if frees && [api::MPI_COMM_WORLD, api::MPI_COMM_SELF].contains(&raw) {
            return Err(refused(operation, "the world and self can only be borrowed"));
        }
        // SAFETY: inside the gate, with a live handle.
        unsafe {
            api::MPI_Comm_test_inter(raw, &mut is_inter)?;
            if is_inter == 0 { Self::wrap(raw, frees) } else { Err(refused(operation, "it is an intercommunicator")) }
        }
    }

    /// [`Self::as_raw`] as a Fortran handle, which mpi4py's `Comm.f2py` takes too.
    #[doc(alias = "MPI_Comm_c2f")]
    pub fn as_fortran(&self) -> Result<i32> {
        let _pass = Pass::to_finish()?;
        // SAFETY: inside the gate, with a live handle.
        Ok(unsafe { to_fortran(self.raw) }?)
    }

    /// Gives the handle up, for the caller to free. It is an error if it is not ours to give: it is the world or
    /// borrowed, or a clone or an operation still has it. Then give up a [duplicate](Self::duplicate).
    pub fn into_raw(mut self) -> Result<MPI_Comm> {
        let owner = self.owner.as_mut().and_then(Arc::get_mut).filter(|owner| owner.frees);
        owner.ok_or_else(|| refused("into_raw", "the communicator is shared or borrowed"))?.frees = false;
        Ok(self.raw)
    }

    /// [`Self::into_raw`] as a Fortran handle.
    pub fn into_fortran(self) -> Result<i32> {
        let handle = self.as_fortran()?;
        self.into_raw().map(|_| handle)
    }
}

/// The standard ABI has the conversion under another name.
///
/// # Safety
/// This thread may call MPI.
pub(crate) unsafe fn from_fortran(handle: i32) -> Result<MPI_Comm, api::Error> {
    // SAFETY: as for this function.
    unsafe { api::MPI_Comm_f2c(handle).or_else(|_| api::MPI_Comm_fromint(handle)) }
}

/// # Safety
/// This thread may call MPI, and the handle is live or null.
pub(crate) unsafe fn to_fortran(raw: MPI_Comm) -> Result<i32, api::Error> {
    // SAFETY: as for this function.
    unsafe { api::MPI_Comm_c2f(raw).or_else(|_| api::MPI_Comm_toint(raw)) }
}
