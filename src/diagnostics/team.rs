//! The ranks that make reports together, and a communicator for their messages.
//!
//! A job may have ranks of other programs, or ranks on which the variables are not set. So the team is not found by a
//! collective. The ranks of the first program write to rank 0, and every step has a time limit until both sides have
//! committed themselves. A rank that joins no team is a team of its own.

use std::ffi::c_int;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use nanoserde::{DeBin, SerBin};

use super::settings::Settings;
use super::wording::ranks;
use crate::api::{self, MPI_BYTE, MPI_COMM_WORLD, MPI_Comm, MPI_Request, MPI_STATUS_IGNORE};
use crate::base::stderr::say;
use crate::error::{Error, Result};
use crate::library;
use crate::lifecycle::{CallGuard, Process};

/// The team's first rank, which prints its reports.
pub(super) const LEADER: usize = 0;
/// How long rank 0 waits for the next rank to write to it.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// How long another rank waits for rank 0's invitation, and a second more for each hundred ranks.
const TIME_TO_BE_INVITED: Duration = Duration::from_secs(15);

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
        let members = if process.is_hosted || !is_of_the_first_program(guard) {
            vec![process.rank]
        } else if process.rank == 0 {
            meeting.lead()?
        } else {
            meeting.follow()?.unwrap_or(vec![process.rank])
        };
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

/// Whether this rank runs the program that rank 0 does, as far as the launcher tells.
fn is_of_the_first_program(_: &CallGuard) -> bool {
    let mut number: *mut c_int = ptr::null_mut();
    // SAFETY: the attribute, if it is set, points at an `int`.
    unsafe {
        let _ = api::MPI_Comm_get_attr(MPI_COMM_WORLD, api::MPI_APPNUM, (&raw mut number).cast(), &mut 0);
        number.is_null() || *number <= 0
    }
}

/// The steps of a [`Meeting`], in order.
#[derive(Clone, Copy)]
enum Step {
    Hello,
    Invitation,
    /// A rank that has accepted waits for the members with no limit.
    Acceptance,
    Members,
}

/// The ranks finding each other, by messages on the world.
struct Meeting<'a> {
    guard: &'a CallGuard,
    process: Process,
    modes: [bool; 3],
}

impl Meeting<'_> {
    /// The tags lie just below the largest, which programs use least.
    fn tag(&self, step: Step) -> c_int {
        self.process.largest_tag - 23 - step as c_int
    }

    fn send(&self, to: i32, step: Step, value: &impl SerBin) -> Result<()> {
        send(self.guard, MPI_COMM_WORLD, to, self.tag(step), value)
    }

    fn receive_within<T: DeBin>(&self, limit: Duration, from: c_int, step: Step) -> Result<Option<(i32, T)>> {
        let start = Instant::now();
        loop {
            let found = try_to_receive(self.guard, MPI_COMM_WORLD, from, self.tag(step))?;
            if found.is_some() || start.elapsed() > limit {
                return Ok(found);
            }
            thread::yield_now();
        }
    }

    /// Receives up to `most` messages, until there is a silence.
    fn collect<T: DeBin>(&self, most: usize, step: Step) -> Result<Vec<(i32, T)>> {
        let mut all = Vec::new();
        while all.len() < most
            && let Some(message) = self.receive_within(LONGEST_SILENCE, api::MPI_ANY_SOURCE, step)?
        {
            all.push(message);
        }
        Ok(all)
    }

    fn lead(&self) -> Result<Vec<i32>> {
        let callers = self.collect::<()>(self.process.size as usize - 1, Step::Hello)?;
        for (rank, ()) in &callers {
            self.send(*rank, Step::Invitation, &())?;
        }
        let accepted = self.collect::<[bool; 3]>(callers.len(), Step::Acceptance)?;
        let mut members = vec![0];
        members.extend(accepted.iter().filter(|(_, modes)| *modes == self.modes).map(|(rank, _)| *rank));
        members.sort_unstable();
        for (rank, ()) in callers {
            let is_member = members.binary_search(&rank).is_ok();
            self.send(rank, Step::Members, &is_member.then(|| members.clone()))?;
        }
        if members.len() < self.process.size as usize {
            say(format_args!(
                "warning: the job's reports cover only {}. The others run another program, or have other COBRE_MPI_ \
                 variables. With Open MPI, `mpiexec -x NAME` passes a variable to the other hosts.",
                ranks(members.iter().copied())
            ));
        }
        Ok(members)
    }

    /// `None` if rank 0 does not answer, or has other settings.
    fn follow(&self) -> Result<Option<Vec<i32>>> {
        self.send(0, Step::Hello, &())?;
        let limit = TIME_TO_BE_INVITED + Duration::from_secs(self.process.size as u64 / 100);
        if self.receive_within::<()>(limit, 0, Step::Invitation)?.is_none() {
            return Ok(None);
        }
        self.send(0, Step::Acceptance, &self.modes)?;
        Ok(self.receive_within(Duration::MAX, 0, Step::Members)?.and_then(|(_, members)| members))
    }

    /// Collective over the members.
    fn communicator_of(&self, members: &[i32]) -> Result<MPI_Comm> {
        let mut comm = api::MPI_COMM_NULL;
        let mut world = api::MPI_GROUP_NULL;
        let mut group = api::MPI_GROUP_NULL;
        // SAFETY: the members are distinct ranks of the world, among them this one.
        unsafe {
            if members.len() == 1 {
                api::MPI_Comm_dup(api::MPI_COMM_SELF, &mut comm)?;
            } else {
                api::MPI_Comm_group(MPI_COMM_WORLD, &mut world)?;
                api::MPI_Group_incl(world, members.len() as c_int, members.as_ptr(), &mut group)?;
                library::create_group(MPI_COMM_WORLD, group, 0, self.process.largest_tag, &mut comm)?;
                api::MPI_Group_free(&mut group)?;
                api::MPI_Group_free(&mut world)?;
            }
            api::MPI_Comm_set_errhandler(comm, api::MPI_ERRORS_RETURN)?;
        }
        Ok(comm)
    }
}

/// # Safety
/// The communicator is live, and the bytes stay until the request is complete.
unsafe fn start_sending(comm: MPI_Comm, to: c_int, tag: c_int, bytes: &[u8]) -> Result<MPI_Request> {
    let len = c_int::try_from(bytes.len()).map_err(|_| Error::Internal("a report is too long to send".into()))?;
    let mut request = api::MPI_REQUEST_NULL;
    // SAFETY: the caller vouches for the arguments.
    unsafe { api::MPI_Isend(bytes.as_ptr().cast(), len, MPI_BYTE, to, tag, comm, &mut request) }?;
    Ok(request)
}

/// # Safety
/// The request is live or null.
pub(super) unsafe fn is_complete(_: &CallGuard, request: &mut MPI_Request) -> Result<bool> {
    let mut is_complete = 0;
    // SAFETY: the caller vouches for the request.
    unsafe { api::MPI_Test(request, &mut is_complete, MPI_STATUS_IGNORE) }?;
    Ok(is_complete != 0)
}

/// It yields while it waits, since some libraries would keep a core that the peer needs.
fn send(guard: &CallGuard, comm: MPI_Comm, to: c_int, tag: c_int, value: &impl SerBin) -> Result<()> {
    let bytes = value.serialize_bin();
    // SAFETY: the world and the team's communicator are live, and the bytes stay until the request is complete.
    unsafe {
        let mut request = start_sending(comm, to, tag, &bytes)?;
        while !is_complete(guard, &mut request)? {
            thread::yield_now();
        }
    }
    Ok(())
}

fn try_to_receive<T: DeBin>(_: &CallGuard, comm: MPI_Comm, from: c_int, tag: c_int) -> Result<Option<(i32, T)>> {
    let mut found = 0;
    let mut message = api::MPI_MESSAGE_NULL;
    let mut status = api::MPI_Status::default();
    // SAFETY: the world and the team's communicator are live. The buffer is as long as the message.
    let bytes = unsafe {
        api::MPI_Improbe(from, tag, comm, &mut found, &mut message, &mut status)?;
        if found == 0 {
            return Ok(None);
        }
        let mut bytes = vec![0_u8; library::bytes_in(&status) as usize];
        api::MPI_Mrecv(bytes.as_mut_ptr().cast(), bytes.len() as c_int, MPI_BYTE, &mut message, MPI_STATUS_IGNORE)?;
        bytes
    };
    let source = status.MPI_SOURCE;
    let unreadable = |_| Error::Internal(format!("rank {source} has another version of this crate's diagnostics"));
    Ok(Some((source, T::deserialize_bin(&bytes).map_err(unreadable)?)))
}
