use bytemuck::Pod;

use super::buffer::source_or_in_place;
use super::form::post;
use super::{Buffer, BufferMut, Exchange, Form, Index, Operation, Span, alltoallw, checks};
use crate::blocks::Blocks;
use crate::{Communicator, Result, datatype, library};

/// Gives every rank each rank's block, where blocks differ in length. Collective.
///
/// Rank `r`'s block is `recv[displs[r]..][..counts[r]]`. Blocks may lie in any order but must not overlap, and
/// what lies between them is left alone. All ranks give the same counts, as the same [`Index`] type.
#[doc(alias("MPI_Iallgatherv", "MPI_Allgatherv_init", "iallgatherv", "allgatherv_init"))]
#[derive(Debug)]
#[must_use]
pub struct Allgatherv<'a, B, I> {
    buffers: B,
    blocks: Blocks<'a, I>,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> Allgatherv<'a, (S, R), I> {
    /// `send` is as long as this rank's block.
    pub fn new(send: S, recv: R, counts: &'a [I], displs: &'a [I]) -> Self {
        Self { buffers: (send, recv), blocks: Blocks { counts, displs } }
    }
}

impl<'a, B: BufferMut, I: Index> Allgatherv<'a, B, I> {
    /// This rank's block is already in its place in `data`.
    pub fn in_place(data: B, counts: &'a [I], displs: &'a [I]) -> Self {
        Self { buffers: data, blocks: Blocks { counts, displs } }
    }
}

impl<B: Exchange, I: Index> Operation for Allgatherv<'_, B, I> {
    type Output = B;
    const NAME: &'static str = "allgatherv";

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let (send, mut recv) = self.buffers.spans();
        let mut blocks = self.blocks;
        let zero = &[I::default()];
        if !blocks.are_ordinary::<F>(comm, recv.len) || matches!(blocks.displs, [lone] if lone.widen() != 0) {
            if F::HURRIED {
                return Ok(());
            }
            checks::written_blocks(Self::NAME, "recv", comm, blocks, recv.len)?;
            if comm.size() == 1 {
                // For `Defect::LoneAllgatherv`.
                (recv, blocks.displs) = (recv.part(blocks.range(0)), zero);
            }
        }
        if let Some(send) = send {
            checks::length(Self::NAME, "send", send.len, blocks.count(comm.rank() as usize))?;
        }
        form.declare(|call| call.blocks::<B::Item, I>().counts(blocks));
        let large = !F::HURRIED && !blocks.fit_ints();
        // SAFETY: the arguments are checked, and the rest is as for this function.
        unsafe {
            if large && !F::has_large_counts() {
                return Self::post_without_large_counts(comm, form, send, recv, blocks);
            }
            Self::post_named_call(comm, form, send, recv, blocks, large)
        }
    }

    gives_back_its_buffers!();
}

impl<B: Exchange, I: Index> Allgatherv<'_, B, I> {
    #[inline(always)]
    unsafe fn post_named_call(
        comm: &Communicator,
        form: &mut impl Form,
        send: Option<Span<B::Item>>,
        recv: Span<B::Item>,
        blocks: Blocks<'_, impl Index>,
        large: bool,
    ) -> Result<()> {
        let count = send.map_or(0, |send| send.len);
        let datatype = datatype::of::<B::Item>()?;
        let send = source_or_in_place(send);
        blocks.with_arrays(
            form,
            large,
            #[inline(always)]
            |form, arrays| {
                post!(
                    form, comm, (send, count as _, datatype, recv.target(), arrays.counts(), arrays.displs(), datatype),
                    [MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init],
                    if arrays.large => [MPI_Allgatherv_c, MPI_Iallgatherv_c, MPI_Allgatherv_init_c]
                )
            },
        )
    }

    /// The route depends on the total alone, which every rank knows. If that fits, only this rank's
    /// displacements are too large, and it makes the same call as its peers, into a packed copy.
    #[cold]
    unsafe fn post_without_large_counts(
        comm: &Communicator,
        form: &mut impl Form,
        send: Option<Span<B::Item>>,
        recv: Span<B::Item>,
        blocks: Blocks<'_, I>,
    ) -> Result<()> {
        let me = comm.rank() as usize;
        let counts = blocks.widened_counts();
        let total = counts.iter().sum();
        let own = recv.part(blocks.range(me));
        if total > library::int_limit() {
            // Open MPI takes equal addresses for `MPI_IN_PLACE`, so receive only into what follows a first block.
            let skipped = if send.is_none() && blocks.range(me).start == 0 { own.len } else { 0 };
            let is_idle = |peer| peer == me && send.is_none();
            let sent = (send.unwrap_or(own), |peer| if is_idle(peer) { 0..0 } else { 0..own.len });
            let received = (recv.part(skipped..recv.len), |peer| match blocks.range(peer) {
                block if is_idle(peer) || block.is_empty() => 0..0,
                block => block.start - skipped..block.end - skipped,
            });
            // SAFETY: as for this function.
            return unsafe { alltoallw::post(comm, form, sent, received) };
        }
        let mut copy = bytemuck::zeroed_vec::<B::Item>(total);
        let span = copy.span();
        let packed = Blocks { counts: &counts, displs: &crate::blocks::prefix_displs(&counts) };
        let pairs = pair_up((recv, blocks), (span, packed));
        // SAFETY: each pair is a block of `recv` and its place in the copy, which `form` keeps alive.
        unsafe {
            if send.is_none() {
                let place = pairs[me].1;
                form.before(move || place.copy_from(own));
            }
            Self::post_named_call(comm, form, send, span, packed, false)?;
            form.after(move || {
                for (block, place) in &pairs {
                    block.copy_from(*place);
                }
            });
        }
        form.keep(copy);
        Ok(())
    }
}

/// Each rank's block in two buffers.
fn pair_up<T: Pod>(
    (first, in_first): (Span<T>, Blocks<'_, impl Index>),
    (second, in_second): (Span<T>, Blocks<'_, usize>),
) -> Vec<(Span<T>, Span<T>)> {
    let ranks = 0..in_second.counts.len();
    ranks.map(|rank| (first.part(in_first.range(rank)), second.part(in_second.range(rank)))).collect()
}

impl Communicator {
    /// Runs an [`Allgatherv`].
    #[doc(alias = "MPI_Allgatherv")]
    #[inline(always)]
    pub fn allgatherv<T: Pod>(&self, send: &[T], recv: &mut [T], recvcounts: &[i32], displs: &[i32]) -> Result<()> {
        self.execute(&mut Allgatherv::new(send, recv, recvcounts, displs))
    }

    /// Runs an [`Allgatherv`] with counts and displacements of any size.
    #[doc(alias = "MPI_Allgatherv_c")]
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
