//! `MPI_Recv`.

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::comm::envelope;
use crate::data::BufferMut;
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;
use crate::request::status::Status;

/// Receives a message into the start of a buffer. Not collective.
///
/// The operation gives back the buffer and the message's [`Status`]. If you do not know how long the message is, use
/// [`Communicator::recv_vec`].
///
/// The C call is `MPI_Recv`, `MPI_Irecv` or `MPI_Recv_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Rank` or `Tag` if `source` or `tag` is out of range. Class `Truncate` if the message is longer than the
/// buffer, and class `Type` if it is not a whole number of elements.
#[doc(alias("MPI_Irecv", "MPI_Recv_init", "irecv", "recv_init"))]
#[derive(Debug)]
#[must_use]
pub struct RecvFrom<B> {
    buffers: (B, Status),
    source: i32,
    tag: i32,
}

impl<B: BufferMut> RecvFrom<B> {
    /// Describes a receive into `data`. `source` is a rank, [`Communicator::ANY_SOURCE`] or
    /// [`Communicator::PROC_NULL`], and `tag` may be [`Communicator::ANY_TAG`].
    pub fn new(data: B, source: i32, tag: i32) -> Self {
        Self { buffers: (data, Status::NOTHING), source, tag }
    }
}

impl<B: BufferMut> Operation for RecvFrom<B> {
    type Output = (B, Status);
    const NAME: &'static str = "recv";
    const KIND: Kind = Kind::Recv;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let from = envelope::incoming(Self::NAME, comm, self.source, self.tag)?;
        Description::receive(self.buffers.0.span(), from)
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Waits for a message, and receives it into the start of `data`. It gives the message's source, its tag, and its
    /// length in elements, in that order.
    ///
    /// `source` may be [`Self::ANY_SOURCE`], and `tag` may be [`Self::ANY_TAG`]. If you do not know how long the
    /// message is, use [`Self::recv_vec`]. [`Self::send`] has an example, and [`RecvFrom`] is the nonblocking receive.
    ///
    /// Calls `MPI_Recv`. Not collective.
    ///
    /// # Errors
    /// Class `Rank` or `Tag` if `source` or `tag` is out of range. Class `Truncate` if the message is longer than
    /// `data`, and class `Type` if it is not a whole number of elements. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Recv")]
    #[track_caller]
    #[inline]
    pub fn recv<T: Plain>(&self, data: &mut [T], source: i32, tag: i32) -> Result<(i32, i32, i64)> {
        let (_, status) = self.run(RecvFrom::new(data, source, tag))?;
        Ok((status.source, status.tag, status.count))
    }
}
