//! Giving a communicator the [`Identity`] by which diagnostics know it. It gets none while they are off.

use std::sync::Arc;

use super::communicator::Communicator;
use super::group::Group;
use crate::api::{self, MPI_Comm, MPI_Group};
use crate::diagnostics::{self, Call, Identity, Origin};
use crate::error::Result;

impl Communicator {
    /// The origin of a communicator that is made from this one.
    pub(crate) fn as_origin(&self, tag: Option<i32>) -> Origin<'_> {
        self.identity.as_deref().map_or(Origin::Foreign, |parent| Origin::MadeFrom { parent, tag })
    }

    /// Tells the profile that all this communicator's ranks make the call.
    #[inline]
    pub(crate) fn count_collective(&self, call: &Call) {
        if call.is_recorded()
            && let Some(identity) = &self.identity
        {
            call.is_collective_on(identity);
        }
    }
}

/// For the world or self, which has these ranks of the world.
pub(super) fn of_predefined(
    raw: MPI_Comm,
    origin: Origin<'_>,
    ranks: impl IntoIterator<Item = i32>,
) -> Option<Arc<Identity>> {
    if !diagnostics::is_on() {
        return None;
    }
    Identity::of_handle(raw).or_else(|| Some(Identity::new(raw, origin, ranks.into_iter().map(Some).collect(), &[])))
}

/// # Safety
/// The handle is a live intracommunicator.
pub(super) unsafe fn of_intra(raw: MPI_Comm, origin: Origin<'_>) -> Result<Option<Arc<Identity>>> {
    if !diagnostics::is_on() {
        return Ok(None);
    }
    if matches!(origin, Origin::Foreign)
        && let Some(known) = Identity::of_handle(raw)
    {
        return Ok(Some(known));
    }
    // SAFETY: the caller vouches for the handle.
    let peers = ranks_in_world(|new| unsafe { api::MPI_Comm_group(raw, new) })?;
    Ok(Some(Identity::new(raw, origin, peers, &[])))
}

/// # Safety
/// The handle is a live intercommunicator.
pub(super) unsafe fn of_inter(raw: MPI_Comm, origin: Origin<'_>) -> Result<Option<Arc<Identity>>> {
    if !diagnostics::is_on() {
        return Ok(None);
    }
    // SAFETY: the caller vouches for the handle.
    let local = ranks_in_world(|new| unsafe { api::MPI_Comm_group(raw, new) })?;
    // SAFETY: likewise.
    let peers = ranks_in_world(|new| unsafe { api::MPI_Comm_remote_group(raw, new) })?;
    Ok(Some(Identity::new(raw, origin, peers, &local)))
}

/// The rank in the world of each member of the group that `constructor` makes.
fn ranks_in_world(constructor: impl FnOnce(*mut MPI_Group) -> Result<(), api::Error>) -> Result<Vec<Option<i32>>> {
    let group = Group::construct("group", constructor)?;
    // SAFETY: the world is live.
    let world = Group::construct("group", |new| unsafe { api::MPI_Comm_group(api::MPI_COMM_WORLD, new) })?;
    group.translate_ranks(&Vec::from_iter(0..group.size()), &world)
}
