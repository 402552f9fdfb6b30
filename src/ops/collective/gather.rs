//! `MPI_Gather`.

use bytemuck::Pod;

use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Span};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::exchange::{Exchange, source_or_in_place};
use crate::ops::support::large::Elements;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

/// Gives the root every rank's block, in rank order. The blocks are equally long. Collective.
///
/// The C call is `MPI_Gather`, `MPI_Igather` or `MPI_Gather_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Root` if `root` is no rank. At the root, class `Count` if `recv` is too short for all the blocks, or in
/// place, if the length of `data` is no multiple of the number of ranks.
#[doc(alias("MPI_Igather", "MPI_Gather_init", "igather", "gather_init"))]
#[derive(Debug)]
#[must_use]
pub struct Gather<B> {
    buffers: B,
    root: i32,
}

impl<S: Buffer, R: BufferMut> Gather<(S, R)> {
    /// Describes a gather in which `send` is this rank's block. At the root `recv` has room for all the blocks, and
    /// elsewhere it is not used.
    pub fn new(send: S, recv: R, root: i32) -> Self {
        Self { buffers: (send, recv), root }
    }
}

impl<B: BufferMut> Gather<B> {
    /// Describes a gather with `MPI_IN_PLACE`. At the root `data` is all the blocks, with its own already in its place.
    /// Elsewhere `data` is the rank's block.
    pub fn in_place(data: B, root: i32) -> Self {
        Self { buffers: data, root }
    }
}

impl<B: Exchange> Operation for Gather<B> {
    type Output = B;
    const NAME: &'static str = "gather";

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let (mut send, mut recv) = self.buffers.spans();
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        let block = if comm.rank() != root {
            let own = send.unwrap_or(recv);
            send = Some(own);
            recv = Span::UNUSED;
            own.len
        } else if let Some(send) = send {
            checks::room(Self::NAME, "recv", recv.len, send.len, comm.size())?;
            send.len
        } else {
            checks::block_of(Self::NAME, recv.len, comm)?
        };
        mode.declare(|call| call.elements::<B::Item>(block).root(root));
        let Elements { count, datatype, is_large } =
            Elements::of_blocks::<B::Item, M>(mode, block, comm.size() as usize)?;
        post!(
            mode, comm, (source_or_in_place(send), count as _, datatype, recv.target(), count as _, datatype, root),
            [MPI_Gather, MPI_Igather, MPI_Gather_init],
            if is_large => [MPI_Gather_c, MPI_Igather_c, MPI_Gather_init_c]
        )
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Puts every rank's `send` into the root's `recv`, one after another in rank order. `send` must be equally long on
    /// all ranks. On the other ranks `recv` is not used, and may be empty.
    ///
    /// For lengths that differ, use [`Self::gatherv_vec`]. For the nonblocking and persistent modes, use [`Gather`].
    ///
    /// Calls `MPI_Gather`. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// // Only the root needs room for the result.
    /// let mut squares = if world.rank() == 0 { vec![0; world.size() as usize] } else { Vec::new() };
    /// world.gather(&[world.rank() * world.rank()], &mut squares, 0)?;
    /// if world.rank() == 0 {
    ///     assert_eq!(squares, Vec::from_iter((0..world.size()).map(|rank| rank * rank)));
    /// }
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. At the root, class `Count` if `recv` is too short for all the blocks. Also
    /// the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Gather")]
    #[track_caller]
    #[inline]
    pub fn gather<T: Pod>(&self, send: &[T], recv: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Gather::new(send, recv, root))
    }

    /// Does what [`Self::gather`] does with one buffer. At the root `data` is one block for each rank, with its own
    /// already in its place. Elsewhere `data` is the rank's block.
    ///
    /// Calls `MPI_Gather`, at the root with `MPI_IN_PLACE`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. At the root, class `Count` if the length of `data` is no multiple of the
    /// number of ranks. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn gather_inplace<T: Pod>(&self, data: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Gather::in_place(data, root))
    }
}
