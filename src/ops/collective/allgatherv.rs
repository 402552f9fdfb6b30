//! `MPI_Allgatherv`.

use std::ops::Range;

use bytemuck::Pod;

use crate::base::blocks::{Blocks, Index, prefix_displs};
use crate::comm::Communicator;
use crate::comm::acceleration::Collective;
use crate::data::{Buffer, BufferMut, Span, datatype};
use crate::error::Result;
use crate::library;
use crate::ops::accelerated::Accelerated;
use crate::ops::support::alltoallw::{self, BlocksIn};
use crate::ops::support::checks;
use crate::ops::support::exchange::{Exchange, source_or_in_place};
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

/// Gives every rank each rank's block, where the blocks differ in length. Collective.
///
/// Rank `r`'s block is `recv[displs[r]..][..counts[r]]`. Blocks may lie in any order but must not overlap, and what
/// lies between them is left alone. All ranks give the same counts, as the same [`Index`] type.
///
/// The C call is `MPI_Allgatherv`, `MPI_Iallgatherv` or `MPI_Allgatherv_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Count` unless there is one count and one displacement for each rank, and none is negative. Class `Buffer` if
/// a block reaches past the end of its buffer, or two blocks overlap. Class `Count` if `send` is not as long as this
/// rank's block.
#[doc(alias("MPI_Iallgatherv", "MPI_Allgatherv_init", "iallgatherv", "allgatherv_init"))]
#[derive(Debug)]
#[must_use]
pub struct Allgatherv<'a, B, I> {
    buffers: B,
    blocks: Blocks<'a, I>,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> Allgatherv<'a, (S, R), I> {
    /// Describes an allgatherv in which `send` is this rank's block.
    pub fn new(send: S, recv: R, counts: &'a [I], displs: &'a [I]) -> Self {
        Self { buffers: (send, recv), blocks: Blocks { counts, displs } }
    }
}

impl<'a, B: BufferMut, I: Index> Allgatherv<'a, B, I> {
    /// Describes an allgatherv with `MPI_IN_PLACE`. This rank's block is already in its place in `data`.
    pub fn in_place(data: B, counts: &'a [I], displs: &'a [I]) -> Self {
        Self { buffers: data, blocks: Blocks { counts, displs } }
    }
}

impl<B: Exchange, I: Index> Operation for Allgatherv<'_, B, I> {
    type Output = B;
    const NAME: &'static str = "allgatherv";
    const IS_ACCELERABLE: bool = true;

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let (send, mut recv) = self.buffers.spans();
        let mut blocks = self.blocks;
        let zero = [I::default()];
        let mut is_large = false;
        if !blocks.are_ordinary::<M>(comm, recv.len) {
            M::leave_fast_path()?;
            checks::written_blocks(Self::NAME, "recv", comm, blocks, recv.len)?;
            if comm.size() == 1 {
                // For `Defect::LoneAllgatherv`.
                recv = recv.part(blocks.range(0));
                blocks.displs = &zero;
            }
            is_large = !blocks.fit_ints();
        }
        if let Some(send) = send {
            checks::length(Self::NAME, "send", send.len, blocks.count(comm.rank() as usize))?;
        }
        mode.declare(|call| call.blocks::<B::Item, I>().counts(blocks));
        let element = size_of::<B::Item>();
        if let Some(mut accelerated) = Accelerated::find::<M>(comm, Collective::Allgatherv)?
            && accelerated.takes_allgather(blocks.by_rank().map(|(_, count)| count * element).sum())?
        {
            // SAFETY: the caller leaves the buffers alone, and what the ranks send is initialised.
            let (send, recv) = unsafe { (send.map(|send| send.bytes()), recv.bytes_mut()) };
            let block = |rank| blocks.range(rank).start * element..blocks.range(rank).end * element;
            return Ok(accelerated.allgather(send, recv, &block)?);
        }
        // SAFETY: the blocks are checked, and the caller leaves the buffers alone.
        unsafe {
            if is_large && !M::has_large_counts() {
                return post_without_large_counts(comm, mode, send, recv, blocks);
            }
            post_named_call(comm, mode, send, recv, blocks, is_large)
        }
    }

    gives_back_its_buffers!();
}

/// # Safety
/// The blocks are checked, and the caller leaves the buffers alone until the call is complete.
#[inline(always)]
unsafe fn post_named_call<T: Pod, M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    send: Option<Span<T>>,
    recv: Span<T>,
    blocks: Blocks<'_, impl Index>,
    is_large: bool,
) -> Posted<M> {
    let count = send.map_or(0, |send| send.len);
    let datatype = datatype::of::<T>(mode.guard())?;
    let send = source_or_in_place(send);
    blocks.with_arrays(
        mode,
        is_large,
        #[inline(always)]
        |mode, arrays| {
            post!(
                mode, comm, (send, count as _, datatype, recv.target(), arrays.counts(), arrays.displs(), datatype),
                [MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init],
                if arrays.is_large => [MPI_Allgatherv_c, MPI_Iallgatherv_c, MPI_Allgatherv_init_c]
            )
        },
    )
}

/// The route depends on the total alone, which every rank knows.
///
/// # Safety
/// As for [`post_named_call`].
#[cold]
unsafe fn post_without_large_counts<T: Pod, M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    send: Option<Span<T>>,
    recv: Span<T>,
    blocks: Blocks<'_, impl Index>,
) -> Posted<M> {
    let ranges = Vec::from_iter((0..comm.size() as usize).map(|rank| blocks.range(rank)));
    let total: usize = ranges.iter().map(Range::len).sum();
    // SAFETY: the ranges are the checked blocks.
    unsafe {
        if total > library::int_limit() {
            post_as_alltoallw(comm, mode, send, recv, &ranges)
        } else {
            post_into_a_packed_copy(comm, mode, send, recv, &ranges)
        }
    }
}

/// # Safety
/// As for [`post_named_call`], with each rank's block in `ranges`.
unsafe fn post_as_alltoallw<T: Pod, M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    send: Option<Span<T>>,
    recv: Span<T>,
    ranges: &[Range<usize>],
) -> Posted<M> {
    let rank = comm.rank() as usize;
    let own = recv.part(ranges[rank].clone());
    let is_in_place = |peer| peer == rank && send.is_none();
    // Open MPI takes equal addresses for `MPI_IN_PLACE`, so this receives only into what follows a first block.
    let skipped = if send.is_none() && ranges[rank].start == 0 { own.len } else { 0 };
    let sent = |peer| if is_in_place(peer) { 0..0 } else { 0..own.len };
    let received = |peer: usize| {
        let block = &ranges[peer];
        if is_in_place(peer) || block.is_empty() { 0..0 } else { block.start - skipped..block.end - skipped }
    };
    let send = BlocksIn { buffer: send.unwrap_or(own), block: &sent };
    let recv = BlocksIn { buffer: recv.part(skipped..recv.len), block: &received };
    // SAFETY: the blocks lie in the buffers, which the caller leaves alone.
    unsafe { alltoallw::post_to_ranks(comm, mode, send, recv) }
}

/// For when only this rank's displacements are too large. It makes the same call as its peers, into a packed copy.
///
/// # Safety
/// As for [`post_named_call`], with each rank's block in `ranges`.
unsafe fn post_into_a_packed_copy<T: Pod, M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    send: Option<Span<T>>,
    recv: Span<T>,
    ranges: &[Range<usize>],
) -> Posted<M> {
    let counts = Vec::from_iter(ranges.iter().map(Range::len));
    let packed = Blocks { counts: &counts, displs: &prefix_displs(&counts) };
    let mut copy = bytemuck::zeroed_vec::<T>(counts.iter().sum());
    let copy_span = copy.span();
    let in_recv = Vec::from_iter(ranges.iter().map(|range| recv.part(range.clone())));
    let in_copy = Vec::from_iter((0..ranges.len()).map(|rank| copy_span.part(packed.range(rank))));
    if send.is_none() {
        let own = in_recv[comm.rank() as usize];
        let own_in_copy = in_copy[comm.rank() as usize];
        // SAFETY: one block, in `recv` and in the copy, which the mode keeps alive.
        mode.before(move || unsafe { own_in_copy.copy_from(own) });
    }
    // SAFETY: the packed blocks fill the copy.
    unsafe { post_named_call(comm, mode, send, copy_span, packed, false) }?;
    mode.after(move || {
        for (block, block_in_copy) in in_recv.iter().zip(&in_copy) {
            // SAFETY: one block, in `recv` and in the copy, which the mode keeps alive.
            unsafe { block.copy_from(*block_in_copy) };
        }
    });
    mode.keep(copy);
    Ok(())
}

impl Communicator {
    /// Puts the `send` of each rank `r` at `recv[displs[r]..][..recvcounts[r]]` on every rank. All ranks give the same
    /// counts. The blocks may lie in any order, and what lies between them is left alone.
    ///
    /// [`Self::allgatherv_vec`] works the counts out for you. For the nonblocking and persistent modes, use
    /// [`Allgatherv`].
    ///
    /// Calls `MPI_Allgatherv`. Collective.
    ///
    /// # Errors
    /// Class `Count` unless there is one count and one displacement for each rank, and none is negative. Class `Buffer`
    /// if a block reaches past the end of its buffer, or two blocks overlap. Class `Count` if `send` is not as long as
    /// this rank's block. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Allgatherv")]
    #[track_caller]
    #[inline(always)]
    pub fn allgatherv<T: Pod>(&self, send: &[T], recv: &mut [T], recvcounts: &[i32], displs: &[i32]) -> Result<()> {
        self.execute(&mut Allgatherv::new(send, recv, recvcounts, displs))
    }

    /// Does what [`Self::allgatherv`] does, with `usize` counts and displacements, which may be of any size. All ranks
    /// must use this method.
    ///
    /// Calls `MPI_Allgatherv` or `MPI_Allgatherv_c`. A library without large counts gets an `MPI_Alltoallw` instead, if
    /// the total is over 2^31 - 1. Collective.
    ///
    /// # Errors
    /// Those of [`Self::allgatherv`].
    #[doc(alias = "MPI_Allgatherv_c")]
    #[track_caller]
    #[inline]
    pub fn allgatherv_large<T: Pod>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        displs: &[usize],
    ) -> Result<()> {
        self.execute(&mut Allgatherv::new(send, recv, counts, displs))
    }
}
