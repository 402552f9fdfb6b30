use bytemuck::Pod;

use super::form::post;
use super::reducing::{self, Piece};
use super::{Buffer, BufferMut, Exchange, Form, Operation};
use crate::{Communicator, Reduction, Result};

/// Combines all ranks' values element by element, and gives every rank the result. Collective.
#[doc(alias("MPI_Iallreduce", "MPI_Allreduce_init", "iallreduce", "allreduce_init"))]
#[derive(Debug)]
#[must_use]
pub struct Allreduce<B, O> {
    buffers: B,
    op: O,
}

impl<S: Buffer, R: BufferMut, O> Allreduce<(S, R), O> {
    /// Buffers of different lengths give [`InvalidBuffer`](crate::Error::InvalidBuffer).
    pub fn new(send: S, recv: R, op: O) -> Self {
        Self { buffers: (send, recv), op }
    }
}

impl<B: BufferMut, O> Allreduce<B, O> {
    /// The result replaces `data`.
    pub fn in_place(data: B, op: O) -> Self {
        Self { buffers: data, op }
    }
}

impl<B: Exchange, O: Reduction<B::Item>> Operation for Allreduce<B, O> {
    type Output = B;
    const NAME: &'static str = "allreduce";

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        reducing::elementwise(
            Self::NAME,
            form,
            self.buffers.spans(),
            self.op,
            #[inline(always)]
            |form, piece| {
                let Piece { send, recv, count, datatype, op, large } = piece;
                post!(
                    form, comm, (send, recv, count as _, datatype, op),
                    [MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init],
                    if large => [MPI_Allreduce_c, MPI_Iallreduce_c, MPI_Allreduce_init_c]
                )
            },
        )
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs an [`Allreduce`].
    #[doc(alias = "MPI_Allreduce")]
    #[inline(always)]
    pub fn allreduce<T: Pod>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>) -> Result<()> {
        self.execute(&mut Allreduce::new(send, recv, op))
    }

    /// Runs an [`Allreduce::in_place`].
    #[inline(always)]
    pub fn allreduce_inplace<T: Pod>(&self, data: &mut [T], op: impl Reduction<T>) -> Result<()> {
        self.execute(&mut Allreduce::in_place(data, op))
    }

    /// Runs an [`Allreduce`] of one value.
    #[inline]
    pub fn allreduce_scalar<T: Pod>(&self, value: T, op: impl Reduction<T>) -> Result<T> {
        self.run(Allreduce::new(&[value], &mut [value], op)).map(|(_, result)| result[0])
    }
}
