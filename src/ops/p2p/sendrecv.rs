//! `MPI_Sendrecv`, which has only a blocking mode.

use crate::base::plain::Plain;
use crate::comm::{Communicator, envelope};
use crate::data::Buffer;
use crate::engine::{self, Description};
use crate::error::Result;
use crate::request::Kind;
use crate::request::status::Status;

impl Communicator {
    /// Sends `send` to `dest` and receives from `source` into `recv` at once, so that ranks in a ring do not wait for
    /// each other. It gives the received message's source, its tag, and its length in elements, in that order.
    ///
    /// To overlap the exchange with other work, start a [`SendTo`](crate::ops::SendTo) and a [`RecvFrom`](crate::ops::RecvFrom) in a
    /// [`scope`](crate::scope).
    ///
    /// Calls `MPI_Sendrecv`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::send`] and [`Self::recv`].
    #[doc(alias = "MPI_Sendrecv")]
    #[track_caller]
    pub fn sendrecv<T: Plain>(
        &self,
        mut send: &[T],
        dest: i32,
        sendtag: i32,
        mut recv: &mut [T],
        source: i32,
        recvtag: i32,
    ) -> Result<(i32, i32, i64)> {
        const NAME: &str = "sendrecv";
        let send = Description::send(Kind::Send, send.span(), envelope::outgoing(NAME, self, dest, sendtag)?)?;
        let receive = Description::receive(recv.span(), envelope::incoming(NAME, self, source, recvtag)?)?;
        // SAFETY: both buffers stay borrowed.
        let message = unsafe { engine::sendrecv(self, &send, &receive) }?;
        if let Some(header) = message {
            header.check_is_whole(NAME, size_of::<T>())?;
        }
        let Status { source, tag, count } = Status::of::<T>(message);
        Ok((source, tag, count))
    }
}
