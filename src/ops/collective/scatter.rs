//! `MPI_Scatter`.

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Span};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::exchange::Exchange;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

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
    const KIND: Kind = Kind::Scatter;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let (mut send, recv) = self.buffers.spans();
        checks::root(Self::NAME, comm, self.root)?;
        let mut block = recv.len;
        if comm.rank() != self.root {
            send = Some(Span::UNUSED);
        } else if let Some(send) = send {
            checks::room(Self::NAME, "send", send.len, block, comm.size())?;
        } else {
            block = checks::block_of(Self::NAME, recv.len, comm)?;
        }
        Ok(Description::new(Self::KIND, send, recv, block)?.with_blocks(comm.size_usize()).with_root(self.root))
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
    pub fn scatter<T: Plain>(&self, send: &[T], recv: &mut [T], root: i32) -> Result<()> {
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
    pub fn scatter_inplace<T: Plain>(&self, data: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Scatter::in_place(data, root))
    }
}
