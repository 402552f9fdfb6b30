//! `MPI_Allgather`.

use bytemuck::Pod;

use crate::comm::Communicator;
use crate::comm::acceleration::Collective;
use crate::data::{Buffer, BufferMut};
use crate::error::Result;
use crate::ops::accelerated::Accelerated;
use crate::ops::support::checks;
use crate::ops::support::exchange::{Exchange, source_or_in_place};
use crate::ops::support::large::Elements;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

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
    const IS_ACCELERABLE: bool = true;

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let (send, recv) = self.buffers.spans();
        let block = match send {
            Some(send) => send.len,
            None => checks::block_of(Self::NAME, recv.len, comm)?,
        };
        checks::room(Self::NAME, "recv", recv.len, block, comm.size())?;
        mode.declare(|call| call.elements::<B::Item>(block));
        let bytes = block * size_of::<B::Item>();
        if let Some(mut accelerated) = Accelerated::find::<M>(comm, Collective::Allgather)?
            && accelerated.takes_allgather(bytes * comm.size() as usize)?
        {
            // SAFETY: the caller leaves the buffers alone, and what the ranks send is initialised.
            let (send, recv) = unsafe { (send.map(|send| send.bytes()), recv.bytes_mut()) };
            return Ok(accelerated.allgather(send, recv, &|rank| rank * bytes..(rank + 1) * bytes)?);
        }
        let Elements { count, datatype, is_large } =
            Elements::of_blocks::<B::Item, M>(mode, block, comm.size() as usize)?;
        post!(
            mode, comm, (source_or_in_place(send), count as _, datatype, recv.target(), count as _, datatype),
            [MPI_Allgather, MPI_Iallgather, MPI_Allgather_init],
            if is_large => [MPI_Allgather_c, MPI_Iallgather_c, MPI_Allgather_init_c]
        )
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
    pub fn allgather<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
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
    pub fn allgather_inplace<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        self.execute(&mut Allgather::in_place(data))
    }
}
