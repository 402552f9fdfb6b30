//! Communicators: making, asking about and freeing them. Their operations are in [`crate::ops`].

mod foreign;
#[cfg(feature = "mpi-sys")]
mod sys;

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub(crate) use foreign::{from_fortran, to_fortran};

use crate::api::{self, MPI_Comm};
use crate::lifecycle::{self, Pass};
use crate::{Error, MpiErrorClass, Neighbors, Result, pretence};

/// What ranks must share to stay together in [`Communicator::split_type`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum SplitType {
    /// Memory, which means a node.
    Shared,
}

/// A group of ranks, and a space for their messages.
///
/// Clones are the same communicator, and the last one frees it. A collective method must be called by
/// every rank, in the same order and with sizes that agree: no rank can check that alone.
#[derive(Clone, Debug)]
pub struct Communicator {
    raw: MPI_Comm,
    rank: i32,
    size: i32,
    /// `None` for the world.
    owner: Option<Arc<Owner>>,
}

#[derive(Debug)]
pub(crate) struct Owner {
    raw: MPI_Comm,
    id: i32,
    /// Whether dropping it frees the handle.
    frees: bool,
    neighbors: Option<Arc<Neighbors>>,
    /// For [`Communicator::keeping`]: the real owner, and what is kept.
    stands_in: Option<(Communicator, Vec<c_int>)>,
}

impl Communicator {
    /// The source that matches any rank.
    pub const ANY_SOURCE: i32 = -1;
    /// The tag that matches any tag.
    pub const ANY_TAG: i32 = -1;
    /// The peer that makes a send or a receive do nothing.
    pub const PROC_NULL: i32 = -2;
    /// The colour that leaves a rank out of a split.
    pub const UNDEFINED: i32 = -1;

    pub(crate) fn world(rank: i32, size: i32) -> Self {
        Self { raw: api::MPI_COMM_WORLD, rank, size, owner: None }
    }

    /// What keeps it alive.
    #[inline(always)]
    pub(crate) fn owner(&self) -> Option<Arc<Owner>> {
        self.owner.clone()
    }

    /// The communicator with this owner, in a job of one rank.
    pub(crate) fn lone(owner: Option<Arc<Owner>>) -> Self {
        Self { raw: owner.as_ref().map_or(api::MPI_COMM_WORLD, |owner| owner.raw), rank: 0, size: 1, owner }
    }

    /// The same communicator, which keeps `ints` at their address for as long as it, or an operation on it, lives.
    pub(crate) fn keeping(&self, ints: Vec<c_int>) -> Self {
        let neighbors = self.owner.as_ref().and_then(|owner| owner.neighbors.clone());
        let owner = Owner {
            raw: self.raw,
            id: self.raw_handle(),
            frees: false,
            neighbors,
            stands_in: Some((self.clone(), ints)),
        };
        Self { owner: Some(Arc::new(owner)), ..*self }
    }

    #[inline(always)]
    pub(crate) fn kept(&self) -> &[c_int] {
        self.owner.as_ref().and_then(|owner| owner.stands_in.as_ref()).map_or(&[], |(_, ints)| ints)
    }

    /// This rank's neighbours, if the communicator is a grid or a graph.
    #[doc(alias("MPI_Dist_graph_neighbors", "MPI_Topo_test"))]
    pub fn neighbors(&self) -> Option<&Neighbors> {
        self.owner.as_ref()?.neighbors.as_deref()
    }

    /// This process's number, from 0. Works at any time, on any thread.
    #[doc(alias = "MPI_Comm_rank")]
    #[inline(always)]
    pub fn rank(&self) -> i32 {
        self.rank
    }

    /// The number of ranks. Works at any time, on any thread.
    #[doc(alias = "MPI_Comm_size")]
    #[inline(always)]
    pub fn size(&self) -> i32 {
        self.size
    }

    /// The library's handle, for [`api`]. It is valid while a clone lives and MPI runs; do not free it.
    #[inline(always)]
    pub fn as_raw(&self) -> MPI_Comm {
        self.raw
    }

    /// A number that tells this communicator from the process's others. The world's is 0. It means nothing to MPI.
    pub fn raw_handle(&self) -> i32 {
        self.owner.as_ref().map_or(0, |owner| owner.id)
    }

    /// The name of this rank's host.
    #[doc(alias = "MPI_Get_processor_name")]
    pub fn processor_name(&self) -> Result<String> {
        let mut name = [0; api::MPI_MAX_PROCESSOR_NAME as usize + 1];
        let _pass = Pass::to_begin()?;
        // SAFETY: the buffer has the size that the standard asks for.
        unsafe { api::MPI_Get_processor_name(name.as_mut_ptr().cast(), &mut 0) }?;
        Ok(api::text_of(&name))
    }

    /// The same ranks with a message space of their own. Collective.
    #[doc(alias = "MPI_Comm_dup")]
    pub fn duplicate(&self) -> Result<Self> {
        self.announce("duplicate", |call| call)?;
        // SAFETY: a live communicator.
        Self::construct_always("duplicate", |new| unsafe { api::MPI_Comm_dup(self.raw, new) })
    }

    /// Groups the ranks by `color`, and orders each group by `key`, then by rank. Collective.
    ///
    /// A rank that gives [`Self::UNDEFINED`] gets `None`. Any other negative colour is an error on that rank,
    /// which still takes part, so that the others get their communicators.
    #[doc(alias = "MPI_Comm_split")]
    pub fn split(&self, color: i32, key: i32) -> Result<Option<Self>> {
        self.announce("split", |call| call)?;
        let raw_color = if color < 0 { api::MPI_UNDEFINED } else { color };
        // SAFETY: a live communicator and a valid colour.
        let part = Self::construct("split", |new| unsafe { api::MPI_Comm_split(self.raw, raw_color, key, new) })?;
        if color < Self::UNDEFINED {
            let problem = format_args!("color is {color}, but must be 0 or more, or UNDEFINED (-1)");
            return Err(Error::invalid(MpiErrorClass::Arg, "split", problem));
        }
        Ok(part)
    }

    /// Groups the ranks by what they share, and orders each group by `key`, then by rank. Collective.
    #[doc(alias = "MPI_Comm_split_type")]
    pub fn split_type(&self, split_type: SplitType, key: i32) -> Result<Option<Self>> {
        self.announce("split_type", |call| call)?;
        let raw_type = match split_type {
            SplitType::Shared => api::MPI_COMM_TYPE_SHARED,
        };
        // SAFETY: a live communicator.
        let part = Self::construct("split_type", |new| unsafe {
            api::MPI_Comm_split_type(self.raw, raw_type, key, api::MPI_INFO_NULL, new)
        })?;
        match (part, pretence::node()) {
            (Some(part), Some(node)) => part.split(node.into(), part.rank),
            (part, _) => Ok(part),
        }
    }

    /// The ranks on this rank's node, in their present order. Collective.
    pub fn split_shared(&self) -> Result<Self> {
        let node = self.split_type(SplitType::Shared, self.rank)?;
        node.ok_or_else(|| Error::Internal("split_shared: MPI gave no communicator".into()))
    }

    /// Ends every process of the job, not only this communicator's, with `errorcode` as its status.
    /// Works at any time, on any thread.
    #[doc(alias = "MPI_Abort")]
    pub fn abort(&self, errorcode: i32) -> ! {
        lifecycle::abort(errorcode, None)
    }

    /// Takes charge of the communicator that `constructor` makes, if it makes one.
    pub(crate) fn construct(
        operation: &str,
        constructor: impl FnOnce(*mut MPI_Comm) -> Result<(), api::Error>,
    ) -> Result<Option<Self>> {
        let _pass = Pass::to_begin()?;
        let _watch = crate::checked::watch(|| format!("called {operation}"));
        let mut raw = api::MPI_COMM_NULL;
        constructor(&mut raw).map_err(|error| Error::from_api(operation, error))?;
        // SAFETY: a live communicator, inside the gate.
        (raw != api::MPI_COMM_NULL).then(|| unsafe { Self::wrap(raw, true) }).transpose()
    }

    /// # Safety
    /// A live intracommunicator, inside the gate. If this `frees` it, nothing else does.
    unsafe fn wrap(raw: MPI_Comm, frees: bool) -> Result<Self> {
        let mut owner = Owner { raw, id: next_id(), frees, neighbors: None, stands_in: None };
        let mut rank = 0;
        let mut size = 0;
        // SAFETY: as for this function.
        unsafe {
            if frees {
                api::MPI_Comm_set_errhandler(raw, api::MPI_ERRORS_RETURN)?;
            }
            api::MPI_Comm_rank(raw, &mut rank)?;
            api::MPI_Comm_size(raw, &mut size)?;
            owner.neighbors = Neighbors::of(raw, rank)?.map(Arc::new);
        }
        Ok(Self { raw, rank, size, owner: Some(Arc::new(owner)) })
    }

    /// [`Self::construct`], where every rank must get one.
    pub(crate) fn construct_always(
        operation: &str,
        constructor: impl FnOnce(*mut MPI_Comm) -> Result<(), api::Error>,
    ) -> Result<Self> {
        let made = Self::construct(operation, constructor)?;
        made.ok_or_else(|| Error::Internal(format!("{operation}: MPI gave no communicator")))
    }
}

/// A positive number for a `raw_handle` method. They repeat only after 2^31 objects.
pub(crate) fn next_id() -> i32 {
    static COUNTER: AtomicU32 = AtomicU32::new(0);
    (COUNTER.fetch_add(1, Relaxed) % i32::MAX as u32) as i32 + 1
}

impl Drop for Owner {
    fn drop(&mut self) {
        // Freeing is collective in name, so it is not done while unwinding. `MPI_Finalize` frees what is left.
        if self.frees && !(std::thread::panicking() && lifecycle::has_peers()) {
            let mut raw = self.raw;
            // SAFETY: the communicator is ours, and this is its last use.
            lifecycle::free(move || unsafe { api::MPI_Comm_free(&mut raw) });
        }
    }
}
