use bytemuck::Pod;

use super::buffer::source_or_in_place;
use super::form::post;
use super::{Buffer, BufferMut, Exchange, Form, Operation, checks, large};
use crate::{Communicator, Result};

/// Gives every rank each rank's block, in rank order. The blocks are equally long. Collective.
#[doc(alias("MPI_Iallgather", "MPI_Allgather_init", "iallgather", "allgather_init"))]
#[derive(Debug)]
#[must_use]
pub struct Allgather<B> {
    buffers: B,
}

impl<S: Buffer, R: BufferMut> Allgather<(S, R)> {
    /// `recv` has room for all the blocks.
    pub fn new(send: S, recv: R) -> Self {
        Self { buffers: (send, recv) }
    }
}

impl<B: BufferMut> Allgather<B> {
    /// `data` is all the blocks, with this rank's already in place.
    pub fn in_place(data: B) -> Self {
        Self { buffers: data }
    }
}

impl<B: Exchange> Operation for Allgather<B> {
    type Output = B;
    const NAME: &'static str = "allgather";

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let (send, recv) = self.buffers.spans();
        let block = send.map_or_else(|| checks::block_of(Self::NAME, recv.len, comm), |send| Ok(send.len))?;
        checks::room(Self::NAME, "recv", recv.len, block, comm.size())?;
        form.declare(|call| call.elements::<B::Item>(block));
        let send = source_or_in_place(send);
        let recv = recv.target();
        large::whole::<B::Item, F>(
            form,
            block,
            #[inline(always)]
            |form, run| {
                post!(
                    form, comm, (send, run.count as _, run.datatype, recv, run.count as _, run.datatype),
                    [MPI_Allgather, MPI_Iallgather, MPI_Allgather_init],
                    if run.large => [MPI_Allgather_c, MPI_Iallgather_c, MPI_Allgather_init_c]
                )
            },
        )
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs an [`Allgather`].
    #[doc(alias = "MPI_Allgather")]
    #[inline]
    pub fn allgather<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.execute(&mut Allgather::new(send, recv))
    }

    /// Runs an [`Allgather::in_place`].
    #[inline]
    pub fn allgather_inplace<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        self.execute(&mut Allgather::in_place(data))
    }
}
