//! Ordered sets of processes, and the communicators that are made from them.

use std::collections::HashSet;
use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError};

use crate::api::{self, MPI_Group};
use crate::lifecycle::{self, Pass};
use crate::ops::envelope;
use crate::ops::form::Called;
use crate::{Communicator, Error, MpiErrorClass, Result};

/// How alike two groups or two communicators are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// The same communicator, or groups of the same processes in the same order.
    Identical,
    /// Two communicators of the same processes in the same order.
    Congruent,
    /// The same processes in another order.
    Similar,
    /// Other processes.
    Unequal,
}

/// An ordered set of processes. None of its methods communicates.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// let workers = world.group()?.exclude(&[0])?;
/// assert_eq!(world.create(&workers)?.is_some(), world.rank() > 0);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Group {
    handle: Arc<Handle>,
    rank: Option<i32>,
    size: i32,
}

#[derive(Debug)]
struct Handle(MPI_Group);

impl Drop for Handle {
    fn drop(&mut self) {
        let mut raw = self.0;
        if raw != api::MPI_GROUP_EMPTY {
            // SAFETY: the handle is ours, and this is its last use.
            lifecycle::free(move || alone(|| unsafe { api::MPI_Group_free(&mut raw) }));
        }
    }
}

/// MPICH's group procedures sort a group when they first need to, with no lock.
fn alone(call: impl FnOnce() -> Called) -> Called {
    static LOCK: Mutex<()> = Mutex::new(());
    let _held = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    call()
}

fn locally(operation: &str, call: impl FnOnce() -> Called) -> Result<()> {
    let _pass = Pass::to_begin()?;
    alone(call).map_err(|error| Error::from_api(operation, error))
}

fn compare(call: impl FnOnce(*mut c_int) -> Called) -> Result<Comparison> {
    let mut answer = 0;
    locally("compare", || call(&mut answer))?;
    Ok(match answer {
        api::MPI_IDENT => Comparison::Identical,
        api::MPI_CONGRUENT => Comparison::Congruent,
        api::MPI_SIMILAR => Comparison::Similar,
        _ => Comparison::Unequal,
    })
}

/// Checks that each of `ranks` is one of `size`, and is there once.
pub(crate) fn check_distinct(operation: &str, argument: &str, ranks: &[i32], size: i32) -> Result<()> {
    let mut seen = HashSet::new();
    ranks.iter().try_for_each(|rank| {
        check_rank(operation, argument, *rank, size)?;
        let twice = || Error::invalid(MpiErrorClass::Rank, operation, format_args!("{argument} has {rank} twice"));
        if seen.insert(rank) { Ok(()) } else { Err(twice()) }
    })
}

fn check_rank(operation: &str, argument: &str, rank: i32, size: i32) -> Result<()> {
    let problem = format_args!("{argument} has {rank}, but there are {size} ranks");
    if (0..size).contains(&rank) { Ok(()) } else { Err(Error::invalid(MpiErrorClass::Rank, operation, problem)) }
}

impl Group {
    fn construct(operation: &str, constructor: impl FnOnce(*mut MPI_Group) -> Called) -> Result<Self> {
        let mut raw = api::MPI_GROUP_EMPTY;
        let mut rank = 0;
        let mut size = 0;
        locally(operation, || {
            constructor(&mut raw)?;
            // SAFETY: a live group.
            unsafe { api::MPI_Group_rank(raw, &mut rank).and(api::MPI_Group_size(raw, &mut size)) }
        })?;
        Ok(Self { handle: Arc::new(Handle(raw)), rank: (rank != api::MPI_UNDEFINED).then_some(rank), size })
    }

    /// This process's number in the group, if it is a member.
    #[doc(alias = "MPI_Group_rank")]
    pub fn rank(&self) -> Option<i32> {
        self.rank
    }

    /// The number of members.
    #[doc(alias = "MPI_Group_size")]
    pub fn size(&self) -> i32 {
        self.size
    }

    /// The library's handle, for [`api`]. It is valid while a clone lives and MPI runs; do not free it.
    pub fn as_raw(&self) -> MPI_Group {
        self.handle.0
    }

    /// The members with these ranks, in this order. A rank that is repeated or out of range is an error.
    #[doc(alias = "MPI_Group_incl")]
    pub fn include(&self, ranks: &[i32]) -> Result<Self> {
        check_distinct("include", "ranks", ranks, self.size)?;
        // SAFETY: here and below, live groups and checked ranks.
        Self::construct("include", |new| unsafe {
            api::MPI_Group_incl(self.as_raw(), ranks.len() as _, ranks.as_ptr(), new)
        })
    }

    /// The members without these ranks. It fails like [`Self::include`].
    #[doc(alias = "MPI_Group_excl")]
    pub fn exclude(&self, ranks: &[i32]) -> Result<Self> {
        check_distinct("exclude", "ranks", ranks, self.size)?;
        // SAFETY: as above.
        Self::construct("exclude", |new| unsafe {
            api::MPI_Group_excl(self.as_raw(), ranks.len() as _, ranks.as_ptr(), new)
        })
    }

    /// This group's members, and then the rest of `other`'s.
    #[doc(alias = "MPI_Group_union")]
    pub fn union(&self, other: &Self) -> Result<Self> {
        // SAFETY: as above.
        Self::construct("union", |new| unsafe { api::MPI_Group_union(self.as_raw(), other.as_raw(), new) })
    }

    /// This group's members that are in `other`, in this group's order.
    #[doc(alias = "MPI_Group_intersection")]
    pub fn intersection(&self, other: &Self) -> Result<Self> {
        // SAFETY: as above.
        Self::construct("intersection", |new| unsafe {
            api::MPI_Group_intersection(self.as_raw(), other.as_raw(), new)
        })
    }

    /// This group's members that are not in `other`.
    #[doc(alias = "MPI_Group_difference")]
    pub fn difference(&self, other: &Self) -> Result<Self> {
        // SAFETY: as above.
        Self::construct("difference", |new| unsafe { api::MPI_Group_difference(self.as_raw(), other.as_raw(), new) })
    }

    /// The rank in `other` of each of these members, or `None` for one that is not there.
    #[doc(alias = "MPI_Group_translate_ranks")]
    pub fn translate_ranks(&self, ranks: &[i32], other: &Self) -> Result<Vec<Option<i32>>> {
        const NAME: &str = "translate_ranks";
        ranks.iter().try_for_each(|rank| check_rank(NAME, "ranks", *rank, self.size))?;
        let mut found = vec![api::MPI_UNDEFINED; ranks.len()];
        for (from, to) in ranks.chunks(c_int::MAX as usize).zip(found.chunks_mut(c_int::MAX as usize)) {
            // SAFETY: as above.
            locally(NAME, || unsafe {
                api::MPI_Group_translate_ranks(
                    self.as_raw(),
                    from.len() as _,
                    from.as_ptr(),
                    other.as_raw(),
                    to.as_mut_ptr(),
                )
            })?;
        }
        Ok(found.into_iter().map(|rank| (rank != api::MPI_UNDEFINED).then_some(rank)).collect())
    }

    /// Never [`Comparison::Congruent`].
    #[doc(alias = "MPI_Group_compare")]
    pub fn compare(&self, other: &Self) -> Result<Comparison> {
        // SAFETY: as above.
        compare(|answer| unsafe { api::MPI_Group_compare(self.as_raw(), other.as_raw(), answer) })
    }
}

impl Communicator {
    /// Its processes, in rank order.
    #[doc(alias = "MPI_Comm_group")]
    pub fn group(&self) -> Result<Group> {
        // SAFETY: a live communicator.
        Group::construct("group", |new| unsafe { api::MPI_Comm_group(self.as_raw(), new) })
    }

    /// How alike the two are. It does not communicate.
    #[doc(alias = "MPI_Comm_compare")]
    pub fn compare(&self, other: &Self) -> Result<Comparison> {
        // SAFETY: live communicators.
        compare(|answer| unsafe { api::MPI_Comm_compare(self.as_raw(), other.as_raw(), answer) })
    }

    /// A communicator for the members of `group`, and `None` for the rest. Collective.
    ///
    /// Ranks may give different groups if those share no process. A member from outside is an error.
    #[doc(alias = "MPI_Comm_create")]
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        self.announce_fault("create", self.check_members("create", group))?;
        self.announce("create", |call| call)?;
        // SAFETY: a live communicator, and a group of its processes.
        Self::construct("create", |new| unsafe { api::MPI_Comm_create(self.as_raw(), group.as_raw(), new) })
    }

    /// Like [`Self::create`], but collective only for the members. `tag` tells apart calls on different threads.
    ///
    /// On Open MPI, no message or receive that matches `tag` may be under way on this communicator, or it hangs.
    #[doc(alias = "MPI_Comm_create_group")]
    pub fn create_group(&self, group: &Group, tag: i32) -> Result<Option<Self>> {
        const NAME: &str = "create_group";
        let tag = envelope::checked_tag(NAME, tag, false)?;
        self.check_members(NAME, group)?;
        if group.rank.is_none() {
            return Ok(None);
        }
        // SAFETY: as above.
        Self::construct(NAME, |new| unsafe { api::MPI_Comm_create_group(self.as_raw(), group.as_raw(), tag, new) })
    }

    /// This also has the library sort both groups, which the collective that follows cannot do [alone].
    fn check_members(&self, operation: &str, group: &Group) -> Result<()> {
        let own = self.group()?;
        match group.difference(&own)?.size {
            0 => own.difference(group).map(drop),
            outside => {
                let problem =
                    format_args!("{outside} of the group's {} members are not in the communicator", group.size);
                Err(Error::invalid(MpiErrorClass::Group, operation, problem))
            }
        }
    }
}
