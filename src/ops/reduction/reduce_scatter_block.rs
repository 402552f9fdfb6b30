//! `MPI_Reduce_scatter_block`.

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Reduction};
use crate::engine::{Description, Operation};
use crate::error::{Error, Result};
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Combines all ranks' values element by element, and gives each rank an equal part of the result. Collective.
///
/// The C call is `MPI_Reduce_scatter_block`, `MPI_Ireduce_scatter_block` or `MPI_Reduce_scatter_block_init`, according
/// to the [mode](crate::ops).
///
/// # Errors
/// [`Error::InvalidBuffer`] unless `send` has as many elements as `recv` for each rank. Class `Op` if the reduction is
/// not defined for the element type.
#[doc(alias("MPI_Ireduce_scatter_block", "MPI_Reduce_scatter_block_init"))]
#[doc(alias("ireduce_scatter_block", "reduce_scatter_block_init"))]
#[derive(Debug)]
#[must_use]
pub struct ReduceScatterBlock<B, O> {
    buffers: B,
    op: O,
}

impl<S: Buffer, R: BufferMut, O> ReduceScatterBlock<(S, R), O> {
    /// Describes a reduce-scatter in which `send` has as many elements as `recv` for each rank.
    pub fn new(send: S, recv: R, op: O) -> Self {
        Self { buffers: (send, recv), op }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, O: Reduction<S::Item>> Operation for ReduceScatterBlock<(S, R), O> {
    type Output = (S, R);
    const NAME: &'static str = "reduce_scatter_block";
    const KIND: Kind = Kind::ReduceScatterBlock;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        if recv.len.checked_mul(comm.size_usize()) != Some(send.len) {
            return Err(Error::InvalidBuffer);
        }
        let description = Description::reduction(Self::KIND, Some(send), recv, recv.len, (self.op, Self::NAME))?;
        Ok(description.with_blocks(comm.size_usize()))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Combines all ranks' `send` element by element, cuts the result into equal blocks, and puts block `r` into the
    /// `recv` of rank `r`. For the nonblocking and persistent modes, use [`ReduceScatterBlock`].
    ///
    /// Calls `MPI_Reduce_scatter_block`. Collective.
    ///
    /// # Errors
    /// [`Error::InvalidBuffer`] unless `send` has as many elements as `recv` for each rank. Class `Op` if the reduction
    /// is not defined for the element type. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Reduce_scatter_block")]
    #[track_caller]
    #[inline]
    pub fn reduce_scatter_block<T: Plain>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>) -> Result<()> {
        self.execute(&mut ReduceScatterBlock::new(send, recv, op))
    }
}
