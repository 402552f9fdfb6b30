//! Memory that the ranks of a node share.

use std::ptr::NonNull;
use std::sync::Arc;

use super::allocate;
use super::handle::WindowHandle;
use crate::api::MPI_Win;
use crate::base::plain::Plain;
use crate::comm::{Communicator, Info};
use crate::error::Result;

/// Memory that the ranks of a node share. Each rank has a part, which it can write and all can read.
///
/// **Prefer a [`SharedTable`](crate::rma::SharedTable) for data that is filled once, and a
/// [`Window`](crate::rma::Window) for data that changes.** They leave nothing to your care. This type is ferrompi's,
/// and has two rules that the compiler cannot check.
///
/// The ranks must agree on turns: between a write and another rank's read there is a [fence](Self::fence), or the
/// reader holds a [lock](Self::lock) and the writer uses [`write_locked`](Self::write_locked).
///
/// **Take slices afresh after each fence or lock.** The compiler assumes that the contents of a slice do not change,
/// and may reuse a value that it read before.
///
/// Dropping a window waits for no other rank, so ranks may drop their windows in any order, on any thread. The other
/// ranks can go on using it, except for fences. Once all have dropped it, a window of 1 MiB or more gives its memory
/// back at once. `MPI_Win_free` is called when they next make a window together, or else just before `MPI_Finalize`.
/// Until then the window's addresses count towards `ulimit -v`. Making an empty window is enough to free them.
///
/// A window's memory stays valid even if [`Mpi`](crate::Mpi) is dropped first.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// // One table for each node, all of it in the part of the node's first rank.
/// let node = mpi.world().split_shared()?;
/// let len = if node.rank() == 0 { 1000 } else { 0 };
/// let mut table = cobre_mpi::SharedWindow::<f64>::allocate(&node, len)?;
/// table.local_slice_mut().fill(2.5);
///
/// // After the fence every rank of the node sees what was written.
/// table.fence()?;
/// assert_eq!(table.remote_slice(0)?[999], 2.5);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[doc(alias("MPI_Win", "MPI_Win_free"))]
#[derive(Debug)]
pub struct SharedWindow<T: Plain> {
    pub(super) handle: Arc<WindowHandle>,
    /// Each rank's part.
    pub(super) parts: Vec<NonNull<[T]>>,
}

// SAFETY: it gives access to its elements as a `Vec` would, and the handle does its own locking.
unsafe impl<T: Plain + Send> Send for SharedWindow<T> {}
// SAFETY: a shared reference to it only reads the elements, and the handle does its own locking.
unsafe impl<T: Plain + Sync> Sync for SharedWindow<T> {}

impl<T: Plain> SharedWindow<T> {
    /// Makes a window in which this rank's part has `local_count` elements, all zero. The ranks of `comm` must be on
    /// one node: see [`Communicator::split_shared`].
    ///
    /// Calls `MPI_Win_allocate_shared`, and other collectives so that all ranks fail alike. Collective.
    ///
    /// # Errors
    /// On every rank: class `NoMem` if the node's shared memory cannot back the total or a `ulimit` forbids it, and
    /// class `Comm` if `comm` spans nodes.
    /// Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Win_allocate_shared")]
    #[track_caller]
    pub fn allocate(comm: &Communicator, local_count: usize) -> Result<Self> {
        Self::allocate_with(comm, local_count, &Info::null())
    }

    /// Does what [`SharedWindow::allocate`] does, with hints for the library, which are treated as in
    /// [`Window::allocate_with`](crate::rma::Window::allocate_with). Collective.
    ///
    /// # Errors
    /// Those of [`SharedWindow::allocate`].
    #[track_caller]
    pub fn allocate_with(comm: &Communicator, local_count: usize, hints: &Info) -> Result<Self> {
        let (handle, parts) = allocate::shared(comm, local_count, hints)?;
        Ok(Self { handle: Arc::new(handle), parts })
    }

    /// This rank's part, to read. It makes no MPI call.
    pub fn local_slice(&self) -> &[T] {
        self.part(self.handle.comm.rank() as usize)
    }

    /// This rank's part, to write. It makes no MPI call.
    pub fn local_slice_mut(&mut self) -> &mut [T] {
        self.part_mut(self.handle.comm.rank() as usize)
    }

    /// Any rank's part, to read. This is where `MPI_Win_shared_query` found it when the window was made. Not
    /// collective.
    ///
    /// # Errors
    /// Class `Rank` if there is no such rank.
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
        // SAFETY: the memory lives as long as the handle, and `self` is borrowed mutably. That no other rank is using
        // the part rests on the ranks' agreement.
        unsafe { self.parts[rank].as_mut() }
    }

    /// Waits for all ranks of the window, and lets each see what the others have written.
    ///
    /// Calls `MPI_Win_fence`. Collective.
    ///
    /// # Errors
    /// Class `Win` while this process holds a lock on the window, or is in a fence on another thread. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Win_fence")]
    #[track_caller]
    pub fn fence(&self) -> Result<()> {
        self.handle.fence()
    }

    /// The number of ranks that share the window. It makes no MPI call.
    pub fn comm_size(&self) -> i32 {
        self.handle.comm.size()
    }

    /// The library's handle, for [`api`](crate::api). It makes no MPI call.
    ///
    /// The handle is valid while the window lives. Do not free it.
    pub fn as_raw(&self) -> MPI_Win {
        self.handle.raw()
    }

    /// A number that tells this window from others. It means nothing to MPI, and makes no MPI call.
    pub fn raw_handle(&self) -> i32 {
        self.handle.id
    }
}
