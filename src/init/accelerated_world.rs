//! Accelerating the world, if `COBRE_MPI_ACCELERATE` asks for that.
//!
//! A rank without the variable makes no call of its own here, since it may be in a job with other programs. So the
//! ranks that have it meet in a call that can match nothing else, and end the job if some never come.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::comm::Communicator;
use crate::comm::acceleration::{self, Collectives, VARIABLE};
use crate::diagnostics::as_one_call;
use crate::error::{Error, Result};
use crate::lifecycle;

/// The ranks have just left `MPI_Init_thread` together, so this is far more than they need.
fn time_to_meet(ranks: i32) -> Duration {
    Duration::from_secs(15 + ranks as u64 / 100)
}

/// Collective if the variable is set.
#[track_caller]
pub(super) fn accelerate_if_asked(world: Communicator) -> Result<Communicator> {
    let wanted = acceleration::setting().unwrap_or(Collectives::NONE);
    if wanted == Collectives::NONE || world.size() == 1 {
        return Ok(world);
    }
    as_one_call("init", || meet(&world).and_then(|()| world.accelerate(wanted)))
}

fn meet(world: &Communicator) -> Result<()> {
    let limit = time_to_meet(world.size());
    let (has_met, meeting) = mpsc::channel::<()>();
    let timer = thread::Builder::new().spawn(move || {
        if meeting.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            let reason = format_args!(
                "{VARIABLE} is on here, but not all ranks have joined in after {limit:?}. Every rank must use this \
                 crate and have it on. With Open MPI, `mpiexec -x {VARIABLE}` passes it to the other hosts."
            );
            lifecycle::abort(1, Some(&reason));
        }
    });
    let timer = timer.map_err(|error| Error::Internal(format!("{VARIABLE}: cannot start a thread: {error}")))?;
    let met = meet_in_private(world);
    drop(has_met);
    let _ = timer.join();
    met
}

/// Unlike the other collectives, `MPI_Comm_create_group` matches only a call with the same tag.
fn meet_in_private(world: &Communicator) -> Result<()> {
    const TAG: i32 = 0x7acc;
    let all = world.create_group(&world.group()?, TAG)?;
    all.map_or(Ok(()), |all| all.barrier())
}
