use bytemuck::Pod;

use super::buffer::source_or_in_place;
use super::form::post;
use super::{Buffer, BufferMut, Exchange, Form, Operation, Span, checks, large};
use crate::library::Defect;
use crate::{Communicator, Error, Result};

/// Every rank sends its block `r` to rank `r`, and gets one from each. The blocks are equally long. Collective.
#[doc(alias("MPI_Ialltoall", "MPI_Alltoall_init", "ialltoall", "alltoall_init"))]
#[derive(Debug)]
#[must_use]
pub struct Alltoall<B> {
    buffers: B,
}

impl<S: Buffer, R: BufferMut> Alltoall<(S, R)> {
    /// Both have the same length, a multiple of the number of ranks. Else it gives [`Error::InvalidBuffer`].
    pub fn new(send: S, recv: R) -> Self {
        Self { buffers: (send, recv) }
    }
}

impl<B: BufferMut> Alltoall<B> {
    /// The blocks that arrive replace those that are sent.
    pub fn in_place(data: B) -> Self {
        Self { buffers: data }
    }
}

impl<B: Exchange> Operation for Alltoall<B> {
    type Output = B;
    const NAME: &'static str = "alltoall";

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let (send, recv) = self.buffers.spans();
        if send.is_some_and(|send| send.len != recv.len || !send.len.is_multiple_of(comm.size() as usize)) {
            return Err(Error::InvalidBuffer);
        }
        let block = checks::block_of(Self::NAME, recv.len, comm)?;
        form.declare(|call| call.elements::<B::Item>(block));
        let overflows = block > F::int_limit() / size_of::<B::Item>();
        if F::BLOCKS || send.is_some() || !overflows || !Defect::LargeStarted.is_present() {
            return post_blocks(comm, form, (send, recv), block);
        }
        form.send_from_a_copy(recv, |form, copy| post_blocks(comm, form, (Some(copy), recv), block))
    }

    gives_back_its_buffers!();
}

#[inline(always)]
fn post_blocks<T: Pod>(
    comm: &Communicator,
    form: &mut impl Form,
    (send, recv): (Option<Span<T>>, Span<T>),
    block: usize,
) -> Result<()> {
    let send = source_or_in_place(send);
    let recv = recv.target();
    large::whole::<T, _>(
        form,
        block,
        #[inline(always)]
        |form, run| {
            post!(
                form, comm, (send, run.count as _, run.datatype, recv, run.count as _, run.datatype),
                [MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init],
                if run.large => [MPI_Alltoall_c, MPI_Ialltoall_c, MPI_Alltoall_init_c]
            )
        },
    )
}

impl Communicator {
    /// Runs an [`Alltoall`].
    #[doc(alias = "MPI_Alltoall")]
    #[inline]
    pub fn alltoall<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.execute(&mut Alltoall::new(send, recv))
    }

    /// Runs an [`Alltoall::in_place`].
    #[inline]
    pub fn alltoall_inplace<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        self.execute(&mut Alltoall::in_place(data))
    }
}
