//! Ordered sets of processes, and the communicators that are made from them.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError};

use super::communicator::Communicator;
use super::ranks::{check_distinct, check_in_range, check_tag};
use crate::api::{self, MPI_Group};
use crate::diagnostics::Call;
use crate::error::{Error, MpiErrorClass, Result};
use crate::library;
use crate::lifecycle::{self, CallGuard, Handle, OwnedHandle};

/// How alike two groups or two communicators are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// The same communicator, or groups of the same processes in the same order: `MPI_IDENT`.
    Identical,
    /// Two communicators of the same processes in the same order: `MPI_CONGRUENT`.
    Congruent,
    /// The same processes in another order: `MPI_SIMILAR`.
    Similar,
    /// Other processes: `MPI_UNEQUAL`.
    Unequal,
}

/// An ordered set of processes. Get one from [`Communicator::group`].
///
/// None of its methods is collective. Clones are the same group, and dropping the last one calls `MPI_Group_free`.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// // A communicator of every rank but the first, which gets `None`.
/// let workers = world.group()?.exclude(&[0])?;
/// let comm = world.create(&workers)?;
/// assert_eq!(comm.is_some(), world.rank() > 0);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[doc(alias("MPI_Group", "MPI_Group_free"))]
#[derive(Clone, Debug)]
pub struct Group {
    handle: Arc<OwnedHandle<MPI_Group>>,
    rank: Option<i32>,
    size: i32,
}

impl Handle for MPI_Group {
    #[inline]
    fn needs_freeing(self) -> bool {
        self != api::MPI_GROUP_EMPTY
    }

    #[inline]
    unsafe fn free(mut self, guard: &CallGuard) -> Result<(), api::Error> {
        // SAFETY: the caller gives up a live group.
        one_thread_at_a_time(guard, || unsafe { api::MPI_Group_free(&mut self) })
    }
}

/// MPICH's group procedures sort a group when they first need to, with no lock.
fn one_thread_at_a_time(_: &CallGuard, call: impl FnOnce() -> Result<(), api::Error>) -> Result<(), api::Error> {
    static LOCK: Mutex<()> = Mutex::new(());
    let _held = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    call()
}

/// Calls a procedure that works on groups.
fn group_call(operation: &str, call: impl FnOnce() -> Result<(), api::Error>) -> Result<()> {
    let guard = CallGuard::to_begin()?;
    one_thread_at_a_time(&guard, call).map_err(|error| Error::from_api(operation, error))
}

fn compare(call: impl FnOnce(*mut c_int) -> Result<(), api::Error>) -> Result<Comparison> {
    let mut answer = 0;
    group_call("compare", || call(&mut answer))?;
    Ok(match answer {
        api::MPI_IDENT => Comparison::Identical,
        api::MPI_CONGRUENT => Comparison::Congruent,
        api::MPI_SIMILAR => Comparison::Similar,
        _ => Comparison::Unequal,
    })
}

#[inline]
fn unless_undefined(rank: c_int) -> Option<i32> {
    if rank == api::MPI_UNDEFINED { None } else { Some(rank) }
}

impl Group {
    pub(super) fn construct(
        operation: &str,
        constructor: impl FnOnce(*mut MPI_Group) -> Result<(), api::Error>,
    ) -> Result<Self> {
        let mut raw = api::MPI_GROUP_EMPTY;
        group_call(operation, || constructor(&mut raw))?;
        // SAFETY: the handle is new, so it has no other owner.
        Self::of_handle(operation, unsafe { OwnedHandle::new(raw) })
    }

    fn of_handle(operation: &str, handle: OwnedHandle<MPI_Group>) -> Result<Self> {
        let mut rank = 0;
        let mut size = 0;
        // SAFETY: a live group.
        group_call(operation, || unsafe {
            api::MPI_Group_rank(handle.raw(), &mut rank)?;
            api::MPI_Group_size(handle.raw(), &mut size)
        })?;
        Ok(Self { handle: Arc::new(handle), rank: unless_undefined(rank), size })
    }

    /// This process's number in the group, if it is a member. This is what `MPI_Group_rank` gave when the group was
    /// made.
    #[doc(alias = "MPI_Group_rank")]
    #[inline]
    pub fn rank(&self) -> Option<i32> {
        self.rank
    }

    /// The number of members. This is what `MPI_Group_size` gave when the group was made.
    #[doc(alias = "MPI_Group_size")]
    #[inline]
    pub fn size(&self) -> i32 {
        self.size
    }

    /// The library's handle, for [`api`]. It makes no MPI call.
    ///
    /// The handle is valid while a clone of the group lives and MPI runs. Do not free it.
    #[inline]
    pub fn as_raw(&self) -> MPI_Group {
        api::own_handle(self.handle.raw())
    }

    /// The group of the members with these ranks, in this order. Calls `MPI_Group_incl`.
    ///
    /// # Errors
    /// Class `Rank` if a rank is repeated or out of range. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Group_incl")]
    #[inline]
    pub fn include(&self, ranks: &[i32]) -> Result<Self> {
        check_distinct("include", "ranks", ranks, self.size)?;
        // SAFETY: a live group, and checked ranks.
        Self::construct("include", |new| unsafe {
            api::MPI_Group_incl(self.as_raw(), ranks.len() as c_int, ranks.as_ptr(), new)
        })
    }

    /// The group of all members but those with these ranks. Calls `MPI_Group_excl`.
    ///
    /// # Errors
    /// Class `Rank` if a rank is repeated or out of range. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Group_excl")]
    #[inline]
    pub fn exclude(&self, ranks: &[i32]) -> Result<Self> {
        check_distinct("exclude", "ranks", ranks, self.size)?;
        // SAFETY: a live group, and checked ranks.
        Self::construct("exclude", |new| unsafe {
            api::MPI_Group_excl(self.as_raw(), ranks.len() as c_int, ranks.as_ptr(), new)
        })
    }

    /// [`Self::include`] for a range of ranks, such as `0..4` or `(0..size).step_by(2)`. Ranges can be chained.
    ///
    /// # Errors
    /// Those of [`Self::include`].
    #[doc(alias = "MPI_Group_range_incl")]
    pub fn include_range(&self, ranks: impl IntoIterator<Item = i32>) -> Result<Self> {
        self.include(&self.listed(ranks))
    }

    /// [`Self::exclude`] for a range of ranks, as in [`Self::include_range`].
    ///
    /// # Errors
    /// Those of [`Self::exclude`].
    #[doc(alias = "MPI_Group_range_excl")]
    pub fn exclude_range(&self, ranks: impl IntoIterator<Item = i32>) -> Result<Self> {
        self.exclude(&self.listed(ranks))
    }

    /// One rank more than the group has is enough to fail the check, so an endless range is refused at once.
    fn listed(&self, ranks: impl IntoIterator<Item = i32>) -> Vec<i32> {
        ranks.into_iter().take(self.size as usize + 1).collect()
    }

    /// This group's members, followed by those of `other` that are not among them. Calls `MPI_Group_union`.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Group_union")]
    #[inline]
    pub fn union(&self, other: &Self) -> Result<Self> {
        // SAFETY: live groups.
        Self::construct("union", |new| unsafe { api::MPI_Group_union(self.as_raw(), other.as_raw(), new) })
    }

    /// This group's members that are in `other`, in this group's order. Calls `MPI_Group_intersection`.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Group_intersection")]
    #[inline]
    pub fn intersection(&self, other: &Self) -> Result<Self> {
        // SAFETY: live groups.
        Self::construct("intersection", |new| unsafe {
            api::MPI_Group_intersection(self.as_raw(), other.as_raw(), new)
        })
    }

    /// This group's members that are not in `other`, in this group's order. Calls `MPI_Group_difference`.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Group_difference")]
    #[inline]
    pub fn difference(&self, other: &Self) -> Result<Self> {
        // SAFETY: live groups.
        Self::construct("difference", |new| unsafe { api::MPI_Group_difference(self.as_raw(), other.as_raw(), new) })
    }

    /// For each of these ranks of this group, the same process's rank in `other`, or `None` if it is not there.
    /// Calls `MPI_Group_translate_ranks`.
    ///
    /// # Errors
    /// Class `Rank` if a rank is out of range. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Group_translate_ranks")]
    #[inline]
    pub fn translate_ranks(&self, ranks: &[i32], other: &Self) -> Result<Vec<Option<i32>>> {
        const NAME: &str = "translate_ranks";
        const MOST_IN_A_CALL: usize = c_int::MAX as usize;
        check_in_range(NAME, "ranks", ranks, self.size)?;
        let mut found = vec![api::MPI_UNDEFINED; ranks.len()];
        for (from, to) in ranks.chunks(MOST_IN_A_CALL).zip(found.chunks_mut(MOST_IN_A_CALL)) {
            let count = from.len() as c_int;
            // SAFETY: live groups, checked ranks, and room for as many answers.
            group_call(NAME, || unsafe {
                api::MPI_Group_translate_ranks(self.as_raw(), count, from.as_ptr(), other.as_raw(), to.as_mut_ptr())
            })?;
        }
        Ok(found.into_iter().map(unless_undefined).collect())
    }

    /// How alike the two groups are, which is never [`Comparison::Congruent`]. Calls `MPI_Group_compare`.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Group_compare")]
    #[inline]
    pub fn compare(&self, other: &Self) -> Result<Comparison> {
        // SAFETY: live groups.
        compare(|answer| unsafe { api::MPI_Group_compare(self.as_raw(), other.as_raw(), answer) })
    }
}

impl Communicator {
    /// The group of this communicator's processes, in rank order.
    ///
    /// Calls `MPI_Comm_group`. Not collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Comm_group")]
    #[inline]
    pub fn group(&self) -> Result<Group> {
        // SAFETY: a live communicator.
        Group::construct("group", |new| unsafe { api::MPI_Comm_group(self.as_raw(), new) })
    }

    /// How alike the two communicators are.
    ///
    /// Calls `MPI_Comm_compare`. Not collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Comm_compare")]
    #[inline]
    pub fn compare(&self, other: &Self) -> Result<Comparison> {
        // SAFETY: live communicators.
        compare(|answer| unsafe { api::MPI_Comm_compare(self.as_raw(), other.as_raw(), answer) })
    }

    /// Makes a communicator for the members of `group`. The other ranks get `None`. Ranks may give different groups if
    /// those share no process.
    ///
    /// Calls `MPI_Comm_create`. Collective, also for the ranks that are not members.
    ///
    /// # Errors
    /// Class `Group` if a member is not in this communicator. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Comm_create")]
    #[track_caller]
    #[inline]
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        self.check_arguments("create", self.check_members("create", group))?;
        let _turn = self.begin_collective("create", |call| call)?;
        // SAFETY: a live communicator, and a group of its processes.
        self.construct("create", |new| unsafe { api::MPI_Comm_create(self.as_raw(), group.as_raw(), new) })
    }

    /// Makes a communicator for the members of `group`, without the help of the other ranks, which get `None` if they
    /// call it. `tag` tells apart calls that are made at once on different threads.
    ///
    /// On Open MPI all the members must use this crate, since it
    /// [makes other calls](crate::library::Defect::GroupTagClash).
    ///
    /// Calls `MPI_Comm_create_group`. Collective for the members only.
    ///
    /// # Errors
    /// Class `Group` if a member is not in this communicator, and class `Tag` if the library does not take the tag.
    /// Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Comm_create_group")]
    #[track_caller]
    #[inline]
    pub fn create_group(&self, group: &Group, tag: i32) -> Result<Option<Self>> {
        const NAME: &str = "create_group";
        let _call = Call::to_begin(NAME)?;
        let tag = check_tag(NAME, tag)?;
        self.check_members(NAME, group)?;
        if group.rank.is_none() {
            return Ok(None);
        }
        // SAFETY: a live communicator, a group of its processes, and a checked tag.
        self.construct_with_tag(NAME, Some(tag), |new| unsafe {
            library::create_group(self.as_raw(), group.as_raw(), tag, lifecycle::largest_tag(), new)
        })
    }

    #[inline]
    pub(crate) fn check_members(&self, operation: &str, group: &Group) -> Result<()> {
        let own = self.group()?;
        let outside = group.difference(&own)?.size;
        if outside > 0 {
            let problem = format_args!("{outside} of the group's {} members are not in the communicator", group.size);
            return Err(Error::invalid(MpiErrorClass::Group, operation, problem));
        }
        // Now the library has sorted both groups. The collective that follows cannot hold the lock for that.
        own.difference(group)?;
        Ok(())
    }
}
