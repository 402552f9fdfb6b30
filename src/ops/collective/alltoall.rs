//! `MPI_Alltoall`.

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut};
use crate::engine::{Description, Operation};
use crate::error::{Error, Result};
use crate::ops::support::checks;
use crate::ops::support::exchange::Exchange;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Every rank sends its block number `r` to rank `r`, and gets one block from each rank. The blocks are equally long.
/// Collective.
///
/// The C call is `MPI_Alltoall`, `MPI_Ialltoall` or `MPI_Alltoall_init`, according to the [mode](crate::ops).
///
/// # Errors
/// [`Error::InvalidBuffer`] unless `send` and `recv` have the same length, which is a multiple of the number of ranks.
/// In place, class `Count` if the length is no such multiple.
#[doc(alias("MPI_Ialltoall", "MPI_Alltoall_init", "ialltoall", "alltoall_init"))]
#[derive(Debug)]
#[must_use]
pub struct Alltoall<B> {
    buffers: B,
}

impl<S: Buffer, R: BufferMut> Alltoall<(S, R)> {
    /// Describes an alltoall in which `send` and `recv` are each one block for each rank.
    pub fn new(send: S, recv: R) -> Self {
        Self { buffers: (send, recv) }
    }
}

impl<B: BufferMut> Alltoall<B> {
    /// Describes an alltoall with `MPI_IN_PLACE`. The blocks that arrive replace those that are sent.
    pub fn in_place(data: B) -> Self {
        Self { buffers: data }
    }
}

impl<B: Exchange> Operation for Alltoall<B> {
    type Output = B;
    const NAME: &'static str = "alltoall";
    const KIND: Kind = Kind::Alltoall;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let (send, recv) = self.buffers.spans();
        if send.is_some_and(|send| send.len != recv.len || !send.len.is_multiple_of(comm.size_usize())) {
            return Err(Error::InvalidBuffer);
        }
        let block = checks::block_of(Self::NAME, recv.len, comm)?;
        Ok(Description::new(Self::KIND, send, recv, block)?.with_blocks(comm.size_usize()))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Cuts `send` into one block for each rank, and sends block `r` to rank `r`. The block from rank `r` becomes block
    /// `r` of `recv`.
    ///
    /// For lengths that differ, use [`Self::alltoallv_vec`]. For the nonblocking and persistent modes, use
    /// [`Alltoall`].
    ///
    /// Calls `MPI_Alltoall`. Collective.
    ///
    /// # Errors
    /// [`Error::InvalidBuffer`] unless `send` and `recv` have the same length, which is a multiple of the number of
    /// ranks. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Alltoall")]
    #[track_caller]
    #[inline]
    pub fn alltoall<T: Plain>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.execute(&mut Alltoall::new(send, recv))
    }

    /// Does what [`Self::alltoall`] does in one buffer: the blocks that arrive replace those that are sent.
    ///
    /// Calls `MPI_Alltoall` with `MPI_IN_PLACE`. Collective.
    ///
    /// # Errors
    /// Class `Count` if the length of `data` is no multiple of the number of ranks. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn alltoall_inplace<T: Plain>(&self, data: &mut [T]) -> Result<()> {
        self.execute(&mut Alltoall::in_place(data))
    }
}
