//! `MPI_Bcast`.

use bytemuck::Pod;

use crate::base::pieces::pieces;
use crate::comm::Communicator;
use crate::comm::acceleration::Collective;
use crate::data::{BufferMut, Span};
use crate::error::Result;
use crate::ops::accelerated::Accelerated;
use crate::ops::support::checks;
use crate::ops::support::large::Elements;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

/// Copies the root's buffer into every other rank's buffer. Collective.
///
/// The C call is `MPI_Bcast`, `MPI_Ibcast` or `MPI_Bcast_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Root` if `root` is no rank.
#[doc(alias("MPI_Ibcast", "MPI_Bcast_init", "ibroadcast", "bcast_init"))]
#[derive(Debug)]
#[must_use]
pub struct Broadcast<B> {
    buffers: B,
    root: i32,
}

impl<B: BufferMut> Broadcast<B> {
    /// Describes a broadcast of `data` from `root`. `data` must be equally long on all ranks.
    pub fn new(data: B, root: i32) -> Self {
        Self { buffers: data, root }
    }
}

impl<B: BufferMut> Operation for Broadcast<B> {
    type Output = B;
    const NAME: &'static str = "broadcast";
    const IS_ACCELERABLE: bool = true;

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let data = self.buffers.span();
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        mode.declare(|call| call.elements::<B::Item>(data.len).root(root));
        if let Some(mut accelerated) = Accelerated::find::<M>(comm, Collective::Broadcast)?
            && accelerated.takes_broadcast(data.len * size_of::<B::Item>(), root as usize)?
        {
            // SAFETY: the caller leaves the buffer alone, and the root's is initialised.
            return Ok(accelerated.broadcast(unsafe { data.bytes_mut() }, root as usize)?);
        }
        // For `Defect::LargeStarted`.
        let longest_piece = (M::int_limit() / size_of::<B::Item>()).max(1);
        if M::IS_BLOCKING || data.len <= longest_piece || M::has_large_counts() {
            return post_piece(comm, mode, data, root);
        }
        M::leave_fast_path()?;
        for piece in pieces(data.len, longest_piece) {
            post_piece(comm, mode, data.part(piece), root)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn count(&mut self) -> Option<usize> {
        Some(self.buffers.span().len)
    }

    gives_back_its_buffers!();
}

/// `root` is as MPI takes it, which on an intercommunicator need not be a rank.
#[inline(always)]
pub(crate) fn post_piece<T: Pod, M: Mode>(comm: &Communicator, mode: &mut M, data: Span<T>, root: i32) -> Posted<M> {
    let Elements { count, datatype, is_large } = Elements::of::<T, M>(mode, data.len)?;
    let data = data.target();
    post!(
        mode, comm, (data, count as _, datatype, root),
        [MPI_Bcast, MPI_Ibcast, MPI_Bcast_init],
        if is_large => [MPI_Bcast_c, MPI_Ibcast_c, MPI_Bcast_init_c]
    )
}

impl Communicator {
    /// Copies the root's `data` into every other rank's `data`, which must be just as long.
    ///
    /// If only the root knows the length, use [`Self::broadcast_vec`]. For the nonblocking and persistent modes, use
    /// [`Broadcast`].
    ///
    /// Calls `MPI_Bcast`. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// // Only rank 0 knows the settings at first.
    /// let mut settings = if world.rank() == 0 { [0.1, 1e-9] } else { [0.0; 2] };
    /// world.broadcast(&mut settings, 0)?;
    /// assert_eq!(settings, [0.1, 1e-9]);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Bcast")]
    #[track_caller]
    #[inline(always)]
    pub fn broadcast<T: Pod>(&self, data: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Broadcast::new(data, root))
    }
}
