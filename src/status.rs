//! What is known about a message.

use std::mem::MaybeUninit;

use crate::api::{self, MPI_Status};
use crate::{Communicator, library};

/// A message that has arrived.
#[doc(alias = "MPI_Status")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Status {
    /// The sender's rank, or [`Communicator::PROC_NULL`] if that was asked for.
    pub source: i32,
    /// Its tag; [`Communicator::ANY_TAG`] from `PROC_NULL`.
    pub tag: i32,
    /// Its length in elements, or [`Communicator::UNDEFINED`] if it is not a whole number of them.
    pub count: i64,
}

impl Status {
    pub(crate) const NOTHING: Self = Self { source: Communicator::PROC_NULL, tag: Communicator::ANY_TAG, count: 0 };

    /// # Safety
    /// This thread may call MPI, and `receive` fills the status if it succeeds.
    #[inline(always)]
    pub(crate) unsafe fn of<T>(
        receive: impl FnOnce(*mut MPI_Status) -> Result<(), api::Error>,
    ) -> Result<Self, api::Error> {
        let mut raw = MaybeUninit::uninit();
        receive(raw.as_mut_ptr())?;
        // SAFETY: as for this function.
        Ok(unsafe { Self::from_raw::<T>(raw.as_ptr()) })
    }

    /// # Safety
    /// This thread may call MPI, and a receive or a probe has filled `raw`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw<T>(raw: *const MPI_Status) -> Self {
        // SAFETY: as for this function.
        unsafe {
            if !Self::is_of_a_message(raw) {
                return Self::NOTHING;
            }
            Self { source: (*raw).MPI_SOURCE, tag: (*raw).MPI_TAG, count: Self::count_of::<T>(library::bytes_in(raw)) }
        }
    }

    /// Every library's wildcards and null rank are negative.
    ///
    /// # Safety
    /// MPI has filled `raw`.
    #[inline(always)]
    pub(crate) unsafe fn is_of_a_message(raw: *const MPI_Status) -> bool {
        // SAFETY: as for this function.
        unsafe { ((*raw).MPI_SOURCE | (*raw).MPI_TAG) >= 0 }
    }

    #[inline(always)]
    pub(crate) fn count_of<T>(bytes: i64) -> i64 {
        const { assert!(size_of::<T>() > 0, "MPI cannot move a zero-sized type") };
        let bytes = bytes as u64;
        let size = size_of::<T>() as u64;
        if bytes.is_multiple_of(size) { (bytes / size) as i64 } else { Communicator::UNDEFINED.into() }
    }
}
