use bytemuck::Pod;

use super::form::post;
use super::{Buffer, BufferMut, Exchange, Form, Operation, Span, checks, large};
use crate::{Communicator, Result, api};

/// Gives each rank one of the root's blocks, in rank order. The blocks are equally long. Collective.
#[doc(alias("MPI_Iscatter", "MPI_Scatter_init", "iscatter", "scatter_init"))]
#[derive(Debug)]
#[must_use]
pub struct Scatter<B> {
    buffers: B,
    root: i32,
}

impl<S: Buffer, R: BufferMut> Scatter<(S, R)> {
    /// At the root, `send` has a block as long as `recv` for each rank.
    pub fn new(send: S, recv: R, root: i32) -> Self {
        Self { buffers: (send, recv), root }
    }
}

impl<B: BufferMut> Scatter<B> {
    /// At the root, `data` is all the blocks, and its own stays in place. Elsewhere it receives the rank's block.
    pub fn in_place(data: B, root: i32) -> Self {
        Self { buffers: data, root }
    }
}

impl<B: Exchange> Operation for Scatter<B> {
    type Output = B;
    const NAME: &'static str = "scatter";

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        let (send, recv, block) = match self.buffers.spans() {
            (None, data) if comm.rank() == root => {
                (data, api::MPI_IN_PLACE, checks::block_of(Self::NAME, data.len, comm)?)
            }
            (Some(send), recv) if comm.rank() == root => {
                checks::room(Self::NAME, "send", send.len, recv.len, comm.size())?;
                (send, recv.target(), recv.len)
            }
            (_, recv) => (Span::UNUSED, recv.target(), recv.len),
        };
        form.declare(|call| call.elements::<B::Item>(block).root(root));
        large::whole::<B::Item, F>(
            form,
            block,
            #[inline(always)]
            |form, run| {
                post!(
                    form, comm, (send.source(), run.count as _, run.datatype, recv, run.count as _, run.datatype, root),
                    [MPI_Scatter, MPI_Iscatter, MPI_Scatter_init],
                    if run.large => [MPI_Scatter_c, MPI_Iscatter_c, MPI_Scatter_init_c]
                )
            },
        )
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`Scatter`].
    #[doc(alias = "MPI_Scatter")]
    #[inline]
    pub fn scatter<T: Pod>(&self, send: &[T], recv: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Scatter::new(send, recv, root))
    }

    /// Runs a [`Scatter::in_place`].
    #[inline]
    pub fn scatter_inplace<T: Pod>(&self, data: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Scatter::in_place(data, root))
    }
}
