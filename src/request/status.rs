//! What is known about a message.

use crate::comm::Communicator;
use crate::comm::inbox::Header;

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

    /// The status of a message of elements of `T`, or of no message.
    #[inline]
    pub(crate) fn of<T>(message: Option<Header>) -> Self {
        let size = const {
            assert!(size_of::<T>() > 0, "MPI cannot move a zero-sized type");
            size_of::<T>()
        };
        let Some(Header { source, tag, bytes }) = message else { return Self::NOTHING };
        let count = if bytes.is_multiple_of(size) { (bytes / size) as i64 } else { Communicator::UNDEFINED.into() };
        Self { source, tag, count }
    }
}
