//! `MPI_Gather`.

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Span};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::exchange::Exchange;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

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
    const KIND: Kind = Kind::Gather;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let (mut send, mut recv) = self.buffers.spans();
        checks::root(Self::NAME, comm, self.root)?;
        let block = if comm.rank() != self.root {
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
        Ok(Description::new(Self::KIND, send, recv, block)?.with_blocks(comm.size_usize()).with_root(self.root))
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
    pub fn gather<T: Plain>(&self, send: &[T], recv: &mut [T], root: i32) -> Result<()> {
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
    pub fn gather_inplace<T: Plain>(&self, data: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Gather::in_place(data, root))
    }
}
