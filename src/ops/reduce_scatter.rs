use std::iter;

use bytemuck::Pod;

use super::form::post;
use super::{Buffer, BufferMut, Form, Index, Operation, Span, checks, reducing};
use crate::blocks::Blocks;
use crate::reduction::Reducer;
use crate::scratch::Scratch;
use crate::{Communicator, Reduction, Result};

/// Combines all ranks' values element by element, and gives rank `r` the next `counts[r]` of the result. Collective.
#[doc(alias("MPI_Ireduce_scatter", "MPI_Reduce_scatter_init", "ireduce_scatter", "reduce_scatter_init"))]
#[derive(Debug)]
#[must_use]
pub struct ReduceScatter<'a, B, I, O> {
    buffers: B,
    counts: &'a [I],
    op: O,
}

impl<'a, S: Buffer, R: BufferMut, I: Index, O> ReduceScatter<'a, (S, R), I, O> {
    /// The counts add up to the length of `send`, and `recv` is as long as this rank's.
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

    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let zeros = Scratch::collect(iter::repeat_n(I::default(), self.counts.len()));
        let blocks = Blocks { counts: self.counts, displs: &zeros };
        checks::read_blocks(Self::NAME, "send", comm, blocks, usize::MAX)?;
        let total = self.counts.iter().fold(0_usize, |total, count| total.saturating_add(count.widen()));
        checks::length(Self::NAME, "send", send.len, total)?;
        checks::length(Self::NAME, "recv", recv.len, blocks.count(comm.rank() as usize))?;

        form.declare(|call| call.elements::<S::Item>(total).counts(blocks));
        let op = self.op.resolve(Self::NAME, form)?;
        let Route::OneCall { large } = Route::choose::<F>(total, op) else {
            return one_root_at_a_time(comm, form, (send, recv), op, |rank| blocks.count(rank));
        };
        blocks.with_arrays(form, large, |form, arrays| {
            post!(
                form, comm, (send.source(), recv.target(), arrays.counts(), op.datatype, op.raw),
                [MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init],
                if large => [MPI_Reduce_scatter_c, MPI_Ireduce_scatter_c, MPI_Reduce_scatter_init_c]
            )
        })
    }

    gives_back_its_buffers!();
}

/// Libraries add the counts up in the type that they came in, so the total decides.
pub(super) enum Route {
    OneCall { large: bool },
    OneRootAtATime,
}

impl Route {
    #[inline(always)]
    pub(super) fn choose<F: Form>(total: usize, op: Reducer) -> Self {
        match total > F::int_limit() {
            true if op.is_user_defined || !F::has_large_counts() => Self::OneRootAtATime,
            large => Self::OneCall { large },
        }
    }
}

#[cold]
pub(super) fn one_root_at_a_time<T: Pod, F: Form>(
    comm: &Communicator,
    form: &mut F,
    (send, recv): (Span<T>, Span<T>),
    op: Reducer,
    count: impl Fn(usize) -> usize,
) -> Result<()> {
    let mut end = 0;
    (0..if F::HURRIED { 0 } else { comm.size() }).try_for_each(|root| {
        let start = end;
        end += count(root as usize);
        reducing::to_root(comm, form, (Some(send.part(start..end)), (comm.rank() == root).then_some(recv)), op, root)
    })
}

impl Communicator {
    /// Runs a [`ReduceScatter`].
    #[doc(alias = "MPI_Reduce_scatter")]
    pub fn reduce_scatter<T: Pod>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[i32],
        op: impl Reduction<T>,
    ) -> Result<()> {
        self.execute(&mut ReduceScatter::new(send, recv, counts, op))
    }

    /// Runs a [`ReduceScatter`] with counts of any size.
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
