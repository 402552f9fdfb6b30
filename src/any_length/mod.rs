//! Operations that find the lengths out for themselves. They take two steps, so they have only a blocking form.

mod collectives;
mod parts;
#[cfg(feature = "serde")]
mod values;

use bytemuck::Pod;
pub use parts::Parts;

use crate::ops::{Message, Raw, RecvMatched};
use crate::{Communicator, Error, MpiErrorClass, Result, Status};

/// A vector that MPI fills, with no zeros written first.
///
/// # Safety
/// If `fill` succeeds, it has written every element. It keeps nothing.
unsafe fn filled<T: Pod, R>(len: usize, fill: impl FnOnce(Raw<T>) -> Result<R>) -> Result<Vec<T>> {
    let mut all = Vec::with_capacity(len);
    // SAFETY: as for this function.
    unsafe {
        fill(Raw::new(all.as_mut_ptr(), len, ()))?;
        all.set_len(len);
    }
    Ok(all)
}

impl Communicator {
    /// Receives a message of any length. No other thread can take it between the look and the receive.
    /// One that is not a whole number of elements is an error, and is thrown away.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// # let sending = world.start(cobre_mpi::ops::SendTo::new(vec![1.0; 3], 0, 7))?;
    /// let (values, status) = world.recv_vec::<f64>(cobre_mpi::Communicator::ANY_SOURCE, 7)?;
    /// # assert_eq!((values, status.source), (sending.wait()?, 0));
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    pub fn recv_vec<T: Pod>(&self, source: i32, tag: i32) -> Result<(Vec<T>, Status)> {
        self.receive_whole(self.mprobe(source, tag)?)
    }

    /// Like [`Self::recv_vec`], but gives `None` if no such message has come.
    pub fn try_recv_vec<T: Pod>(&self, source: i32, tag: i32) -> Result<Option<(Vec<T>, Status)>> {
        self.improbe(source, tag)?.map(|message| self.receive_whole(message)).transpose()
    }

    fn receive_whole<T: Pod>(&self, mut message: Message<T>) -> Result<(Vec<T>, Status)> {
        let status = message.status();
        let Ok(len) = usize::try_from(status.count) else {
            let problem =
                format_args!("rank {}'s message is not made of {}-byte elements", status.source, size_of::<T>());
            return Err(Error::invalid(MpiErrorClass::Type, "recv_vec", problem));
        };
        // SAFETY: the message is that long.
        Ok((unsafe { filled(len, |room| self.run(RecvMatched::new(room, &mut message))) }?, status))
    }
}
