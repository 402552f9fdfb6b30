//! Why posting an operation can end early, on the fast path and off it.
//!
//! The fast path is laid out for the counts in `benches/instructions`. Only the usual case is inlined, and nothing
//! that it uses has its address taken, so the arguments stay in registers.

use std::mem::MaybeUninit;
use std::ptr;

use crate::api;
use crate::error::{Error, Result};

/// [`FastPathStop`] on the fast path. Off it, the only reason to stop is an [`Error`].
pub trait Stop: From<Error> {
    const FAST_PATH: bool;

    /// See [`Mode::leave_fast_path`](super::Mode::leave_fast_path).
    fn leave_fast_path() -> Result<(), Self>;

    /// For an error that the library has just returned.
    fn from_api(operation: &str, error: api::Error) -> Self;
}

impl Stop for Error {
    const FAST_PATH: bool = false;

    #[inline(always)]
    fn leave_fast_path() -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    fn from_api(operation: &str, error: api::Error) -> Self {
        Error::from_api(operation, error)
    }
}

pub enum FastPathStop {
    /// The fast path does not cover this case. Nothing has been posted, so the operation must be posted again.
    TryAgain,
    /// An error that is one pointer wide travels in a register.
    Failed(Box<Error>),
}

impl Stop for FastPathStop {
    const FAST_PATH: bool = true;

    #[inline(always)]
    fn leave_fast_path() -> Result<(), Self> {
        Err(Self::TryAgain)
    }

    #[inline(always)]
    fn from_api(operation: &str, error: api::Error) -> Self {
        Self::Failed(boxed_from_api(operation, error))
    }
}

impl From<Error> for FastPathStop {
    #[inline(always)]
    fn from(error: Error) -> Self {
        Self::Failed(boxed(error))
    }
}

#[cold]
#[inline(never)]
fn boxed(error: Error) -> Box<Error> {
    Box::new(error)
}

#[cold]
#[inline(never)]
pub(crate) fn boxed_from_api(operation: &str, error: api::Error) -> Box<Error> {
    Box::new(Error::from_api(operation, error))
}

/// Calls `slow_path` on a moved copy of `value`, and moves it back. The original's address is thus never taken, so on
/// the fast path it can stay in registers.
///
/// # Safety
/// If `slow_path` panics, it has dropped or replaced nothing in the value that the original would drop.
#[inline(always)]
pub(crate) unsafe fn out_of_line<T, R>(value: &mut T, slow_path: impl FnOnce(&mut T) -> R) -> R {
    let value = ptr::from_mut(value);
    let mut moved = MaybeUninit::<T>::uninit();
    // SAFETY: only one of the two is in use at a time. Untyped copies keep MPI's pointers into buffers valid.
    unsafe {
        moved.as_mut_ptr().copy_from_nonoverlapping(value, 1);
        let result = slow_path(moved.assume_init_mut());
        value.copy_from_nonoverlapping(moved.as_ptr(), 1);
        result
    }
}
