//! The communicator, and what it knows without asking other ranks.

use std::hint;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::acceleration::Acceleration;
use super::borrowed::Borrowed;
use super::groups::Groups;
use super::neighbors::Neighbors;
use super::target::Target;
use super::{identity, retired};
use crate::api::{self, MPI_Comm};
use crate::base::ids::next_id;
use crate::diagnostics::{Identity, Origin};
use crate::error::{Error, Result};
use crate::library;
use crate::lifecycle::{self, CallGuard, OwnedHandle, Tally, Which, current};

/// A group of ranks, and a space for their messages.
///
/// Start from [`Mpi::world`](crate::Mpi::world). Clones are the same communicator, and dropping the last one frees it.
/// Its unreceived messages are thrown away. `MPI_Comm_free` comes later, since a message that is still on its way could
/// otherwise reach a new communicator: once 16 more have been made or 256 dropped, or before `MPI_Finalize`.
///
/// A method that is marked *collective* must be called by every rank of the communicator, in the same order and with
/// sizes that agree. No rank can check that alone, but `COBRE_MPI_CHECK=1` has the ranks check it together.
///
/// The methods that move data block until they are complete. Each is also a value in [`ops`](crate::ops), which can be
/// run as a nonblocking or a persistent operation. [`Self::accelerated`] makes the most used collectives faster.
///
#[doc = include_str!("methods.md")]
#[doc(alias("MPI_Comm", "MPI_Comm_free"))]
#[derive(Clone, Debug)]
pub struct Communicator {
    /// The library's own value, also in the portable build.
    raw: MPI_Comm,
    rank: i32,
    size: i32,
    id: i32,
    neighbors: Option<Arc<Neighbors>>,
    pub(super) target: Target,
    /// An intercommunicator has them: see [`Self::wrap_inter`].
    pub(crate) groups: Option<Arc<Groups>>,
    pub(crate) acceleration: Option<Arc<Acceleration>>,
    /// It has one while any diagnostics are on.
    pub(crate) identity: Option<Arc<Identity>>,
    pub(crate) tally: Arc<Tally>,
}

/// Who frees a communicator's handle.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ownership {
    /// We do, and errors on the communicator are returned.
    Owned,
    /// Other code does, and its error handler stays.
    Borrowed,
}

impl Ownership {
    /// # Safety
    /// This thread may call MPI, and the handle is live. If it is to be owned, nothing else frees it.
    unsafe fn take(self, guard: &CallGuard, raw: MPI_Comm) -> Result<Target> {
        if self == Self::Borrowed {
            // SAFETY: the caller vouches for the handle.
            return Ok(Target::borrowed(unsafe { Borrowed::new(guard, raw) }?));
        }
        retired::count_construction(guard);
        // SAFETY: the caller vouches for the handle.
        unsafe {
            let target = Target::owned(OwnedHandle::new(raw));
            api::MPI_Comm_set_errhandler(raw, api::MPI_ERRORS_RETURN)?;
            Ok(target)
        }
    }
}

impl Communicator {
    /// The source that matches any rank, like `MPI_ANY_SOURCE`.
    ///
    /// It is this crate's own number, which need not equal [`api::MPI_ANY_SOURCE`]: see [`Self::rank_to_raw`].
    pub const ANY_SOURCE: i32 = -1;
    /// The tag that matches any tag, like `MPI_ANY_TAG`.
    ///
    /// It is this crate's own number, which need not equal [`api::MPI_ANY_TAG`]: see [`Self::tag_to_raw`].
    pub const ANY_TAG: i32 = -1;
    /// The peer that makes a send or a receive do nothing, like `MPI_PROC_NULL`.
    ///
    /// It is this crate's own number, which need not equal [`api::MPI_PROC_NULL`]: see [`Self::rank_from_raw`].
    pub const PROC_NULL: i32 = -2;
    /// The colour that leaves a rank out of a split, like `MPI_UNDEFINED`.
    ///
    /// It is this crate's own number, which need not equal [`api::MPI_UNDEFINED`]. Do not mix the two.
    pub const UNDEFINED: i32 = -1;

    pub(crate) fn world(rank: i32, size: i32) -> Self {
        static TALLY: LazyLock<Arc<Tally>> = LazyLock::new(|| Tally::new(Which::World));
        let raw = api::own_handle(api::MPI_COMM_WORLD);
        let identity = identity::of_predefined(raw, Origin::World, 0..size);
        Self {
            raw,
            rank,
            size,
            id: 0,
            neighbors: None,
            target: Target::WORLD,
            groups: None,
            acceleration: None,
            identity,
            tally: TALLY.clone(),
        }
    }

    pub(crate) fn of_self() -> Self {
        let raw = api::own_handle(api::MPI_COMM_SELF);
        let target = Target::comm_self();
        let identity = identity::of_predefined(raw, Origin::CommSelf, lifecycle::process().map(|process| process.rank));
        Self {
            raw,
            rank: 0,
            size: 1,
            id: next_id(),
            neighbors: None,
            target,
            groups: None,
            acceleration: None,
            identity,
            tally: Tally::new(Which::CommSelf),
        }
    }

    /// Takes in a handle from anywhere. All that there is to know about it is asked of the handle, not of the world.
    ///
    /// # Safety
    /// The handle is a live intracommunicator. If it is to be owned, nothing else frees it.
    pub(super) unsafe fn wrap(
        guard: &CallGuard,
        raw: MPI_Comm,
        ownership: Ownership,
        origin: Origin<'_>,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        let target = unsafe { ownership.take(guard, raw) }?;
        let mut rank = 0;
        let mut size = 0;
        // SAFETY: the handle is a live intracommunicator.
        let neighbors = unsafe {
            api::MPI_Comm_rank(raw, &mut rank)?;
            api::MPI_Comm_size(raw, &mut size)?;
            Neighbors::of(guard, raw, rank)?
        };
        // One that joins several worlds may be larger than this one.
        if library::may_abort_an_allreduce(size) {
            lifecycle::Reason::FewElementAllreduce.add();
        }
        let neighbors = neighbors.map(Arc::new);
        let raw = api::own_handle(raw);
        // SAFETY: the handle is a live intracommunicator.
        let identity = unsafe { identity::of_intra(raw, origin) }?;
        let tally = Tally::new(Which::Other(current::site()));
        Ok(Self {
            raw,
            rank,
            size,
            id: next_id(),
            neighbors,
            target,
            groups: None,
            acceleration: None,
            identity,
            tally,
        })
    }

    /// Takes in an intercommunicator.
    ///
    /// The result's size is the remote group's, since that is where peers are, and its rank means nothing.
    ///
    /// # Safety
    /// The handle is a live intercommunicator. If it is to be owned, nothing else frees it.
    pub(crate) unsafe fn wrap_inter(
        guard: &CallGuard,
        raw: MPI_Comm,
        ownership: Ownership,
        origin: Origin<'_>,
    ) -> Result<Self> {
        let mut rank = 0;
        let mut size = 0;
        let mut remote_size = 0;
        // SAFETY: the caller vouches for the handle.
        let target = unsafe {
            let target = ownership.take(guard, raw)?;
            api::MPI_Comm_rank(raw, &mut rank)?;
            api::MPI_Comm_size(raw, &mut size)?;
            api::MPI_Comm_remote_size(raw, &mut remote_size)?;
            target
        };
        if remote_size < 1 {
            return Err(Error::Internal("MPI gave an intercommunicator with no remote rank".into()));
        }
        let raw = api::own_handle(raw);
        // SAFETY: the handle is a live intercommunicator.
        let identity = unsafe { identity::of_inter(raw, origin) }?;
        let id = next_id();
        let groups = Some(Arc::new(Groups::new(rank, size)));
        let tally = Tally::new(Which::Other(current::site()));
        Ok(Self {
            raw,
            rank: 0,
            size: remote_size,
            id,
            neighbors: None,
            target,
            groups,
            acceleration: None,
            identity,
            tally,
        })
    }

    /// What keeps the communicator alive during a request.
    #[inline]
    pub(crate) fn target(&self) -> Target {
        self.target.clone()
    }

    /// See [`lifecycle::make_progress`].
    pub(crate) fn make_progress(&self, guard: &CallGuard) {
        // SAFETY: a live communicator.
        unsafe { lifecycle::make_progress(guard, self.raw) };
    }

    /// Makes progress now and then, in a call that a program may repeat until another rank has done something. That
    /// rank may first have to finish a send to this one.
    #[inline]
    pub(crate) fn keep_mpi_moving(&self, guard: &CallGuard) {
        if lifecycle::progress_is_due() {
            self.make_progress(guard);
        }
    }

    /// This process's number in the communicator, from 0.
    ///
    /// This is what `MPI_Comm_rank` gave when the communicator was made, so it works at any time, on any thread. Not
    /// collective.
    #[doc(alias = "MPI_Comm_rank")]
    #[inline]
    pub fn rank(&self) -> i32 {
        // SAFETY: MPI has given both numbers. Knowing this spares the operations a bounds check.
        unsafe { hint::assert_unchecked((self.rank as usize) < self.size as usize) };
        self.rank
    }

    /// The number of ranks in the communicator.
    ///
    /// This is what `MPI_Comm_size` gave when the communicator was made, so it works at any time, on any thread. Not
    /// collective.
    #[doc(alias = "MPI_Comm_size")]
    #[inline]
    pub fn size(&self) -> i32 {
        self.size
    }

    /// [`Self::rank`] as a `usize`, to index with.
    #[inline]
    pub fn rank_usize(&self) -> usize {
        self.rank() as usize
    }

    /// [`Self::size`] as a `usize`, to count with.
    #[inline]
    pub fn size_usize(&self) -> usize {
        self.size as usize
    }

    /// This rank's even share of `0..total`. The shares follow each other in rank order, and the first ranks have one
    /// more than the last if it does not divide. It makes no MPI call.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// // On four ranks the shares of 10 are 0..3, 3..6, 6..8 and 8..10.
    /// let sum: usize = world.share_of(10).sum();
    /// assert_eq!(world.allreduce_scalar(sum, cobre_mpi::ReduceOp::Sum)?, 45);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    pub fn share_of(&self, total: usize) -> Range<usize> {
        let start_of = |rank: usize| total / self.size_usize() * rank + rank.min(total % self.size_usize());
        start_of(self.rank_usize())..start_of(self.rank_usize() + 1)
    }

    /// This rank's neighbours, if the communicator is a grid or a distributed graph.
    ///
    /// This is what `MPI_Topo_test` and `MPI_Dist_graph_neighbors` or `MPI_Cart_get` gave when the communicator was
    /// made. Not collective.
    #[doc(alias("MPI_Dist_graph_neighbors", "MPI_Dist_graph_neighbors_count", "MPI_Topo_test"))]
    pub fn neighbors(&self) -> Option<&Neighbors> {
        self.neighbors.as_deref()
    }

    /// The library's handle, for [`api`] or for C code. It makes no MPI call.
    ///
    /// The handle is valid while a clone of the communicator lives and MPI runs. Do not free it.
    ///
    /// - Errors on the handle are returned, and most C code does not look for them. Lend such code the handle of a
    ///   [`Self::duplicate_with_fatal_errors`].
    /// - [`api`] numbers `PROC_NULL` and the wildcards in its own way. Convert them with [`Self::rank_to_raw`] and
    ///   [`Self::rank_from_raw`], and with [`Self::tag_to_raw`] and [`Self::tag_from_raw`].
    #[inline]
    pub fn as_raw(&self) -> MPI_Comm {
        self.raw
    }

    /// A number that tells this communicator from the process's others. The world's is 0. It makes no MPI call.
    ///
    /// The number means nothing to MPI. For the library's handle, see [`Self::as_raw`].
    pub fn raw_handle(&self) -> i32 {
        self.id
    }

    /// The name of this rank's host.
    ///
    /// Calls `MPI_Get_processor_name`. Not collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Get_processor_name")]
    pub fn processor_name(&self) -> Result<String> {
        let mut name = [0; api::MPI_MAX_PROCESSOR_NAME as usize + 1];
        let _guard = CallGuard::to_begin()?;
        // SAFETY: the buffer has the size that the standard asks for.
        unsafe { api::MPI_Get_processor_name(name.as_mut_ptr().cast(), &mut 0) }?;
        Ok(api::text_of(&name))
    }

    /// Ends every process of the job, not only this communicator's, with `errorcode` as the job's status.
    ///
    /// Calls `MPI_Abort` on the world. Not collective: one rank is enough, at any time and on any thread.
    #[doc(alias = "MPI_Abort")]
    pub fn abort(&self, errorcode: i32) -> ! {
        lifecycle::abort(errorcode, None)
    }
}
