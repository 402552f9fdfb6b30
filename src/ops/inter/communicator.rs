//! The intercommunicator: making one from two groups, merging it, and ending it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::api::{self, MPI_Comm};
use crate::base::digest;
use crate::comm::inbox;
use crate::comm::{Communicator, Group, Groups, Ownership};
use crate::diagnostics::{Call, Origin};
use crate::error::{Error, MpiErrorClass, Result};
use crate::library::Defect;
use crate::lifecycle::{self, CallGuard};

/// Two groups of ranks that talk to each other, such as a manager and the workers that it has
/// [spawned](Communicator::spawn).
///
/// A rank's own group is the *local* one, and the other is the *remote* one. Each group numbers its ranks from 0. The
/// peer of a message is always a remote rank, and a collective moves data from one group to the other.
///
/// ```
/// use cobre_mpi::{InterCommunicator, ReduceOp};
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// # if world.size() > 1 {
/// let first = world.group()?.include(&[0])?;
/// let rest = world.group()?.exclude(&[0])?;
/// let inter = InterCommunicator::new(&world, &first, &rest)?.expect("every rank is in one of the groups");
///
/// // Each group gets the sum over the other.
/// let mut others = [0];
/// inter.allreduce(&[1], &mut others, ReduceOp::Sum)?;
/// assert_eq!(others, [inter.remote_size()]);
/// # }
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
///
/// A method that is marked *collective* must be called by every rank of both groups. Checked mode compares those calls,
/// and in its messages numbers the ranks of both groups in one row.
///
/// Clones are the same intercommunicator. Dropping the last one calls `MPI_Comm_free`, and waits for no other rank.
#[derive(Clone, Debug)]
pub struct InterCommunicator {
    /// See [`Communicator::wrap_inter`].
    pub(super) remote: Communicator,
}

/// Ranks ask for their parent whenever they like. This keeps it apart from what they make from the world in order.
const PARENT_TAG: i32 = i32::MAX;

/// MPI has only one handle for a process's parent, so it is taken in once.
enum Parent {
    NotAskedFor,
    Connected(InterCommunicator),
    Disconnected,
}

#[inline]
fn parent() -> MutexGuard<'static, Parent> {
    static PARENT: Mutex<Parent> = Mutex::new(Parent::NotAskedFor);
    PARENT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl InterCommunicator {
    /// Joins two groups of `comm`'s ranks, which all ranks give alike. A rank that is in neither gets `None`.
    ///
    /// Calls `MPI_Comm_dup`, `MPI_Comm_create` and `MPI_Intercomm_create`. Collective over `comm`.
    ///
    /// # Errors
    /// On every rank, class `Group` if a group is empty or has a process that is not in `comm`, if the two share a
    /// rank, or if the ranks give different groups. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Intercomm_create")]
    #[track_caller]
    #[inline]
    pub fn new(comm: &Communicator, first: &Group, second: &Group) -> Result<Option<Self>> {
        const NAME: &str = "InterCommunicator::new";
        let refused = |problem| Error::invalid(MpiErrorClass::Group, NAME, problem);
        let _turn = comm.begin_collective(NAME, |call| call)?;
        // The two leaders send each other messages, which must not meet the program's.
        let comm = comm.plain().duplicate()?;
        let members_of = |group: &Group| -> Result<Vec<usize>> {
            comm.check_members(NAME, group)?;
            let ranks = group.translate_ranks(&Vec::from_iter(0..group.size()), &comm.group()?)?;
            if ranks.is_empty() {
                return Err(refused("a group is empty"));
            }
            Ok(ranks.into_iter().flatten().map(|rank| rank as usize).collect())
        };
        let members = members_of(first).and_then(|of_first| {
            if first.intersection(second)?.size() > 0 {
                return Err(refused("the two groups share a rank"));
            }
            Ok([of_first, members_of(second)?])
        });
        let all = members.iter().flatten().flat_map(|ranks| ranks.iter().copied().chain([usize::MAX]));
        let fingerprint = digest::of_numbers(all);
        let [of_first, of_second] =
            comm.fail_unless_alike(members, fingerprint, || refused("the ranks give different groups"))?;

        let (own, remote_leader) = if first.rank().is_some() { (first, of_second[0]) } else { (second, of_first[0]) };
        let Some(local) = comm.create(own)? else { return Ok(None) };
        // SAFETY: live communicators, and the leaders of two disjoint groups.
        let made = Self::construct(NAME, &comm, |new| unsafe {
            api::MPI_Intercomm_create(local.as_raw(), 0, comm.as_raw(), remote_leader as i32, 0, new)
        });
        made.map(Some)
    }

    /// Takes charge of the intercommunicator that `constructor` makes from `parent`. It is called under a guard.
    pub(super) fn construct(
        operation: &str,
        parent: &Communicator,
        constructor: impl FnOnce(*mut MPI_Comm) -> Result<(), api::Error>,
    ) -> Result<Self> {
        let guard = CallGuard::to_begin()?;
        let mut raw = api::MPI_COMM_NULL;
        constructor(&mut raw).map_err(|error| Error::from_api(operation, error))?;
        if raw == api::MPI_COMM_NULL {
            return Err(Error::Internal(format!("{operation}: MPI gave no intercommunicator")));
        }
        // SAFETY: the intercommunicator is new.
        unsafe { Self::wrap(&guard, raw, Ownership::Owned, parent.as_origin(None)) }
    }

    /// # Safety
    /// As for [`Communicator::wrap_inter`].
    #[inline]
    unsafe fn wrap(guard: &CallGuard, raw: MPI_Comm, ownership: Ownership, origin: Origin<'_>) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        Ok(Self { remote: unsafe { Communicator::wrap_inter(guard, raw, ownership, origin) }? })
    }

    #[inline]
    fn local(&self) -> &Groups {
        self.remote.groups.as_ref().expect("it is an intercommunicator")
    }

    #[inline]
    pub(crate) fn parent() -> Result<Option<Self>> {
        let guard = CallGuard::to_begin()?;
        let mut parent = parent();
        match &*parent {
            Parent::Connected(parent) => return Ok(Some(parent.clone())),
            Parent::Disconnected => return Ok(None),
            Parent::NotAskedFor => {}
        }
        let mut raw = api::MPI_COMM_NULL;
        // SAFETY: it only writes the handle. A library that refuses the question cannot spawn.
        let _ = unsafe { api::MPI_Comm_get_parent(&mut raw) };
        if raw == api::MPI_COMM_NULL {
            return Ok(None);
        }
        let process = lifecycle::process().expect("a guard has been given, so MPI runs");
        let ownership = if process.is_hosted { Ownership::Borrowed } else { Ownership::Owned };
        let world = Communicator::world(process.rank, process.size);
        // SAFETY: a live intercommunicator, which is wrapped only here, once.
        let connected = unsafe { Self::wrap(&guard, raw, ownership, world.as_origin(Some(PARENT_TAG))) }?;
        *parent = Parent::Connected(connected.clone());
        Ok(Some(connected))
    }

    /// This process's number in the local group, from 0. It makes no MPI call.
    #[inline]
    pub fn rank(&self) -> i32 {
        self.local().rank
    }

    /// The number of ranks in the local group. It makes no MPI call.
    #[inline]
    pub fn size(&self) -> i32 {
        self.local().size
    }

    /// The number of ranks in the remote group. It makes no MPI call.
    #[doc(alias = "MPI_Comm_remote_size")]
    #[inline]
    pub fn remote_size(&self) -> i32 {
        self.remote.size()
    }

    /// The library's handle, for [`api`] or for C code. It makes no MPI call.
    ///
    /// The handle is valid while a clone of the intercommunicator lives and MPI runs. Do not free it.
    #[inline]
    pub fn as_raw(&self) -> MPI_Comm {
        self.remote.as_raw()
    }

    /// Makes one communicator of both groups. The group that gives `false` for `high` gets the lower ranks, and the
    /// other gives `true`.
    ///
    /// Calls `MPI_Intercomm_merge`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Intercomm_merge")]
    #[track_caller]
    #[inline]
    pub fn merge(&self, high: bool) -> Result<Communicator> {
        let _turn = self.remote.begin_collective("merge", |call| call)?;
        self.remote.merge(high)
    }

    /// Ends the connection between the groups, so that spawned ranks can end without their parents. Every message must
    /// have been received, and any [merged](Self::merge) communicator dropped.
    ///
    /// Calls `MPI_Comm_disconnect`. Collective.
    ///
    /// # Errors
    /// Class `Comm` if a clone or an operation still has the intercommunicator, or if it is the parent of an
    /// [attached](crate::Mpi::attach) program, whose host disconnects it. The other ranks may then be waiting, except
    /// in checked mode. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Comm_disconnect")]
    #[track_caller]
    #[inline]
    pub fn disconnect(self) -> Result<()> {
        const NAME: &str = "disconnect";
        let call = Call::to_begin(NAME)?;
        inbox::before_blocking(&call);
        let is_parent = matches!(&*parent(), Parent::Connected(parent) if parent.as_raw() == self.as_raw());
        if is_parent {
            *parent() = Parent::Disconnected;
        }
        let shared = || Error::invalid(MpiErrorClass::Comm, NAME, "a clone, an operation or other code still has it");
        let checked = if self.remote.is_only_owner() { Ok(()) } else { Err(shared()) };
        let checked = self.remote.check_arguments(NAME, checked);
        if let Err(error) = checked.and_then(|()| self.remote.check_collective(NAME, |call| call)) {
            if is_parent {
                *parent() = Parent::Connected(self);
            }
            return Err(error);
        }
        let mut raw = self.remote.into_raw()?;
        let end = if Defect::DisconnectAfterProbe.is_present() { api::MPI_Comm_free } else { api::MPI_Comm_disconnect };
        // SAFETY: the handle is ours alone.
        unsafe { end(&mut raw) }.map_err(|error| Error::from_api(NAME, error))
    }
}
