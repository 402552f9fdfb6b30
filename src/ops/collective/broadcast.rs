//! `MPI_Bcast`.

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::BufferMut;
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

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
    const KIND: Kind = Kind::Broadcast;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let data = self.buffers.span();
        checks::root(Self::NAME, comm, self.root)?;
        Ok(Description::new(Self::KIND, None, data, data.len)?.with_root(self.root))
    }

    gives_back_its_buffers!();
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
    pub fn broadcast<T: Plain>(&self, data: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Broadcast::new(data, root))
    }
}
