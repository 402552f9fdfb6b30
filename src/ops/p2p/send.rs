//! `MPI_Send`, and the other modes of sending.

use crate::base::opaque::Opaque;
use crate::comm::Communicator;
use crate::comm::envelope;
use crate::data::{Buffer, Sendable};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Sends a message to one rank. Not collective.
///
/// A send is complete when its buffer may be reused. That can be before or after the matching receive begins, so a
/// program that depends on either may hang on another library.
///
/// The C call is `MPI_Send`, `MPI_Isend` or `MPI_Send_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Rank` if `dest` is neither a rank nor `PROC_NULL`. Class `Tag` if the library does not take the tag.
#[doc(alias("MPI_Isend", "MPI_Send_init", "isend", "send_init"))]
#[derive(Debug)]
#[must_use]
pub struct SendTo<B, const SYNCHRONOUS: bool = false> {
    buffers: B,
    dest: i32,
    tag: i32,
}

impl<B: Buffer> SendTo<B> {
    /// Describes a send of all of `data` to `dest`, which is a rank or [`Communicator::PROC_NULL`]. Every library takes
    /// tags from 0 to 32,767.
    pub fn new(data: B, dest: i32, tag: i32) -> Self {
        Self { buffers: data, dest, tag }
    }

    /// Makes the send synchronous: it is complete only once the matching receive has begun.
    ///
    /// The C call is then `MPI_Ssend`, `MPI_Issend` or `MPI_Ssend_init`.
    #[doc(alias("MPI_Issend", "MPI_Ssend_init", "issend", "ssend_init"))]
    pub fn synchronous(self) -> SendTo<B, true> {
        SendTo { buffers: self.buffers, dest: self.dest, tag: self.tag }
    }
}

impl<B: Buffer, const SYNCHRONOUS: bool> Operation for SendTo<B, SYNCHRONOUS> {
    type Output = B;
    const NAME: &'static str = if SYNCHRONOUS { "ssend" } else { "send" };
    const KIND: Kind = if SYNCHRONOUS { Kind::Ssend } else { Kind::Send };

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let to = envelope::outgoing(Self::NAME, comm, self.dest, self.tag)?;
        Description::send(Self::KIND, self.buffers.span(), to)
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Sends `data` to the rank `dest`, and returns when `data` may be reused.
    ///
    /// A long message usually waits for its receive, and a short one usually does not. Rely on neither: for ranks that
    /// send to each other, use [`Self::sendrecv`] or a nonblocking [`SendTo`]. Every library takes tags from 0 to
    /// 32,767.
    ///
    /// Calls `MPI_Send`. Not collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// const TAG: i32 = 7;
    /// if world.rank() == 1 {
    ///     world.send(&[1.5, 2.5], 0, TAG)?;
    /// } else if world.rank() == 0 && world.size() > 1 {
    ///     // The buffer may be longer than the message.
    ///     let mut values = [0.0; 10];
    ///     let (source, _tag, count) = world.recv(&mut values, 1, TAG)?;
    ///     assert_eq!((source, count), (1, 2));
    /// }
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Rank` if `dest` is neither a rank nor [`Self::PROC_NULL`]. Class `Tag` if the library does not take the
    /// tag. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Send")]
    #[track_caller]
    #[inline]
    pub fn send<T: Sendable>(&self, data: &[T], dest: i32, tag: i32) -> Result<()> {
        self.execute(&mut SendTo::new(Opaque::slice(data), dest, tag))
    }

    /// Sends `data` to the rank `dest`, and returns only once that rank has begun to receive it.
    ///
    /// Calls `MPI_Ssend`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::send`].
    #[doc(alias = "MPI_Ssend")]
    #[track_caller]
    #[inline]
    pub fn ssend<T: Sendable>(&self, data: &[T], dest: i32, tag: i32) -> Result<()> {
        self.execute(&mut SendTo::new(Opaque::slice(data), dest, tag).synchronous())
    }

    /// Sends a copy of `data` to the rank `dest`, and returns at once, whether or not that rank is receiving.
    ///
    /// There is no buffer to attach. The copy is freed during some later call, once it has gone, and `MPI_Finalize`
    /// waits for it. So a rank that sends faster than its peer receives uses more and more memory.
    ///
    /// This does what `MPI_Bsend` does, by `MPI_Isend`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::send`]. Each copy that has not gone counts towards the library's
    /// [limit on requests](crate::request), beyond which the error is of class `Request`.
    #[doc(alias("MPI_Bsend", "MPI_Ibsend", "MPI_Buffer_attach"))]
    #[track_caller]
    pub fn bsend<T: Sendable>(&self, data: &[T], dest: i32, tag: i32) -> Result<()> {
        self.start(SendTo::new(Opaque::slice(data).to_vec(), dest, tag)).map(drop)
    }

    /// Sends `data` to the rank `dest`, which has already started its receive.
    ///
    /// This does what `MPI_Rsend` does, by `MPI_Send`, as the standard allows. So it is still right if the receive comes
    /// late, which in C is undefined. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::send`].
    #[doc(alias = "MPI_Rsend")]
    #[track_caller]
    #[inline]
    pub fn rsend<T: Sendable>(&self, data: &[T], dest: i32, tag: i32) -> Result<()> {
        self.send(data, dest, tag)
    }
}
