//! The receive of unknown length, as an operation.

use bytemuck::Pod;

use super::envelope;
use crate::comm::Communicator;
use crate::comm::inbox::Destination;
use crate::diagnostics::Envelope;
use crate::ops::support::macros::gives_back_its_buffers;
use crate::request::operation::Operation;
use crate::request::status::Status;
use crate::request::{Kind, Mode, Posted};

/// Receives a message of any length, and gives it as a new vector, with its [`Status`]. Not collective.
///
/// This is [`Communicator::recv_vec`] without blocking. It can be started alone or in a [`scope`](crate::scope), and
/// put into a [`PendingSet`](crate::PendingSet). It has no persistent mode.
///
/// ```
/// use cobre_mpi::ops::RecvVec;
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// # let (left, right) = (0, 0);
/// let arriving = world.start(RecvVec::<f64>::new(left, 0))?;
/// world.send(&[1.5, 2.5, 3.5], right, 0)?;
/// let (values, status) = arriving.wait()?;
/// assert_eq!((values.len(), status.source), (3, left));
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
///
/// MPI has no such call, so this crate looks for the message with `MPI_Iprobe`, and then calls `MPI_Improbe` and
/// `MPI_Imrecv`. Receives still get their messages in the order in which they were started. The search goes on during
/// all this rank's calls, collectives too, which are slower meanwhile. It does not go on in C code, or in a call that
/// another thread had already begun.
///
/// # Errors
/// Class `Rank` or `Tag` if `source` or `tag` is out of range. Class `Type` if the message is not a whole number of
/// elements, and class `NoMem` if there is no memory for it. The message is then thrown away.
#[derive(Debug)]
#[must_use]
pub struct RecvVec<T> {
    buffers: (Vec<T>, Status),
    envelope: Envelope,
}

impl<T: Pod> RecvVec<T> {
    /// Describes a receive. `source` is a rank, [`Communicator::ANY_SOURCE`] or [`Communicator::PROC_NULL`], and `tag`
    /// may be [`Communicator::ANY_TAG`].
    pub fn new(source: i32, tag: i32) -> Self {
        Self { buffers: (Vec::new(), Status::NOTHING), envelope: Envelope { peer: source, tag } }
    }
}

impl<T: Pod> Operation for RecvVec<T> {
    type Output = (Vec<T>, Status);
    const NAME: &'static str = "recv_vec";
    const KIND: Kind = Kind::ReceiveVec;

    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        M::leave_fast_path()?;
        let Envelope { peer, tag } = self.envelope;
        if M::IS_BLOCKING {
            // The vector that this replaces owns no memory.
            self.buffers = comm.recv_vec(peer, tag)?;
            return Ok(());
        }
        if !envelope::incoming(Self::NAME, comm, peer, tag)?.has_null_peer() {
            mode.leaves_to_inbox(comm, self.envelope, Self::KIND);
        }
        Ok(())
    }

    fn destination(&mut self) -> Destination {
        Destination::new_vector::<T>()
    }

    fn envelope(&self) -> Option<Envelope> {
        Some(self.envelope)
    }

    gives_back_its_buffers!();
}
