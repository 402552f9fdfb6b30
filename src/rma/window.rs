//! A window for one-sided operations.

use std::ptr::NonNull;

use super::allocate::{self, Exposed};
use super::handle::WindowHandle;
use super::registry;
use super::targets::{HEADER, Part, Targets};
use crate::base::plain::Plain;
use crate::comm::{Communicator, Info, PrivateComm};
use crate::error::Result;
use crate::library::Defect;

/// Parts start on a cache line, whatever the library gives. See `Defect::UnalignedWindow`.
const LEAST_ALIGNMENT: usize = 64;

/// Memory of which each rank has a part, and which all can read and write in a [fence](Self::fence) phase or a
/// [passive](Self::passive) one. The ranks may be on any nodes. The [module](crate::rma) has an example.
///
/// Dropping a window waits for no other rank. `MPI_Win_free` is called once all have dropped it, when they next make a
/// window together, or else just before `MPI_Finalize`. To have the memory back at once, use [`Self::close`].
#[doc(alias = "MPI_Win")]
#[derive(Debug)]
pub struct Window<T: Plain> {
    pub(super) handle: WindowHandle,
    pub(super) comm: PrivateComm,
    pub(super) targets: Targets<T>,
    /// This rank's elements, which follow its header.
    pub(super) local: NonNull<[T]>,
}

// SAFETY: it gives access to its elements as a `Vec` would, and the handle does its own locking.
unsafe impl<T: Plain + Send> Send for Window<T> {}
// SAFETY: a shared reference to it only reads the elements.
unsafe impl<T: Plain + Sync> Sync for Window<T> {}

impl<T: Plain> Window<T> {
    /// Makes a window in which this rank's part has `len` elements, all zero. The ranks may give different lengths.
    ///
    /// Calls `MPI_Win_allocate`, or on one node `MPI_Win_allocate_shared`, and other collectives so that all ranks fail
    /// alike. Collective.
    ///
    /// # Errors
    /// On every rank, class `NoMem` if some node's memory cannot back its parts or a `ulimit` forbids them. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Win_allocate")]
    #[track_caller]
    pub fn allocate(comm: &Communicator, len: usize) -> Result<Self> {
        Self::allocate_with(comm, len, &Info::null())
    }

    /// Does what [`Window::allocate`] does, with hints for the library, such as `alloc_shared_noncontig`. Collective.
    ///
    /// The standard's hints that make promises, such as `no_locks`, `same_size` and `accumulate_ops`, keep their
    /// defaults, since they would speak for calls that this crate makes.
    ///
    /// # Errors
    /// Those of [`Window::allocate`].
    #[track_caller]
    pub fn allocate_with(comm: &Communicator, len: usize, hints: &Info) -> Result<Self> {
        const { assert!(size_of::<T>() > 0, "a window cannot hold a zero-sized type") };
        let turn = comm.begin_collective("Window::allocate", |call| call.element_type::<T>())?;
        let comm = PrivateComm::new(comm)?;
        let bytes = len.saturating_mul(size_of::<T>());
        let alignment = align_of::<T>().max(LEAST_ALIGNMENT);
        let padded = bytes.saturating_add(HEADER + alignment).checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
        let Exposed { handle, own, mapped, is_on_one_node } = allocate::exposed(turn.guard(), &comm, padded, hints)?;

        let base = own.cast::<u8>();
        let start = HEADER + (base.addr().get() + HEADER).wrapping_neg() % alignment;
        let mut of_each_rank = vec![[0; 2]; comm.size() as usize];
        comm.allgather(&[[start, bytes]], &mut of_each_rank)?;
        let parts = of_each_rank.iter().enumerate().map(|(rank, &[start, bytes])| Part {
            start,
            len: bytes / size_of::<T>(),
            mapped: mapped.as_ref().map(|parts| parts[rank].cast()),
        });
        let may_crash = is_on_one_node && mapped.is_none() && Defect::CompareAndSwapCrash.is_present();
        let targets = Targets::new(handle.raw(), handle.comm.clone(), parts.collect(), may_crash);
        // SAFETY: the padding leaves room for the elements from there on.
        let local = NonNull::slice_from_raw_parts(unsafe { base.add(start) }.cast(), len);
        Ok(Self { handle, comm, targets, local })
    }

    /// This rank's part, to read. It makes no MPI call.
    pub fn local(&self) -> &[T] {
        // SAFETY: the memory lives as long as the handle, and other ranks reach it only in a phase, which takes `&mut`.
        unsafe { self.local.as_ref() }
    }

    /// This rank's part, to write. It makes no MPI call.
    pub fn local_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `local`.
        unsafe { self.local.as_mut() }
    }

    /// The length of a rank's part, or `None` if there is no such rank. It makes no MPI call.
    pub fn len_of(&self, rank: i32) -> Option<usize> {
        self.targets.part(rank).map(|part| part.len)
    }

    /// Frees the window at once. Calls `MPI_Win_free`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Win_free")]
    #[track_caller]
    pub fn close(self) -> Result<()> {
        const NAME: &str = "Window::close";
        let turn = self.comm.take_turn(NAME)?;
        self.check(NAME)?;
        let Self { handle, comm, .. } = self;
        drop(handle);
        registry::free_retired(turn.guard(), &comm)
    }

    /// In checked mode, compares one of the window's collectives with the other ranks' calls.
    #[inline]
    pub(super) fn check(&self, name: &'static str) -> Result<()> {
        self.comm.check(name, |call| call)
    }
}
