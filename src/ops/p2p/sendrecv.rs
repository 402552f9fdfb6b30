//! `MPI_Sendrecv`, which has only a blocking mode.

use bytemuck::Pod;

use super::envelope;
use super::recv::Room;
use super::send::SendTo;
use crate::api;
use crate::comm::Communicator;
use crate::data::Buffer;
use crate::diagnostics::{self, Call};
use crate::error::{Error, Result};
use crate::ops::support::large::Elements;
use crate::request::status::Status;
use crate::request::{Blocking, scope};

impl Communicator {
    /// Sends `send` to `dest` and receives from `source` into `recv` at once, so that ranks in a ring do not wait for
    /// each other. It gives the received message's source, its tag, and its length in elements, in that order.
    ///
    /// To overlap the exchange with other work, start a [`SendTo`] and a [`RecvFrom`](crate::ops::RecvFrom) in a
    /// [`scope`].
    ///
    /// Calls `MPI_Sendrecv`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::send`] and [`Self::recv`].
    #[doc(alias = "MPI_Sendrecv")]
    #[track_caller]
    pub fn sendrecv<T: Pod>(
        &self,
        mut send: &[T],
        dest: i32,
        sendtag: i32,
        mut recv: &mut [T],
        source: i32,
        recvtag: i32,
    ) -> Result<(i32, i32, i64)> {
        const NAME: &str = "sendrecv";
        let guard = Call::to_begin(NAME)?;
        let to = envelope::outgoing(NAME, self, dest, sendtag)?;
        let from = envelope::incoming(NAME, self, source, recvtag)?;
        let outgoing = Buffer::span(&mut send);
        let incoming = Buffer::span(&mut recv);
        // It keeps any datatypes until the call has returned.
        let mut mode = Blocking::<Error>::new(&guard, NAME);
        let sent = Elements::of::<T, _>(&mut mode, outgoing.len)?;
        let room = Room::of_buffer(&mut mode, incoming)?;
        let received = room.elements;
        if room.needs_probe() {
            // The receive looks at the message first, which one call cannot do.
            return scope(|s| {
                let sending = s.start(self, SendTo::new(send, dest, sendtag))?;
                let received = self.recv(recv, source, recvtag);
                sending.wait()?;
                received
            });
        }
        macro_rules! call {
            ($procedure:ident) => {
                // SAFETY: the envelopes are checked, the buffers are borrowed, and the call fills the status.
                unsafe {
                    Status::of::<T>(&guard, |raw| {
                        api::$procedure(
                            outgoing.source(),
                            sent.count as _,
                            sent.datatype,
                            to.peer,
                            to.tag,
                            room.start,
                            received.count as _,
                            received.datatype,
                            from.peer,
                            from.tag,
                            self.as_raw(),
                            raw,
                        )
                    })
                }
            };
        }
        let called = if sent.is_large || received.is_large { call!(MPI_Sendrecv_c) } else { call!(MPI_Sendrecv) };
        let status = called.map_err(|error| Error::from_api(NAME, error))?;
        let len = status.whole_len(NAME, size_of::<T>())?;
        if guard.is_recorded() {
            let sent = if to.has_null_peer() { 0 } else { outgoing.len };
            diagnostics::add_bytes((sent + len) * size_of::<T>());
        }
        Ok((status.source, status.tag, status.count))
    }
}
