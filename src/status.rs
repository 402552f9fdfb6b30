//! What is known about a message.

use std::mem::MaybeUninit;

use crate::Communicator;
use crate::api::{self, MPI_Status};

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
        // SAFETY: as for this function. Libraries count in bytes, whatever the datatype was.
        unsafe {
            let (source, tag, mut bytes) = ((*raw).MPI_SOURCE, (*raw).MPI_TAG, 0);
            if (source | tag) < 0 {
                return Self::NOTHING;
            }
            let _ = api::MPI_Get_count(raw, api::MPI_BYTE, &mut bytes);
            let bytes = if bytes < 0 { many_bytes(raw) } else { bytes.into() };
            Self { source, tag, count: Self::count_of::<T>(bytes) }
        }
    }

    #[inline(always)]
    pub(crate) fn count_of<T>(bytes: i64) -> i64 {
        const { assert!(size_of::<T>() > 0, "MPI cannot move a zero-sized type") };
        let (bytes, size) = (bytes as u64, size_of::<T>() as u64);
        if bytes.is_multiple_of(size) { (bytes / size) as i64 } else { Communicator::UNDEFINED.into() }
    }
}

#[cold]
unsafe fn many_bytes(raw: *const MPI_Status) -> i64 {
    let mut bytes = 0;
    // SAFETY: as for `Status::from_raw`.
    let _ = unsafe { api::MPI_Get_elements_x(raw, api::MPI_BYTE, &mut bytes) };
    bytes
}
