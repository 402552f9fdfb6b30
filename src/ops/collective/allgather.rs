//! `MPI_Allgather`.

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::exchange::Exchange;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Gives every rank each rank's block, in rank order. The blocks are equally long. Collective.
///
/// The C call is `MPI_Allgather`, `MPI_Iallgather` or `MPI_Allgather_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Count` if `recv` is too short for all the blocks, or in place, if the length of `data` is no multiple of the
/// number of ranks.
#[doc(alias("MPI_Iallgather", "MPI_Allgather_init", "iallgather", "allgather_init"))]
#[derive(Debug)]
#[must_use]
pub struct Allgather<B> {
    buffers: B,
}

impl<S: Buffer, R: BufferMut> Allgather<(S, R)> {
    /// Describes an allgather in which `send` is this rank's block, and `recv` has room for all the blocks.
    pub fn new(send: S, recv: R) -> Self {
        Self { buffers: (send, recv) }
    }
}

impl<B: BufferMut> Allgather<B> {
    /// Describes an allgather with `MPI_IN_PLACE`. `data` is all the blocks, with this rank's already in its place.
    pub fn in_place(data: B) -> Self {
        Self { buffers: data }
    }
}

impl<B: Exchange> Operation for Allgather<B> {
    type Output = B;
    const NAME: &'static str = "allgather";
    const KIND: Kind = Kind::Allgather;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let (send, recv) = self.buffers.spans();
        let block = match send {
            Some(send) => send.len,
            None => checks::block_of(Self::NAME, recv.len, comm)?,
        };
        checks::room(Self::NAME, "recv", recv.len, block, comm.size())?;
        Ok(Description::new(Self::KIND, send, recv, block)?.with_blocks(comm.size_usize()))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Puts every rank's `send` into `recv` on every rank, one after another in rank order. `send` must be equally long
    /// on all ranks.
    ///
    /// For lengths that differ, use [`Self::allgatherv_vec`]. For the nonblocking and persistent modes, use
    /// [`Allgather`].
    ///
    /// Calls `MPI_Allgather`. Collective.
    ///
    /// # Errors
    /// Class `Count` if `recv` is too short for all the blocks. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Allgather")]
    #[track_caller]
    #[inline]
    pub fn allgather<T: Plain>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.execute(&mut Allgather::new(send, recv))
    }

    /// Takes `data` as one block for each rank, of which this rank has filled its own, and fills in the others' blocks.
    ///
    /// Calls `MPI_Allgather` with `MPI_IN_PLACE`. Collective.
    ///
    /// # Errors
    /// Class `Count` if the length of `data` is no multiple of the number of ranks. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn allgather_inplace<T: Plain>(&self, data: &mut [T]) -> Result<()> {
        self.execute(&mut Allgather::in_place(data))
    }
}
