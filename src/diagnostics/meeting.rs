//! How the ranks of a team find each other.
//!
//! A job may have ranks of other programs, or ranks on which the variables are not set. So they do not meet in a
//! collective. The ranks of the first program write to rank 0, and every step has a time limit until both sides have
//! committed themselves.

use std::ffi::c_int;
use std::ptr;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::messages::{self, Received, is_complete};
use super::settings::Modes;
use super::wording::ranks;
use crate::api::{self, MPI_BYTE, MPI_COMM_WORLD, MPI_Comm, MPI_Request};
use crate::base::stderr::say;
use crate::base::wire::Wire;
use crate::base::{crowd, sort};
use crate::error::Result;
use crate::library;
use crate::lifecycle::{self, CallGuard, Process};

/// How long rank 0 waits for the next rank to write to it.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// How long another rank waits for rank 0's invitation, and a second more for each hundred ranks.
const TIME_TO_BE_INVITED: Duration = Duration::from_secs(10);
const ADVICE: &str = "Set COBRE_MPI_CHECK, COBRE_MPI_PROFILE and COBRE_MPI_TRACE alike on all ranks. With Open MPI, \
                      `mpiexec -x NAME` passes a variable to the other hosts.";

const ALL_MUST_CHECK: &str = "Checked mode must be on in all the programs that make a collective together, or in none. \
                              If it is on in only one of them, their first collective hangs.";

/// The synchronous send of a hello that rank 0 has not answered.
static UNANSWERED: Mutex<Option<MPI_Request>> = Mutex::new(None);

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
pub(super) struct Meeting<'a> {
    pub(super) guard: &'a CallGuard,
    pub(super) process: Process,
    pub(super) modes: Modes,
}

impl Meeting<'_> {
    /// The ranks of this one's team, ascending.
    pub(super) fn find_members(&self) -> Result<Vec<i32>> {
        let Process { rank, is_hosted, .. } = self.process;
        if is_hosted {
            Ok(vec![rank])
        } else if !is_of_the_first_program(self.guard) {
            if self.modes.checks && crowd::may_speak(rank, ALL_MUST_CHECK) {
                say(format_args!(
                    "warning: rank {rank} reports by itself, since it was launched as another program than rank 0. \
                     {ALL_MUST_CHECK}"
                ));
            }
            Ok(vec![rank])
        } else if rank == 0 {
            self.lead()
        } else {
            Ok(self.follow()?.unwrap_or(vec![rank]))
        }
    }

    /// The tags lie just below the largest, which programs use least.
    fn tag(&self, step: Step) -> c_int {
        self.process.largest_tag - 23 - step as c_int
    }

    fn send(&self, to: i32, step: Step, value: &dyn Wire) -> Result<()> {
        messages::send(self.guard, MPI_COMM_WORLD, to, self.tag(step), value)
    }

    fn receive_within(&self, limit: Duration, from: c_int, step: Step) -> Result<Option<Received>> {
        messages::receive_within(self.guard, limit, MPI_COMM_WORLD, from, self.tag(step))
    }

    fn lead(&self) -> Result<Vec<i32>> {
        let next = |step| self.receive_within(LONGEST_SILENCE, api::MPI_ANY_SOURCE, step);
        let mut callers = Vec::new();
        while callers.len() + 1 < self.process.size as usize
            && let Some(hello) = next(Step::Hello)?
        {
            self.send(hello.source, Step::Invitation, &())?;
            callers.push(hello.source);
        }
        let mut members = vec![0];
        for _ in &callers {
            let Some(acceptance) = next(Step::Acceptance)? else { break };
            if acceptance.decode::<Modes>()? == self.modes {
                members.push(acceptance.source);
            }
        }
        sort::by_key(&mut members, |rank| *rank);
        for rank in callers {
            let is_member = members.binary_search(&rank).is_ok();
            self.send(rank, Step::Members, &is_member.then(|| members.clone()))?;
        }
        if members.len() < self.process.size as usize {
            let covered = ranks(members.iter().copied());
            say(format_args!(
                "warning: the job's reports cover only {covered}. The others were launched as another program, or have \
                 other settings. {ADVICE}{}",
                if self.modes.checks { format!(" {ALL_MUST_CHECK}") } else { String::new() }
            ));
        }
        Ok(members)
    }

    /// `None` if rank 0 does not answer, or has other settings.
    fn follow(&self) -> Result<Option<Vec<i32>>> {
        let mut hello = api::MPI_REQUEST_NULL;
        let tag = self.tag(Step::Hello);
        // SAFETY: the message is empty.
        unsafe { api::MPI_Issend(ptr::dangling(), 0, MPI_BYTE, 0, tag, MPI_COMM_WORLD, &mut hello) }?;
        let limit = TIME_TO_BE_INVITED + Duration::from_secs(self.process.size as u64 / 100);
        if self.receive_within(limit, 0, Step::Invitation)?.is_none() {
            // SAFETY: the request is live.
            unsafe { abort_if_received(self.guard, &mut hello) }?;
            *UNANSWERED.lock().unwrap_or_else(PoisonError::into_inner) = Some(hello);
            say(format_args!(
                "warning: rank {} reports by itself, since rank 0 does not answer. A message with the tag {tag} is left \
                 for rank 0 on the world. {ADVICE}",
                self.process.rank
            ));
            return Ok(None);
        }
        // SAFETY: the request is live, and rank 0 has received its message.
        unsafe { api::MPI_Wait(&mut hello, api::MPI_STATUS_IGNORE) }?;
        self.send(0, Step::Acceptance, &self.modes)?;
        messages::receive(self.guard, MPI_COMM_WORLD, 0, self.tag(Step::Members))?.decode()
    }

    /// Collective over the members.
    pub(super) fn communicator_of(&self, members: &[i32]) -> Result<MPI_Comm> {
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

/// A receive with wildcards in rank 0's program may take a hello for data, and then nothing that follows can be trusted.
///
/// # Safety
/// The request is the live send of a hello that has had no answer.
unsafe fn abort_if_received(guard: &CallGuard, hello: &mut MPI_Request) -> Result<()> {
    // SAFETY: the caller vouches for the request.
    if unsafe { is_complete(guard, hello) }? {
        let reason = format_args!(
            "rank 0 has taken a message that was meant for the reports, in a receive with wildcards or in \
             MPI_Finalize. {ADVICE}"
        );
        lifecycle::abort(1, Some(&reason));
    }
    Ok(())
}

/// Gives up a hello that has had no answer. It is for when MPI ends.
pub(super) fn finish(guard: &CallGuard) -> Result<()> {
    let Some(mut hello) = UNANSWERED.lock().unwrap_or_else(PoisonError::into_inner).take() else { return Ok(()) };
    // SAFETY: the request is live, and has no buffer. Most libraries cannot cancel a send.
    unsafe {
        abort_if_received(guard, &mut hello)?;
        let _ = api::MPI_Cancel(&mut hello);
        Ok(api::MPI_Request_free(&mut hello)?)
    }
}
