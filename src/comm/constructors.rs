//! Making a communicator from another: duplicates and splits.

use super::communicator::{Communicator, Ownership};
use super::inbox;
use super::info::Info;
use crate::api::{self, MPI_Comm};
use crate::base::test_overrides;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard};

/// What ranks must share to stay together in [`Communicator::split_type`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum SplitType {
    /// Memory, which means a node: `MPI_COMM_TYPE_SHARED`.
    Shared,
}

impl Communicator {
    /// Makes a communicator of the same ranks, whose messages cannot be mixed up with this one's.
    ///
    /// Calls `MPI_Comm_dup`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Comm_dup")]
    #[track_caller]
    #[inline]
    pub fn duplicate(&self) -> Result<Self> {
        let _turn = self.begin_collective("duplicate", |call| call)?;
        // SAFETY: a live communicator.
        self.construct_always("duplicate", |new| unsafe { api::MPI_Comm_dup(self.as_raw(), new) })
    }

    /// Does what [`Self::duplicate`] does, and gives the library hints for the new communicator.
    ///
    /// A hint such as `mpi_assert_no_any_tag` is a promise, and messages may go astray if the program breaks it.
    ///
    /// Calls `MPI_Comm_dup_with_info`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Comm_dup_with_info")]
    #[track_caller]
    #[inline]
    pub fn duplicate_with(&self, hints: &Info) -> Result<Self> {
        self.duplicate_as("duplicate_with", hints)
    }

    /// A duplicate for an operation's own messages. It has none of this one's hints, and is not accelerated. Collective.
    #[track_caller]
    #[inline]
    pub(crate) fn duplicate_for(&self, operation: &'static str) -> Result<Self> {
        self.plain().duplicate_as(operation, &Info::null())
    }

    #[track_caller]
    #[inline]
    fn duplicate_as(&self, operation: &'static str, hints: &Info) -> Result<Self> {
        let _turn = self.begin_collective(operation, |call| call)?;
        let hints = hints.duplicate()?;
        // SAFETY: a live communicator, and live hints.
        self.construct_always(operation, |new| unsafe {
            api::MPI_Comm_dup_with_info(self.as_raw(), hints.as_raw(), new)
        })
    }

    /// Makes one communicator for each `color`, of the ranks that give that colour. They are ordered by `key`, and then
    /// by their present rank. A rank that gives [`Self::UNDEFINED`] gets `None`.
    ///
    /// Calls `MPI_Comm_split`. Collective.
    ///
    /// # Errors
    /// Class `Arg` for any other negative colour. The rank still takes part, so that the others get their
    /// communicators. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Comm_split")]
    #[track_caller]
    #[inline]
    pub fn split(&self, color: i32, key: i32) -> Result<Option<Self>> {
        let _turn = self.begin_collective("split", |call| call)?;
        let raw_color = if color < 0 { api::MPI_UNDEFINED } else { color };
        // SAFETY: a live communicator and a valid colour.
        let part = self.construct("split", |new| unsafe { api::MPI_Comm_split(self.as_raw(), raw_color, key, new) })?;
        if color < Self::UNDEFINED {
            let problem = format_args!("color is {color}, but must be 0 or more, or UNDEFINED (-1)");
            return Err(Error::invalid(MpiErrorClass::Arg, "split", problem));
        }
        Ok(part)
    }

    /// Makes one communicator for each set of ranks that share what `split_type` names. They are ordered by `key`, and
    /// then by their present rank.
    ///
    /// Calls `MPI_Comm_split_type`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Comm_split_type")]
    #[track_caller]
    #[inline]
    pub fn split_type(&self, split_type: SplitType, key: i32) -> Result<Option<Self>> {
        self.split_type_with(split_type, key, &Info::null())
    }

    /// Does what [`Self::split_type`] does, with hints for the library, such as MPICH's `shmem_topo`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn split_type_with(&self, split_type: SplitType, key: i32, hints: &Info) -> Result<Option<Self>> {
        let _turn = self.begin_collective("split_type", |call| call)?;
        let hints = hints.snapshot()?;
        let raw_type = match split_type {
            SplitType::Shared => api::MPI_COMM_TYPE_SHARED,
        };
        // SAFETY: a live communicator.
        let part = self.construct("split_type", |new| unsafe {
            api::MPI_Comm_split_type(self.as_raw(), raw_type, key, hints.as_raw(), new)
        })?;
        if let Some(part) = &part
            && let Some(process) = lifecycle::process()
            && let Some(node) = test_overrides::node(process.rank)
        {
            return part.split(node.into(), part.rank());
        }
        Ok(part)
    }

    /// Makes a communicator of the ranks on this rank's node, in their present order.
    ///
    /// Calls `MPI_Comm_split_type` with `MPI_COMM_TYPE_SHARED`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn split_shared(&self) -> Result<Self> {
        let node = self.split_type(SplitType::Shared, self.rank())?;
        node.ok_or_else(|| no_communicator("split_shared"))
    }

    /// Takes charge of the communicator that `constructor` makes, if it makes one. It is called under a guard.
    ///
    /// The new communicator accelerates the same collectives as this one.
    #[track_caller]
    pub(crate) fn construct(
        &self,
        operation: &str,
        constructor: impl FnOnce(*mut MPI_Comm) -> Result<(), api::Error>,
    ) -> Result<Option<Self>> {
        self.construct_with_tag(operation, None, constructor)
    }

    /// [`Self::construct`], for a constructor that tells the calls of different threads apart by a tag.
    #[track_caller]
    pub(super) fn construct_with_tag(
        &self,
        operation: &str,
        tag: Option<i32>,
        constructor: impl FnOnce(*mut MPI_Comm) -> Result<(), api::Error>,
    ) -> Result<Option<Self>> {
        let guard = CallGuard::to_begin()?;
        inbox::before_blocking(&guard);
        let mut raw = api::MPI_COMM_NULL;
        constructor(&mut raw).map_err(|error| Error::from_api(operation, error))?;
        if raw == api::MPI_COMM_NULL {
            return Ok(None);
        }
        // SAFETY: the communicator is new.
        let made = unsafe { Self::wrap(&guard, raw, Ownership::Owned, self.as_origin(tag)) }?;
        Ok(Some(made.accelerating_like(self, tag.is_none())))
    }

    /// [`Self::construct`], where every rank must get a communicator.
    #[track_caller]
    pub(crate) fn construct_always(
        &self,
        operation: &str,
        constructor: impl FnOnce(*mut MPI_Comm) -> Result<(), api::Error>,
    ) -> Result<Self> {
        self.construct(operation, constructor)?.ok_or_else(|| no_communicator(operation))
    }
}

#[inline]
fn no_communicator(operation: &str) -> Error {
    Error::Internal(format!("{operation}: MPI gave no communicator"))
}
