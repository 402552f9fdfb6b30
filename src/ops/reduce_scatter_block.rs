use bytemuck::Pod;

use super::form::post;
use super::reduce_scatter::{Route, one_root_at_a_time};
use super::{Buffer, BufferMut, Form, Operation};
use crate::{Communicator, Error, Reduction, Result};

/// Combines all ranks' values element by element, and gives each rank an equal part of the result. Collective.
#[doc(alias("MPI_Ireduce_scatter_block", "MPI_Reduce_scatter_block_init"))]
#[doc(alias("ireduce_scatter_block", "reduce_scatter_block_init"))]
#[derive(Debug)]
#[must_use]
pub struct ReduceScatterBlock<B, O> {
    buffers: B,
    op: O,
}

impl<S: Buffer, R: BufferMut, O> ReduceScatterBlock<(S, R), O> {
    /// `send` has as many elements as `recv` for each rank. Else it gives [`Error::InvalidBuffer`].
    pub fn new(send: S, recv: R, op: O) -> Self {
        Self { buffers: (send, recv), op }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, O: Reduction<S::Item>> Operation for ReduceScatterBlock<(S, R), O> {
    type Output = (S, R);
    const NAME: &'static str = "reduce_scatter_block";

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        if recv.len.checked_mul(comm.size() as usize) != Some(send.len) {
            return Err(Error::InvalidBuffer);
        }
        form.declare(|call| call.elements::<S::Item>(send.len));
        let op = self.op.resolve(Self::NAME, form)?;
        let Route::OneCall { large } = Route::choose::<F>(send.len, op) else {
            return one_root_at_a_time(comm, form, (send, recv), op, |_| recv.len);
        };
        post!(
            form, comm, (send.source(), recv.target(), recv.len as _, op.datatype, op.raw),
            [MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init],
            if large => [MPI_Reduce_scatter_block_c, MPI_Ireduce_scatter_block_c, MPI_Reduce_scatter_block_init_c]
        )
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`ReduceScatterBlock`].
    #[doc(alias = "MPI_Reduce_scatter_block")]
    #[inline]
    pub fn reduce_scatter_block<T: Pod>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>) -> Result<()> {
        self.execute(&mut ReduceScatterBlock::new(send, recv, op))
    }
}
