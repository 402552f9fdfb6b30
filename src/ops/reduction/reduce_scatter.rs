//! `MPI_Reduce_scatter`.

use crate::base::blocks::{Blocks, Index};
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Reduction};
use crate::engine::{AnyBlocks, Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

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
    const KIND: Kind = Kind::ReduceScatter;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let total = checks::total_of_counts(Self::NAME, comm, self.counts)?;
        checks::length(Self::NAME, "send", send.len, total)?;
        // The call takes no displacements.
        let blocks = Blocks { counts: self.counts, displs: self.counts };
        checks::length(Self::NAME, "recv", recv.len, blocks.count(comm.rank_usize()))?;
        let scalars = size_of::<S::Item>() / size_of::<O::Scalar>();
        let description = Description::reduction(Self::KIND, Some(send), recv, total, (self.op, Self::NAME))?;
        Ok(description.with_received(AnyBlocks::from(blocks).times(scalars)))
    }

    gives_back_its_buffers!();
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
    pub fn reduce_scatter<T: Plain>(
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
    pub fn reduce_scatter_large<T: Plain>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        op: impl Reduction<T>,
    ) -> Result<()> {
        self.execute(&mut ReduceScatter::new(send, recv, counts, op))
    }
}
