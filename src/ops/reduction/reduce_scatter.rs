//! `MPI_Reduce_scatter`.

use std::iter;

use bytemuck::Pod;

use super::pieces;
use crate::base::blocks::{Blocks, Index};
use crate::base::scratch::Scratch;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, RawOp, Reduction, Span};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

/// Combines all ranks' values element by element, and gives each rank `r` the next `counts[r]` elements of the result.
/// Collective.
///
/// The C call is `MPI_Reduce_scatter`, `MPI_Ireduce_scatter` or `MPI_Reduce_scatter_init`, according to the
/// [mode](crate::ops).
///
/// # Errors
/// Class `Count` unless there is a count for each rank, none is negative, they add up to the length of `send`, and
/// `recv` is as long as this rank's count. Class `Op` if the reduction is not defined for the element type.
#[doc(alias("MPI_Ireduce_scatter", "MPI_Reduce_scatter_init", "ireduce_scatter", "reduce_scatter_init"))]
#[derive(Debug)]
#[must_use]
pub struct ReduceScatter<'a, B, I, O> {
    buffers: B,
    counts: &'a [I],
    op: O,
}

impl<'a, S: Buffer, R: BufferMut, I: Index, O> ReduceScatter<'a, (S, R), I, O> {
    /// Describes a reduce-scatter. The counts add up to the length of `send`, and `recv` is as long as this rank's
    /// count.
    pub fn new(send: S, recv: R, counts: &'a [I], op: O) -> Self {
        Self { buffers: (send, recv), counts, op }
    }
}

impl<S, R, I, O> Operation for ReduceScatter<'_, (S, R), I, O>
where
    S: Buffer,
    R: BufferMut<Item = S::Item>,
    I: Index,
    O: Reduction<S::Item>,
{
    type Output = (S, R);
    const NAME: &'static str = "reduce_scatter";

    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let zeros = Scratch::collect(iter::repeat_n(I::default(), self.counts.len()));
        let blocks = Blocks { counts: self.counts, displs: &zeros };
        checks::read_blocks(Self::NAME, "send", comm, blocks, usize::MAX)?;
        let total = self.counts.iter().fold(0_usize, |total, count| total.saturating_add(count.widen()));
        checks::length(Self::NAME, "send", send.len, total)?;
        checks::length(Self::NAME, "recv", recv.len, blocks.count(comm.rank() as usize))?;

        mode.declare(|call| {
            let counts = Vec::from_iter(self.counts.iter().map(|count| pieces::scalars::<_, O>(count.widen())));
            let scalars = Blocks { counts: &counts, displs: &vec![0; counts.len()] };
            call.elements::<O::Scalar>(counts.iter().sum()).counts(scalars)
        });
        let op = pieces::resolve(mode, Self::NAME, self.op)?;
        let ScatterRoute::OneCall { is_large } = ScatterRoute::choose::<M>(total, op) else {
            return one_root_at_a_time(comm, mode, send, recv, op, |rank| blocks.count(rank));
        };
        if op.per_element == 1 {
            return one_call(comm, mode, send, recv, op, blocks, is_large);
        }
        let counts = Vec::from_iter(self.counts.iter().map(|count| op.count(count.widen())));
        one_call(comm, mode, send, recv, op, Blocks { counts: &counts, displs: &vec![0; counts.len()] }, is_large)
    }

    gives_back_its_buffers!();
}

#[inline(always)]
fn one_call<T: Pod, M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    send: Span<T>,
    recv: Span<T>,
    op: RawOp,
    blocks: Blocks<'_, impl Index>,
    is_large: bool,
) -> Posted<M> {
    blocks.with_arrays(mode, is_large, |mode, arrays| {
        post!(
            mode, comm, (send.source(), recv.target(), arrays.counts(), op.datatype, op.op),
            [MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init],
            if is_large => [MPI_Reduce_scatter_c, MPI_Ireduce_scatter_c, MPI_Reduce_scatter_init_c]
        )
    })
}

/// Libraries add the counts up in the type that they came in, so the total decides.
pub(super) enum ScatterRoute {
    OneCall { is_large: bool },
    OneRootAtATime,
}

impl ScatterRoute {
    #[inline(always)]
    pub(super) fn choose<M: Mode>(total: usize, op: RawOp) -> Self {
        let is_large = op.count(total) > M::int_limit();
        if is_large && (op.is_user_defined || !M::has_large_counts()) {
            return Self::OneRootAtATime;
        }
        Self::OneCall { is_large }
    }
}

#[inline(always)]
pub(super) fn one_root_at_a_time<T: Pod, M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    send: Span<T>,
    recv: Span<T>,
    op: RawOp,
    count: impl Fn(usize) -> usize,
) -> Posted<M> {
    M::leave_fast_path()?;
    let mut start = 0;
    for root in 0..comm.size() {
        let end = start + count(root as usize);
        let received = if comm.rank() == root { Some(recv) } else { None };
        pieces::to_root(comm, mode, Some(send.part(start..end)), received, op.without_stand_in(), root)?;
        start = end;
    }
    Ok(())
}

impl Communicator {
    /// Combines all ranks' `send` element by element, and puts the next `counts[r]` elements of the result into the
    /// `recv` of each rank `r`. All ranks give the same counts. For the nonblocking and persistent modes, use
    /// [`ReduceScatter`].
    ///
    /// Calls `MPI_Reduce_scatter`. Collective.
    ///
    /// # Errors
    /// Class `Count` unless there is a count for each rank, none is negative, they add up to the length of `send`, and
    /// `recv` is as long as this rank's count. Class `Op` if the reduction is not defined for the element type. Also
    /// the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Reduce_scatter")]
    #[track_caller]
    pub fn reduce_scatter<T: Pod>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[i32],
        op: impl Reduction<T>,
    ) -> Result<()> {
        self.execute(&mut ReduceScatter::new(send, recv, counts, op))
    }

    /// Does what [`Self::reduce_scatter`] does, with `usize` counts, which may be of any size.
    ///
    /// Calls `MPI_Reduce_scatter` or `MPI_Reduce_scatter_c`. Where neither will do, it calls `MPI_Reduce` for each
    /// rank. Collective.
    ///
    /// # Errors
    /// Those of [`Self::reduce_scatter`].
    #[doc(alias = "MPI_Reduce_scatter_c")]
    #[track_caller]
    pub fn reduce_scatter_large<T: Pod>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        op: impl Reduction<T>,
    ) -> Result<()> {
        self.execute(&mut ReduceScatter::new(send, recv, counts, op))
    }
}
