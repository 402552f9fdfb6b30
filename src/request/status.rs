//! What is known about a message.

use std::mem::MaybeUninit;

use crate::api::{self, MPI_Status};
use crate::comm::Communicator;
use crate::comm::inbox::{self, Header};
use crate::error::Result;
use crate::library;
use crate::lifecycle::CallGuard;

/// The source, tag and length of a message that has arrived.
#[doc(alias = "MPI_Status")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Status {
    /// The sender's rank, or [`Communicator::PROC_NULL`] for a receive from that peer.
    #[doc(alias = "MPI_Status_get_source")]
    pub source: i32,
    /// The message's tag, or [`Communicator::ANY_TAG`] for a receive from `PROC_NULL`.
    #[doc(alias = "MPI_Status_get_tag")]
    pub tag: i32,
    /// The message's length in elements, as `MPI_Get_count` gives it. A probe gives [`Communicator::UNDEFINED`] if
    /// the message is not a whole number of elements, and a receive gives an error of class `Type`.
    #[doc(alias = "MPI_Get_count")]
    pub count: i64,
}

impl Status {
    /// The status of a receive that has got no message.
    pub(crate) const NOTHING: Self = Self { source: Communicator::PROC_NULL, tag: Communicator::ANY_TAG, count: 0 };

    /// Makes a call that receives or probes for elements of `T`, and reads its status.
    ///
    /// # Safety
    /// `call` fills the status if it succeeds.
    #[inline(always)]
    pub(crate) unsafe fn of<T>(
        guard: &CallGuard,
        call: impl FnOnce(*mut MPI_Status) -> Result<(), api::Error>,
    ) -> Result<Self, api::Error> {
        let mut raw = MaybeUninit::uninit();
        call(raw.as_mut_ptr())?;
        // SAFETY: the call has filled it.
        Ok(unsafe { Self::from_raw::<T>(guard, raw.as_ptr()) })
    }

    /// # Safety
    /// A receive or a probe has filled `raw`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw<T>(_: &CallGuard, raw: *const MPI_Status) -> Self {
        // SAFETY: the status is filled, and this thread has a guard.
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
        // SAFETY: the status is filled.
        unsafe { ((*raw).MPI_SOURCE | (*raw).MPI_TAG) >= 0 }
    }

    /// The status of a message that a probe has found, or of none.
    pub(crate) fn of_probed<T>(header: Option<Header>) -> Self {
        let Some(Header { source, tag, bytes }) = header else { return Self::NOTHING };
        Self { source, tag, count: Self::count_of::<T>(bytes as i64) }
    }

    /// The count, unless the message ends in a part of an element.
    #[inline(always)]
    pub(crate) fn whole_len(self, operation: &str, element_size: usize) -> Result<usize> {
        usize::try_from(self.count).map_err(|_| inbox::not_whole(operation, self.source, element_size))
    }

    #[inline(always)]
    pub(crate) fn count_of<T>(bytes: i64) -> i64 {
        const { assert!(size_of::<T>() > 0, "MPI cannot move a zero-sized type") };
        let bytes = bytes as u64;
        let size = size_of::<T>() as u64;
        if bytes.is_multiple_of(size) { (bytes / size) as i64 } else { Communicator::UNDEFINED.into() }
    }
}
