//! Communicators that come from other code, or go to it.

use super::communicator::{Communicator, Ownership};
use super::handles::is_predefined;
use super::inbox;
use crate::api::{self, MPI_Comm};
use crate::diagnostics::{Call, Origin};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::CallGuard;

#[inline]
fn refused(operation: &str, problem: &str) -> Error {
    Error::invalid(MpiErrorClass::Comm, operation, problem)
}

impl Communicator {
    /// Uses a communicator that other code has made and will free. Its error handler stays as it is.
    ///
    /// This needs a running [`Mpi`](crate::Mpi), which may be [attached](crate::Mpi::attach). If the communicator is a
    /// graph with repeated edges, the library decides which of those edges a block takes.
    ///
    /// Calls `MPI_Comm_rank`, `MPI_Comm_size` and other queries, and `MPI_Comm_set_attr` to learn when the communicator
    /// is freed. Not collective.
    ///
    /// # Errors
    /// Class `Comm` for `MPI_COMM_NULL` or an intercommunicator. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    ///
    /// # Safety
    /// The handle is this library's, and outlives the result, its clones and the operations on them. Unless it is the world
    /// or self, this call is not made by a callback of the `MPI_Comm_free` that frees it.
    #[track_caller]
    #[inline]
    pub unsafe fn borrow_raw(raw: MPI_Comm) -> Result<Self> {
        let guard = Call::to_begin("borrow_raw")?;
        // SAFETY: the caller vouches for the handle.
        unsafe { Self::from_foreign(&guard, "borrow_raw", raw, Ownership::Borrowed) }
    }

    /// Takes over a communicator that other code has made. Dropping the last clone frees it.
    ///
    /// Makes the queries of [`Self::borrow_raw`], and calls `MPI_Comm_set_errhandler` so that errors are returned. Not
    /// collective.
    ///
    /// # Errors
    /// Class `Comm` for `MPI_COMM_NULL`, `MPI_COMM_WORLD`, `MPI_COMM_SELF` or an intercommunicator. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    ///
    /// # Safety
    /// The handle is this library's and live, and if this succeeds, nothing else frees it.
    #[track_caller]
    #[inline]
    pub unsafe fn adopt_raw(raw: MPI_Comm) -> Result<Self> {
        let guard = Call::to_begin("adopt_raw")?;
        // SAFETY: the caller vouches for the handle.
        unsafe { Self::from_foreign(&guard, "adopt_raw", raw, Ownership::Owned) }
    }

    /// [`Self::borrow_raw`] for a Fortran handle, such as mpi4py's `comm.py2f()`.
    ///
    /// Calls `MPI_Comm_f2c` first, or under the standard ABI `MPI_Comm_fromint`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::borrow_raw`].
    ///
    /// # Safety
    /// As for [`Self::borrow_raw`].
    #[doc(alias("MPI_Comm_f2c", "MPI_Comm_fromint"))]
    #[track_caller]
    #[inline]
    pub unsafe fn borrow_fortran(handle: i32) -> Result<Self> {
        let guard = Call::to_begin("borrow_fortran")?;
        // SAFETY: this thread has a guard, and the caller vouches for the handle.
        unsafe { Self::from_foreign(&guard, "borrow_fortran", from_fortran(handle)?, Ownership::Borrowed) }
    }

    /// [`Self::adopt_raw`] for a Fortran handle.
    ///
    /// Calls `MPI_Comm_f2c` first, or under the standard ABI `MPI_Comm_fromint`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::adopt_raw`].
    ///
    /// # Safety
    /// As for [`Self::adopt_raw`].
    #[track_caller]
    #[inline]
    pub unsafe fn adopt_fortran(handle: i32) -> Result<Self> {
        let guard = Call::to_begin("adopt_fortran")?;
        // SAFETY: this thread has a guard, and the caller vouches for the handle.
        unsafe { Self::from_foreign(&guard, "adopt_fortran", from_fortran(handle)?, Ownership::Owned) }
    }

    /// # Safety
    /// The handle is null or live. If it is to be owned, nothing else frees it.
    #[inline]
    unsafe fn from_foreign(guard: &CallGuard, operation: &str, raw: MPI_Comm, ownership: Ownership) -> Result<Self> {
        if raw == api::MPI_COMM_NULL {
            return Err(refused(operation, "the handle is MPI_COMM_NULL"));
        }
        if ownership == Ownership::Owned && is_predefined(raw) {
            return Err(refused(operation, "the world and self can only be borrowed"));
        }
        let mut is_inter = 0;
        // SAFETY: a live handle.
        unsafe { api::MPI_Comm_test_inter(raw, &mut is_inter) }?;
        if is_inter != 0 {
            return Err(refused(operation, "it is an intercommunicator"));
        }
        // SAFETY: a live intracommunicator, and the caller vouches for the ownership.
        unsafe { Self::wrap(guard, raw, ownership, Origin::Foreign) }
    }

    /// Makes a [duplicate](Self::duplicate) on which any error of the library's ends the job, as it does by default in
    /// C. Lend its [handle](Self::as_raw) to C or Fortran code that does not check what MPI returns.
    ///
    /// Calls `MPI_Comm_dup`, and `MPI_Comm_set_errhandler` with `MPI_ERRORS_ARE_FATAL`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn duplicate_with_fatal_errors(&self) -> Result<Self> {
        let _guard = CallGuard::to_begin()?;
        let duplicate = self.duplicate()?;
        // SAFETY: a live communicator, and a predefined handler.
        unsafe { api::MPI_Comm_set_errhandler(duplicate.as_raw(), api::MPI_ERRORS_ARE_FATAL) }?;
        Ok(duplicate)
    }

    /// A rank that [`api`] has given, as the safe layer takes it. It makes no MPI call. In the linked build, C code's
    /// ranks are those of `api`.
    ///
    /// `MPI_PROC_NULL` becomes [`Self::PROC_NULL`], and `MPI_ANY_SOURCE` becomes [`Self::ANY_SOURCE`]. On MPICH each
    /// has the other's number, so a receive from an unconverted `MPI_PROC_NULL` waits for ever. Other numbers stay as
    /// they are.
    ///
    /// ```
    /// use cobre_mpi::{Communicator, api};
    ///
    /// assert_eq!(Communicator::rank_from_raw(api::MPI_PROC_NULL), Communicator::PROC_NULL);
    /// assert_eq!(Communicator::rank_from_raw(3), 3);
    /// ```
    #[inline]
    pub fn rank_from_raw(raw: i32) -> i32 {
        match raw {
            api::MPI_PROC_NULL => Self::PROC_NULL,
            api::MPI_ANY_SOURCE => Self::ANY_SOURCE,
            rank => rank,
        }
    }

    /// A rank of the safe layer's, as [`api`] takes it. This undoes [`Self::rank_from_raw`], and makes no MPI
    /// call.
    #[inline]
    pub fn rank_to_raw(rank: i32) -> i32 {
        match rank {
            Self::PROC_NULL => api::MPI_PROC_NULL,
            Self::ANY_SOURCE => api::MPI_ANY_SOURCE,
            rank => rank,
        }
    }

    /// A tag that [`api`] has given, as the safe layer takes it: `MPI_ANY_TAG` becomes [`Self::ANY_TAG`]. It
    /// makes no MPI call.
    #[inline]
    pub fn tag_from_raw(raw: i32) -> i32 {
        if raw == api::MPI_ANY_TAG { Self::ANY_TAG } else { raw }
    }

    /// A tag of the safe layer's, as [`api`] takes it. This undoes [`Self::tag_from_raw`], and makes no MPI
    /// call.
    #[inline]
    pub fn tag_to_raw(tag: i32) -> i32 {
        if tag == Self::ANY_TAG { api::MPI_ANY_TAG } else { tag }
    }

    /// [`Self::as_raw`] as a Fortran handle, which mpi4py's `Comm.f2py` takes too.
    ///
    /// Calls `MPI_Comm_c2f`, or under the standard ABI `MPI_Comm_toint`. Not collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias("MPI_Comm_c2f", "MPI_Comm_toint"))]
    #[inline]
    pub fn as_fortran(&self) -> Result<i32> {
        let _guard = CallGuard::to_finish()?;
        // SAFETY: this thread has a guard, and the handle is live.
        Ok(unsafe { to_fortran(self.as_raw()) }?)
    }

    /// Gives the handle up, for the caller to free. Not collective.
    ///
    /// # Errors
    /// Class `Comm` if the handle is not ours to give: it is the world or is borrowed, or a clone or an operation still
    /// has it. In that case give up a [duplicate](Self::duplicate).
    #[inline]
    pub fn into_raw(self) -> Result<MPI_Comm> {
        let raw =
            self.target.into_raw().ok_or_else(|| refused("into_raw", "the communicator is shared or borrowed"))?;
        if inbox::is_in_use()
            && let Ok(guard) = CallGuard::to_finish()
        {
            // That ends any spare receive on the communicator, which would take the new owner's message.
            inbox::poll_all(&guard);
        }
        Ok(raw)
    }

    /// Whether [`Self::into_raw`] would succeed.
    #[inline]
    pub(crate) fn is_only_owner(&self) -> bool {
        self.target.is_only_owner()
    }

    /// [`Self::into_raw`] as a Fortran handle. It makes the call of [`Self::as_fortran`]. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::into_raw`], and the [usual errors](crate::Error#errors-of-every-call).
    #[inline]
    pub fn into_fortran(self) -> Result<i32> {
        let handle = self.as_fortran()?;
        self.into_raw()?;
        Ok(handle)
    }
}

// These two take no guard, because the handshake's C interface uses them where only the C program runs MPI.

/// The standard ABI has the conversion under another name.
///
/// # Safety
/// This thread may call MPI.
#[inline]
pub(crate) unsafe fn from_fortran(handle: i32) -> Result<MPI_Comm, api::Error> {
    // SAFETY: either takes any number.
    unsafe { api::MPI_Comm_f2c(handle).or_else(|_| api::MPI_Comm_fromint(handle)) }
}

/// # Safety
/// This thread may call MPI, and the handle is live or null.
#[inline]
pub(crate) unsafe fn to_fortran(raw: MPI_Comm) -> Result<i32, api::Error> {
    // SAFETY: the caller vouches for the handle.
    unsafe { api::MPI_Comm_c2f(raw).or_else(|_| api::MPI_Comm_toint(raw)) }
}
