use std::cell::Cell;

use bytemuck::Pod;

use super::blocking::Blocking;
use super::{Buffer, SendTo, envelope, large};
use crate::lifecycle::Pass;
use crate::{Communicator, Error, Result, Status, api, checked, scope};

impl Communicator {
    /// Sends and receives at once, so that ranks in a ring do not wait for each other. Gives the received
    /// message's source, tag and count. To overlap it with other work, start the two halves.
    #[doc(alias = "MPI_Sendrecv")]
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
        let _pass = Pass::to_begin()?;
        if checked::is_on() {
            envelope::incoming(NAME, self, source, recvtag)?;
            return scope(|s| {
                s.start(self, SendTo::new(send, dest, sendtag)).and_then(|_| self.recv(recv, source, recvtag))
            });
        }
        let (dest, sendtag) = envelope::outgoing(NAME, self, dest, sendtag)?;
        let (source, recvtag) = envelope::incoming(NAME, self, source, recvtag)?;
        let [dest, source] = [dest, source].map(|peer| peer.unwrap_or(api::MPI_PROC_NULL));
        let send = Buffer::span(&mut send);
        let recv = Buffer::span(&mut recv);
        let status = Cell::new(Status::NOTHING);
        large::whole::<T, _>(&mut Blocking::<false>::new(NAME), send.len, |form, out| {
            large::whole::<T, _>(form, recv.len, |_, into| {
                macro_rules! call {
                    ($procedure:ident) => {
                        // SAFETY: inside the gate, with checked arguments and borrowed buffers.
                        unsafe {
                            Status::of::<T>(|raw| {
                                api::$procedure(
                                    send.source(),
                                    out.count as _,
                                    out.datatype,
                                    dest,
                                    sendtag,
                                    recv.target(),
                                    into.count as _,
                                    into.datatype,
                                    source,
                                    recvtag,
                                    self.as_raw(),
                                    raw,
                                )
                            })
                        }
                    };
                }
                let called = if out.large || into.large { call!(MPI_Sendrecv_c) } else { call!(MPI_Sendrecv) };
                called.map(|received| status.set(received)).map_err(|error| Error::from_api(NAME, error))
            })
        })?;
        let Status { source, tag, count } = status.get();
        Ok((source, tag, count))
    }
}
