use bytemuck::Pod;

use super::buffer::source_or_in_place;
use super::form::post;
use super::{Buffer, BufferMut, Exchange, Form, Operation, Span, checks, large};
use crate::{Communicator, Result};

/// Gives the root every rank's block, in rank order. The blocks are equally long. Collective.
#[doc(alias("MPI_Igather", "MPI_Gather_init", "igather", "gather_init"))]
#[derive(Debug)]
#[must_use]
pub struct Gather<B> {
    buffers: B,
    root: i32,
}

impl<S: Buffer, R: BufferMut> Gather<(S, R)> {
    /// At the root, `recv` has room for all the blocks.
    pub fn new(send: S, recv: R, root: i32) -> Self {
        Self { buffers: (send, recv), root }
    }
}

impl<B: BufferMut> Gather<B> {
    /// At the root, `data` is all the blocks, with its own already in place. Elsewhere it is the rank's block.
    pub fn in_place(data: B, root: i32) -> Self {
        Self { buffers: data, root }
    }
}

impl<B: Exchange> Operation for Gather<B> {
    type Output = B;
    const NAME: &'static str = "gather";

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        let (send, recv, block) = match self.buffers.spans() {
            (None, data) if comm.rank() == root => (None, data, checks::block_of(Self::NAME, data.len, comm)?),
            (Some(send), recv) if comm.rank() == root => {
                checks::room(Self::NAME, "recv", recv.len, send.len, comm.size())?;
                (Some(send), recv, send.len)
            }
            (Some(send), _) | (None, send) => (Some(send), Span::UNUSED, send.len),
        };
        form.declare(|call| call.elements::<B::Item>(block).root(root));
        let send = source_or_in_place(send);
        let recv = recv.target();
        large::whole::<B::Item, F>(
            form,
            block,
            #[inline(always)]
            |form, run| {
                post!(
                    form, comm, (send, run.count as _, run.datatype, recv, run.count as _, run.datatype, root),
                    [MPI_Gather, MPI_Igather, MPI_Gather_init],
                    if run.large => [MPI_Gather_c, MPI_Igather_c, MPI_Gather_init_c]
                )
            },
        )
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`Gather`].
    #[doc(alias = "MPI_Gather")]
    #[inline]
    pub fn gather<T: Pod>(&self, send: &[T], recv: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Gather::new(send, recv, root))
    }

    /// Runs a [`Gather::in_place`].
    #[inline]
    pub fn gather_inplace<T: Pod>(&self, data: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Gather::in_place(data, root))
    }
}
