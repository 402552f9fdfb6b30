//! The ranks that make reports together, and a communicator for their messages. They have [met](super::meeting) when MPI
//! started. A rank that has joined no others is a team of its own.
//!
//! The team does not use the operations of the layers above: the reports would see those, and checked mode needs the
//! team in the middle of them.

use std::ffi::c_int;
use std::sync::OnceLock;

use super::meeting::{self, Meeting};
use super::messages;
use super::settings::Settings;
use crate::api::{self, MPI_Comm, MPI_Request};
use crate::base::wire::Wire;
use crate::error::Result;
use crate::lifecycle::{CallGuard, Process};

/// The team's first rank, which prints its reports.
pub(super) const LEADER: usize = 0;

// The tags on the team's communicator.
const NOTE: c_int = 0;
const REPORT: c_int = 1;

static TEAM: OnceLock<Team> = OnceLock::new();

/// It exists whenever any diagnostics are on.
#[inline(never)]
pub(super) fn team() -> &'static Team {
    TEAM.get().expect("the team is made before anything is switched on")
}

pub(super) struct Team {
    comm: MPI_Comm,
    /// The ranks in the world, ascending.
    pub(super) members: Vec<i32>,
    /// This rank's place among them.
    pub(super) index: usize,
    pub(super) world_size: i32,
    /// Whether no other team, in this world or in one that was spawned, has a better claim to stand for the job.
    pub(super) is_first: bool,
}

pub(super) fn join(guard: &CallGuard, process: Process, settings: &Settings) -> Result<()> {
    let meeting = Meeting { guard, process, modes: settings.modes() };
    let members = meeting.find_members()?;
    let index = members.partition_point(|member| *member < process.rank);
    let mut parent = api::MPI_COMM_NULL;
    // SAFETY: it only writes the handle. A library that refuses the question cannot spawn.
    let _ = unsafe { api::MPI_Comm_get_parent(&mut parent) };
    let is_first = members[LEADER] == 0 && parent == api::MPI_COMM_NULL;
    let comm = meeting.communicator_of(&members)?;
    TEAM.get_or_init(|| Team { comm, members, index, world_size: process.size, is_first });
    Ok(())
}

/// Collective.
///
/// # Safety
/// The team sends and receives nothing more.
pub(super) unsafe fn leave(guard: &CallGuard) -> Result<()> {
    // A rank whose `MPI_Finalize` fails can take the leader with it, so none goes on before the reports are out.
    team().broadcast(guard, || ())?;
    // SAFETY: the handle is the team's alone.
    unsafe { api::MPI_Comm_free(&mut { team().comm }) }?;
    meeting::finish(guard)
}

impl Team {
    /// This rank in the world.
    pub(super) fn rank(&self) -> i32 {
        self.members[self.index]
    }

    pub(super) fn is_leader(&self) -> bool {
        self.index == LEADER
    }

    /// The place in the team of a rank of the world.
    pub(super) fn index_of(&self, rank: i32) -> Option<usize> {
        self.members.binary_search(&rank).ok()
    }

    /// # Safety
    /// The bytes stay until the request is complete.
    pub(super) unsafe fn start_sending_note(&self, _: &CallGuard, to: usize, bytes: &[u8]) -> Result<MPI_Request> {
        // SAFETY: the caller keeps the bytes.
        unsafe { messages::start_sending(self.comm, to as c_int, NOTE, bytes) }
    }

    /// A note from any member, with that member's rank in the world.
    pub(super) fn try_to_receive_note<T: Wire>(&self, guard: &CallGuard) -> Result<Option<(i32, T)>> {
        match messages::try_to_receive(guard, self.comm, api::MPI_ANY_SOURCE, NOTE)? {
            Some(note) => Ok(Some((self.members[note.source as usize], note.decode()?))),
            None => Ok(None),
        }
    }

    pub(super) fn send(&self, guard: &CallGuard, to: usize, value: &dyn Wire) -> Result<()> {
        messages::send(guard, self.comm, to as c_int, REPORT, value)
    }

    pub(super) fn receive<T: Wire>(&self, guard: &CallGuard, from: usize) -> Result<T> {
        messages::receive(guard, self.comm, from as c_int, REPORT)?.decode()
    }

    /// Gives the leader every member's value, and the others nothing. Collective.
    pub(super) fn gather<T: Wire>(&self, guard: &CallGuard, own: T) -> Result<Option<Vec<T>>> {
        if !self.is_leader() {
            return self.send(guard, LEADER, &own).map(|()| None);
        }
        let mut all = vec![own];
        for from in 1..self.members.len() {
            all.push(self.receive(guard, from)?);
        }
        Ok(Some(all))
    }

    /// Gives the leader the name of each member's host. Collective.
    pub(super) fn gather_hosts(&self, guard: &CallGuard) -> Result<Option<Vec<String>>> {
        self.gather(guard, gethostname::gethostname().to_string_lossy().into_owned())
    }

    /// Gives every member the value that the leader makes. Collective.
    pub(super) fn broadcast<T: Wire>(&self, guard: &CallGuard, make: impl FnOnce() -> T) -> Result<T> {
        if !self.is_leader() {
            return self.receive(guard, LEADER);
        }
        let value = make();
        for to in 1..self.members.len() {
            self.send(guard, to, &value)?;
        }
        Ok(value)
    }

    /// Tells each member one number, and gives what each has told this one. It calls `meanwhile` as it waits.
    /// Collective.
    pub(super) fn alltoall(&self, guard: &CallGuard, told: &[u64], meanwhile: impl Fn()) -> Result<Vec<u64>> {
        assert_eq!(told.len(), self.members.len());
        let mut heard = told.to_vec();
        let mut request = api::MPI_REQUEST_NULL;
        let datatype = api::MPI_UINT64_T;
        let recv = heard.as_mut_ptr().cast();
        // SAFETY: both buffers have a number for each member, and stay until the request is complete.
        unsafe {
            api::MPI_Ialltoall(told.as_ptr().cast(), 1, datatype, recv, 1, datatype, self.comm, &mut request)?;
            messages::wait(guard, request, &meanwhile)?;
        }
        Ok(heard)
    }
}
