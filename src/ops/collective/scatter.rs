//! `MPI_Scatter`.

use bytemuck::Pod;

use crate::api;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Span};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::exchange::Exchange;
use crate::ops::support::large::Elements;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

/// Gives each rank one of the root's blocks, in rank order. The blocks are equally long. Collective.
///
/// The C call is `MPI_Scatter`, `MPI_Iscatter` or `MPI_Scatter_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Root` if `root` is no rank. At the root, class `Count` if `send` is too short for all the blocks, or in
/// place, if the length of `data` is no multiple of the number of ranks.
#[doc(alias("MPI_Iscatter", "MPI_Scatter_init", "iscatter", "scatter_init"))]
#[derive(Debug)]
#[must_use]
pub struct Scatter<B> {
    buffers: B,
    root: i32,
}

impl<S: Buffer, R: BufferMut> Scatter<(S, R)> {
    /// Describes a scatter in which `recv` is this rank's block. At the root `send` has a block of that length for each
    /// rank, and elsewhere it is not used.
    pub fn new(send: S, recv: R, root: i32) -> Self {
        Self { buffers: (send, recv), root }
    }
}

impl<B: BufferMut> Scatter<B> {
    /// Describes a scatter with `MPI_IN_PLACE`. At the root `data` is all the blocks, and its own stays where it is.
    /// Elsewhere `data` receives the rank's block.
    pub fn in_place(data: B, root: i32) -> Self {
        Self { buffers: data, root }
    }
}

impl<B: Exchange> Operation for Scatter<B> {
    type Output = B;
    const NAME: &'static str = "scatter";

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let (send, recv) = self.buffers.spans();
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        let mut source = Span::<B::Item>::UNUSED.source();
        let mut target = recv.target();
        let mut block = recv.len;
        if comm.rank() == root {
            if let Some(send) = send {
                checks::room(Self::NAME, "send", send.len, block, comm.size())?;
                source = send.source();
            } else {
                block = checks::block_of(Self::NAME, recv.len, comm)?;
                source = recv.source();
                target = api::MPI_IN_PLACE;
            }
        }
        mode.declare(|call| call.elements::<B::Item>(block).root(root));
        let Elements { count, datatype, is_large } =
            Elements::of_blocks::<B::Item, M>(mode, block, comm.size() as usize)?;
        post!(
            mode, comm, (source, count as _, datatype, target, count as _, datatype, root),
            [MPI_Scatter, MPI_Iscatter, MPI_Scatter_init],
            if is_large => [MPI_Scatter_c, MPI_Iscatter_c, MPI_Scatter_init_c]
        )
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Cuts the root's `send` into blocks as long as `recv`, and puts block `r` into the `recv` of rank `r`. `recv`
    /// must be equally long on all ranks. On the other ranks `send` is not used, and may be empty.
    ///
    /// For lengths that differ, use [`Self::scatterv_vec`]. For the nonblocking and persistent modes, use [`Scatter`].
    ///
    /// Calls `MPI_Scatter`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. At the root, class `Count` if `send` is too short for all the blocks. Also
    /// the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Scatter")]
    #[track_caller]
    #[inline]
    pub fn scatter<T: Pod>(&self, send: &[T], recv: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Scatter::new(send, recv, root))
    }

    /// Does what [`Self::scatter`] does with one buffer. At the root `data` is one block for each rank, and its own
    /// stays where it is. Elsewhere `data` receives the rank's block.
    ///
    /// Calls `MPI_Scatter`, at the root with `MPI_IN_PLACE`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. At the root, class `Count` if the length of `data` is no multiple of the
    /// number of ranks. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn scatter_inplace<T: Pod>(&self, data: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Scatter::in_place(data, root))
    }
}
