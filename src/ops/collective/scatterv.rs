//! `MPI_Scatterv`.

use bytemuck::Pod;

use crate::base::blocks::{Blocks, Index};
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Span, datatype};
use crate::error::Result;
use crate::ops::support::alltoallw::{self, BlocksIn};
use crate::ops::support::arrays::Route;
use crate::ops::support::checks;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

/// Gives each rank one of the root's blocks, where the blocks differ in length. Collective.
///
/// Rank `r` gets the root's `send[displs[r]..][..counts[r]]`. Blocks may overlap. All ranks use the same [`Index`]
/// type.
///
/// The C call is `MPI_Scatterv`, `MPI_Iscatterv` or `MPI_Scatterv_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Root` if `root` is no rank. At the root: class `Count` unless there is one count and one displacement for
/// each rank, and none is negative. Class `Buffer` if a block reaches past the end of its buffer. Class `Count` if the
/// root's `recv` is too short for its own block.
#[doc(alias("MPI_Iscatterv", "MPI_Scatterv_init", "iscatterv", "scatterv_init"))]
#[derive(Debug)]
#[must_use]
pub struct Scatterv<'a, B, I> {
    buffers: B,
    blocks: Blocks<'a, I>,
    root: i32,
}

impl<'a, S: Buffer, R: BufferMut, I: Index> Scatterv<'a, (S, R), I> {
    /// Describes a scatterv in which `recv` is as long as the root's count for this rank. `send`, `counts` and `displs`
    /// matter only at the root.
    pub fn new(send: S, counts: &'a [I], displs: &'a [I], recv: R, root: i32) -> Self {
        Self { buffers: (send, recv), blocks: Blocks { counts, displs }, root }
    }
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, I: Index> Operation for Scatterv<'_, (S, R), I> {
    type Output = (S, R);
    const NAME: &'static str = "scatterv";

    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let mut recv = self.buffers.1.span();
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        let at_root = comm.rank() == root;
        let mut send = Span::UNUSED;
        let mut blocks = Blocks::NONE;
        if at_root {
            send = self.buffers.0.span();
            blocks = self.blocks;
            checks::read_blocks(Self::NAME, "send", comm, blocks, send.len)?;
            checks::room(Self::NAME, "recv", recv.len, blocks.count(root as usize), 1)?;
            recv = recv.part(0..blocks.count(root as usize));
        }
        mode.declare(|call| call.blocks::<S::Item, I>().root(root).sends(blocks.by_rank()).expects([(root, recv.len)]));
        let Route::Named { is_large } = Route::choose::<M, I>(Self::NAME, &[blocks], recv.len)? else {
            let sent = |peer| if at_root { blocks.range(peer) } else { 0..0 };
            let send = BlocksIn { buffer: send, block: &sent };
            let recv = BlocksIn { buffer: recv, block: &alltoallw::only(root, recv.len) };
            // SAFETY: the blocks are checked, and the caller leaves the buffers alone.
            return unsafe { alltoallw::post_to_ranks(comm, mode, send, recv) };
        };
        let datatype = datatype::of::<S::Item>(mode.guard())?;
        let source = send.source();
        let target = recv.target();
        blocks.with_arrays(mode, is_large, |mode, arrays| {
            post!(
                mode, comm,
                (source, arrays.counts(), arrays.displs(), datatype, target, recv.len as _, datatype, root),
                [MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init],
                if is_large => [MPI_Scatterv_c, MPI_Iscatterv_c, MPI_Scatterv_init_c]
            )
        })
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Puts the root's `send[displs[r]..][..sendcounts[r]]` into the `recv` of each rank `r`, which must be that long.
    /// On the other ranks `send`, `sendcounts` and `displs` are not used, and may be empty.
    ///
    /// [`Self::scatterv_vec`] tells the ranks their counts for you. For the nonblocking and persistent modes, use
    /// [`Scatterv`].
    ///
    /// Calls `MPI_Scatterv`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. At the root: class `Count` unless there is one count and one displacement for
    /// each rank, and none is negative. Class `Buffer` if a block reaches past the end of its buffer. Class `Count` if
    /// the root's `recv` is too short for its own block. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Scatterv")]
    #[track_caller]
    pub fn scatterv<T: Pod>(
        &self,
        send: &[T],
        sendcounts: &[i32],
        displs: &[i32],
        recv: &mut [T],
        root: i32,
    ) -> Result<()> {
        self.execute(&mut Scatterv::new(send, sendcounts, displs, recv, root))
    }

    /// Does what [`Self::scatterv`] does, with `usize` counts and displacements, which may be of any size. All ranks
    /// must use this method.
    ///
    /// Calls `MPI_Scatterv` or `MPI_Scatterv_c`. A library without large counts gets an `MPI_Alltoallw` instead.
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Self::scatterv`].
    #[doc(alias = "MPI_Scatterv_c")]
    #[track_caller]
    pub fn scatterv_large<T: Pod>(
        &self,
        send: &[T],
        counts: &[usize],
        displs: &[usize],
        recv: &mut [T],
        root: i32,
    ) -> Result<()> {
        self.execute(&mut Scatterv::new(send, counts, displs, recv, root))
    }
}
