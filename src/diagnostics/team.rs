//! The ranks that make reports together, and a communicator for their messages. They have [met](super::meeting) when MPI
//! started. A rank that has joined no others is a team of its own.

use std::ffi::c_int;
use std::thread;

use nanoserde::{DeBin, SerBin};

use super::meeting::Meeting;
use super::settings::Settings;
use super::values::{is_complete, send, start_sending, try_to_receive};
use crate::api::{self, MPI_Comm, MPI_Request};
use crate::error::Result;
use crate::lifecycle::{CallGuard, Process};

/// The team's first rank, which prints its reports.
pub(super) const LEADER: usize = 0;

/// The tags on the team's communicator.
#[derive(Clone, Copy)]
pub(super) enum Tag {
    Note,
    Report,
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

impl Team {
    pub(super) fn join(guard: &CallGuard, process: Process, settings: &Settings) -> Result<Self> {
        let meeting = Meeting { guard, process, modes: settings.modes() };
        let members = meeting.find_members()?;
        let index = members.partition_point(|member| *member < process.rank);
        let mut parent = api::MPI_COMM_NULL;
        // SAFETY: it only writes the handle. A library that refuses the question cannot spawn.
        let _ = unsafe { api::MPI_Comm_get_parent(&mut parent) };
        let is_first = members[LEADER] == 0 && parent == api::MPI_COMM_NULL;
        Ok(Self { comm: meeting.communicator_of(&members)?, members, index, world_size: process.size, is_first })
    }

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
    pub(super) unsafe fn start_sending(&self, _: &CallGuard, to: usize, tag: Tag, bytes: &[u8]) -> Result<MPI_Request> {
        // SAFETY: the caller keeps the bytes.
        unsafe { start_sending(self.comm, to as c_int, tag as c_int, bytes) }
    }

    pub(super) fn send(&self, guard: &CallGuard, to: usize, value: &impl SerBin) -> Result<()> {
        send(guard, self.comm, to as c_int, Tag::Report as c_int, value)
    }

    pub(super) fn receive<T: DeBin>(&self, guard: &CallGuard, from: usize) -> Result<T> {
        loop {
            if let Some((_, value)) = try_to_receive(guard, self.comm, from as c_int, Tag::Report as c_int)? {
                return Ok(value);
            }
            thread::yield_now();
        }
    }

    /// A message from any member, with that member's rank in the world.
    pub(super) fn try_to_receive<T: DeBin>(&self, guard: &CallGuard, tag: Tag) -> Result<Option<(i32, T)>> {
        let found = try_to_receive(guard, self.comm, api::MPI_ANY_SOURCE, tag as c_int)?;
        Ok(found.map(|(from, value)| (self.members[from as usize], value)))
    }

    /// Gives the leader every member's value, and the others nothing. Collective.
    pub(super) fn gather<T: SerBin + DeBin>(&self, guard: &CallGuard, own: T) -> Result<Option<Vec<T>>> {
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
    pub(super) fn broadcast<T: SerBin + DeBin>(&self, guard: &CallGuard, make: impl FnOnce() -> T) -> Result<T> {
        if !self.is_leader() {
            return self.receive(guard, LEADER);
        }
        let value = make();
        for to in 1..self.members.len() {
            self.send(guard, to, &value)?;
        }
        Ok(value)
    }

    /// Tells each member one number, and gives what each has told this one. It calls `pause` while it waits. Collective.
    pub(super) fn alltoall(&self, guard: &CallGuard, told: &[u64], pause: impl Fn()) -> Result<Vec<u64>> {
        assert_eq!(told.len(), self.members.len());
        let mut heard = told.to_vec();
        let mut request = api::MPI_REQUEST_NULL;
        let datatype = api::MPI_UINT64_T;
        let recv = heard.as_mut_ptr().cast();
        // SAFETY: both buffers have a number for each member, and stay until the request is complete.
        unsafe {
            api::MPI_Ialltoall(told.as_ptr().cast(), 1, datatype, recv, 1, datatype, self.comm, &mut request)?;
            while !is_complete(guard, &mut request)? {
                pause();
            }
        }
        Ok(heard)
    }

    /// # Safety
    /// The team sends and receives nothing more.
    pub(super) unsafe fn free(&self, _: &CallGuard) -> Result<()> {
        // SAFETY: the handle is the team's alone.
        Ok(unsafe { api::MPI_Comm_free(&mut { self.comm }) }?)
    }
}
