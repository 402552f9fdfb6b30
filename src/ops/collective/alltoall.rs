//! `MPI_Alltoall`.

use bytemuck::Pod;

use crate::comm::Communicator;
use crate::comm::acceleration::Collective;
use crate::data::{Buffer, BufferMut, Span};
use crate::error::{Error, Result};
use crate::library::Defect;
use crate::ops::accelerated::Accelerated;
use crate::ops::support::checks;
use crate::ops::support::exchange::{Exchange, send_from_a_copy, source_or_in_place};
use crate::ops::support::large::Elements;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};
use crate::shared_memory::Buffers;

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
    const IS_ACCELERABLE: bool = true;

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let (send, recv) = self.buffers.spans();
        if send.is_some_and(|send| send.len != recv.len || !send.len.is_multiple_of(comm.size() as usize)) {
            return Err(Error::InvalidBuffer.into());
        }
        let block = checks::block_of(Self::NAME, recv.len, comm)?;
        mode.declare(|call| call.elements::<B::Item>(block));
        if let Some(mut accelerated) = Accelerated::find::<M>(comm, Collective::Alltoall)?
            && accelerated.takes_alltoall(recv.len * size_of::<B::Item>())?
        {
            // SAFETY: the caller leaves the buffers alone, and what the ranks send is initialised.
            let buffers = unsafe { Buffers::new(send.map(|send| send.bytes()), recv.bytes_mut()) };
            return Ok(accelerated.alltoall(buffers)?);
        }
        let overflows = block > M::int_limit() / size_of::<B::Item>();
        if !M::IS_BLOCKING && send.is_none() && overflows && Defect::LargeStarted.is_present() {
            M::leave_fast_path()?;
            return send_from_a_copy(mode, recv, |mode, copy| post_blocks(comm, mode, Some(copy), recv, block));
        }
        post_blocks(comm, mode, send, recv, block)
    }

    gives_back_its_buffers!();
}

#[inline(always)]
fn post_blocks<T: Pod, M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    send: Option<Span<T>>,
    recv: Span<T>,
    block: usize,
) -> Posted<M> {
    let Elements { count, datatype, is_large } = Elements::of_blocks::<T, M>(mode, block, comm.size() as usize)?;
    post!(
        mode, comm, (source_or_in_place(send), count as _, datatype, recv.target(), count as _, datatype),
        [MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init],
        if is_large => [MPI_Alltoall_c, MPI_Ialltoall_c, MPI_Alltoall_init_c]
    )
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
    pub fn alltoall<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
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
    pub fn alltoall_inplace<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        self.execute(&mut Alltoall::in_place(data))
    }
}
