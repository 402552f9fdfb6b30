//! Your own regions on the timeline that `COBRE_MPI_TRACE=run.json` writes.
//!
//! The timeline has every MPI call by itself. A region adds what the program does between them.
//!
//! ```
//! # let mpi = cobre_mpi::Mpi::init()?;
//! # let world = mpi.world();
//! for _ in 0..10 {
//!     // The region lasts until the end of the block.
//!     let _step = cobre_mpi::trace::region("time step");
//!     world.barrier()?;
//! }
//! # Ok::<(), cobre_mpi::Error>(())
//! ```

use std::marker::PhantomData;

use crate::diagnostics::timing::trace::{begin_region, end_region, traces};

/// Begins a region of this thread's timeline, which ends when the result is dropped. A name is cut short after 100
/// characters.
///
/// It does nothing unless MPI is running and `COBRE_MPI_TRACE` is set. It makes no MPI call, so it works on any thread.
/// Not collective.
#[inline]
pub fn region(name: &str) -> Region {
    Region { index: if traces() { begin_region(name) } else { None }, stays_on_its_thread: PhantomData }
}

/// A [`region`] that has begun. Drop regions in the opposite order to that in which they began, as blocks do.
#[derive(Debug)]
#[must_use = "the region ends when this is dropped"]
pub struct Region {
    /// `None` if it is not being recorded.
    index: Option<usize>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Drop for Region {
    #[inline]
    fn drop(&mut self) {
        if let Some(index) = self.index {
            end_region(index);
        }
    }
}
