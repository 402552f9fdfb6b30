//! The collectives for one value from each rank.

use std::slice;

use bytemuck::Zeroable;

use crate::base::opaque::Opaque;
use crate::comm::Communicator;
use crate::data::{Sendable, checked_value, checked_vec};
use crate::error::{Error, MpiErrorClass, Result};

impl Communicator {
    /// Gives every rank the root's `value`. The other ranks' values are ignored.
    ///
    /// Calls `MPI_Bcast`. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let steps = world.broadcast_scalar(if world.rank() == 0 { 500 } else { 0 }, 0)?;
    /// assert_eq!(steps, 500);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Self::broadcast`], and class `Type` if what arrives is [no valid](Sendable) `T`.
    #[track_caller]
    #[inline]
    pub fn broadcast_scalar<T: Sendable>(&self, value: T, root: i32) -> Result<T> {
        let mut value = Opaque::new(value);
        self.broadcast(slice::from_mut(&mut value), root)?;
        // SAFETY: it is this rank's value, or has been received.
        unsafe { checked_value("broadcast_scalar", value) }
    }

    /// Gives every rank each rank's `value`, in rank order.
    ///
    /// Calls `MPI_Allgather`. Collective.
    ///
    /// # Errors
    /// Class `Type` if what arrives is [no valid](Sendable) `T`. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn allgather_scalar<T: Sendable>(&self, value: T) -> Result<Vec<T>> {
        let mut all = vec![Opaque::zeroed(); self.size_usize()];
        self.allgather(&[Opaque::new(value)], &mut all)?;
        // SAFETY: they have been received.
        unsafe { checked_vec("allgather_scalar", all) }
    }

    /// Gives the root each rank's `value`, in rank order. The other ranks get an empty vector.
    ///
    /// Calls `MPI_Gather`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank, and those of [`Self::allgather_scalar`].
    #[track_caller]
    pub fn gather_scalar<T: Sendable>(&self, value: T, root: i32) -> Result<Vec<T>> {
        let len = if self.rank() == root { self.size_usize() } else { 0 };
        let mut all = vec![Opaque::zeroed(); len];
        self.gather(&[Opaque::new(value)], &mut all, root)?;
        // SAFETY: they have been received.
        unsafe { checked_vec("gather_scalar", all) }
    }

    /// Where this rank's `len` elements start in a global array that holds all ranks' in rank order, and how long that
    /// array is. Rank 0's offset is 0.
    ///
    /// Calls `MPI_Allgather`. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let (offset, total) = world.offset_and_total(10)?;
    /// assert_eq!((offset, total), (10 * world.rank_usize(), 10 * world.size_usize()));
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Count`, on every rank, if the total is more than a `usize` holds. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn offset_and_total(&self, len: usize) -> Result<(usize, usize)> {
        let lengths = self.allgather_scalar(len)?;
        let Some(total) = lengths.iter().try_fold(0_usize, |total, len| total.checked_add(*len)) else {
            let problem = format_args!("the ranks' lengths add up to more than {}", usize::MAX);
            return Err(Error::invalid(MpiErrorClass::Count, "offset_and_total", problem));
        };
        Ok((lengths[..self.rank_usize()].iter().sum(), total))
    }
}
