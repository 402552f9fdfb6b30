//! Receiving a message of unknown length.

use super::fill::Room;
use crate::base::opaque::Opaque;
use crate::comm::Communicator;
use crate::data::Sendable;
use crate::diagnostics::Call;
use crate::error::Result;
use crate::ops::p2p::recv_matched::{Message, RecvMatched};
use crate::request::status::Status;

impl Communicator {
    /// Waits for a message of any length, and gives it as a new vector, with its status. `source` and `tag` may be
    /// wildcards. No other thread can take the message between the probe and the receive.
    /// [`RecvVec`](crate::ops::RecvVec) does the same without blocking.
    ///
    /// Calls `MPI_Mprobe` and `MPI_Mrecv`. Not collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// # let sending = world.start(cobre_mpi::ops::SendTo::new(vec![1.0; 3], 0, 7))?;
    /// let (values, status) = world.recv_vec::<f64>(cobre_mpi::Communicator::ANY_SOURCE, 7)?;
    /// println!("rank {} sent {} values", status.source, values.len());
    /// # assert_eq!((values, status.source), (sending.wait()?, 0));
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Rank` or `Tag` if `source` or `tag` is out of range. Class `Type` if the message is not a whole number of
    /// elements, or one of them is [not valid](Sendable). The message is then thrown away. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn recv_vec<T: Sendable>(&self, source: i32, tag: i32) -> Result<(Vec<T>, Status)> {
        // The guard keeps `Mpi` from ending between the two calls, which would lose the message.
        let _call = Call::to_begin("recv_vec")?;
        self.receive_whole(self.mprobe(source, tag)?)
    }

    /// Like [`Self::recv_vec`], but gives `None` at once if no such message has come.
    ///
    /// Calls `MPI_Improbe` and `MPI_Mrecv`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::recv_vec`].
    #[track_caller]
    pub fn try_recv_vec<T: Sendable>(&self, source: i32, tag: i32) -> Result<Option<(Vec<T>, Status)>> {
        let call = Call::to_begin("try_recv_vec")?;
        let Some(message) = self.improbe_in(&call, source, tag)? else { return Ok(None) };
        self.receive_whole(message).map(Some)
    }

    pub(super) fn receive_whole<T: Sendable>(&self, mut message: Message<Opaque<T>>) -> Result<(Vec<T>, Status)> {
        let status = message.status();
        let len = message.whole_len("recv_vec")?;
        let mut values = Vec::new();
        let room = Room::new("recv_vec", &mut values, len)?;
        // SAFETY: the message is that long.
        unsafe { room.fill(|room| self.run(RecvMatched::new(room, &mut message))) }?;
        Ok((values, status))
    }
}
