//! The receive of unknown length, as an operation.

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::comm::{envelope, inbox};
use crate::data::Span;
use crate::engine::{Description, Operation, Special};
use crate::error::Result;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;
use crate::request::status::Status;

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
    source: i32,
    tag: i32,
}

impl<T: Plain> RecvVec<T> {
    /// Describes a receive. `source` is a rank, [`Communicator::ANY_SOURCE`] or [`Communicator::PROC_NULL`], and `tag`
    /// may be [`Communicator::ANY_TAG`].
    pub fn new(source: i32, tag: i32) -> Self {
        Self { buffers: (Vec::new(), Status::NOTHING), source, tag }
    }
}

impl<T: Plain> Operation for RecvVec<T> {
    type Output = (Vec<T>, Status);
    const NAME: &'static str = "recv_vec";
    const KIND: Kind = Kind::RecvVec;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let from = envelope::incoming(Self::NAME, comm, self.source, self.tag)?;
        let description = Description::new::<T>(Self::KIND, None, Span::UNUSED, 0)?;
        Ok(description.with_envelope(from).with(Special::NewVector(inbox::new_vector::<T>)))
    }

    gives_back_its_buffers!();
}
