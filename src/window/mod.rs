//! Memory that the ranks of a node share.

mod allocate;
mod handle;
mod lock;

use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;
use handle::Handle;
pub use lock::{LockAllGuard, LockGuard, LockType};

use crate::api::MPI_Win;
use crate::{Communicator, Result};

/// Memory that the ranks of a node share. Each has a part that it can write and all can read.
///
/// The ranks must agree on turns: between a write and another rank's read there is a [fence](Self::fence), or the
/// reader holds a [lock](Self::lock) and the writer uses [`write_locked`](Self::write_locked).
///
/// **Take slices afresh after each fence or lock.** The compiler assumes that the
/// contents of a slice do not change, and may reuse a value that it read before.
///
/// Dropping it is collective. Its memory stays valid until then, even if [`Mpi`](crate::Mpi) is dropped first.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// let node = mpi.world().split_shared()?;
/// let mut table = cobre_mpi::SharedWindow::<f64>::allocate(&node, if node.rank() == 0 { 1000 } else { 0 })?;
/// table.local_slice_mut().fill(2.5);
/// table.fence()?;
/// assert_eq!(table.remote_slice(0)?[999], 2.5);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[doc(alias = "MPI_Win")]
#[derive(Debug)]
pub struct SharedWindow<T: Pod> {
    handle: Arc<Handle>,
    /// Each rank's part.
    parts: Vec<NonNull<[T]>>,
}

// SAFETY: it gives access to its elements as a `Vec` would, and the handle does its own locking.
unsafe impl<T: Pod + Send> Send for SharedWindow<T> {}
// SAFETY: as above.
unsafe impl<T: Pod + Sync> Sync for SharedWindow<T> {}

impl<T: Pod> SharedWindow<T> {
    /// Makes a window in which this rank's part has `local_count` zeroed elements. Collective.
    ///
    /// It fails on every rank alike: with class [`NoMem`](crate::MpiErrorClass::NoMem) if the node's shared memory
    /// cannot back the total, and with [`Comm`](crate::MpiErrorClass::Comm) if `comm` spans nodes.
    #[doc(alias = "MPI_Win_allocate_shared")]
    pub fn allocate(comm: &Communicator, local_count: usize) -> Result<Self> {
        let (handle, parts) = allocate::window(comm, local_count)?;
        Ok(Self { handle: Arc::new(handle), parts })
    }

    /// A window whose drop does not stand between an `Err` and the `abort` that answers it.
    pub(crate) fn allocate_freeing_lazily(comm: &Communicator, local_count: usize) -> Result<Self> {
        let (mut handle, parts) = allocate::window(comm, local_count)?;
        handle.frees_lazily = true;
        Ok(Self { handle: Arc::new(handle), parts })
    }

    /// This rank's part.
    pub fn local_slice(&self) -> &[T] {
        self.part(self.handle.comm.rank() as usize)
    }

    /// This rank's part, to write.
    pub fn local_slice_mut(&mut self) -> &mut [T] {
        self.part_mut(self.handle.comm.rank() as usize)
    }

    /// Any rank's part.
    #[doc(alias = "MPI_Win_shared_query")]
    pub fn remote_slice(&self, rank: i32) -> Result<&[T]> {
        Ok(self.part(self.handle.index("remote_slice", rank)?))
    }

    pub(crate) fn part(&self, rank: usize) -> &[T] {
        // SAFETY: the memory lives as long as the handle, and is written here only through `&mut self`. That no other
        // rank is writing rests on the ranks' agreement.
        unsafe { self.parts[rank].as_ref() }
    }

    pub(crate) fn part_mut(&mut self, rank: usize) -> &mut [T] {
        // SAFETY: as above.
        unsafe { self.parts[rank].as_mut() }
    }

    #[inline(always)]
    pub(crate) fn address_of(&self, rank: usize) -> NonNull<[T]> {
        self.parts[rank]
    }

    /// Lets every rank see what all have written. Collective. It is an error while this process holds a lock.
    #[doc(alias = "MPI_Win_fence")]
    pub fn fence(&self) -> Result<()> {
        self.handle.fence()
    }

    /// The number of ranks.
    pub fn comm_size(&self) -> i32 {
        self.handle.comm.size()
    }

    /// The library's handle, for [`api`](crate::api). It is valid while this lives; do not free it.
    pub fn as_raw(&self) -> MPI_Win {
        self.handle.raw
    }

    /// A number that tells this window from others. It means nothing to MPI.
    pub fn raw_handle(&self) -> i32 {
        self.handle.id
    }
}
