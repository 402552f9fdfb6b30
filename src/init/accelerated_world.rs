//! Accelerating the world, if `COBRE_MPI_ACCELERATE` asks for that.
//!
//! A rank without the variable makes no call of its own here, since it may be in a job with other programs. So the
//! ranks that have it meet in a call that can match nothing else, and end the job if some never come.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::threads;
use crate::comm::Communicator;
use crate::comm::acceleration::{self, Collectives, VARIABLE};
use crate::diagnostics::as_one_call;
use crate::error::{Error, Result};
use crate::lifecycle;

static HAS_MET: AtomicBool = AtomicBool::new(false);

/// Collective if the variable is set.
#[track_caller]
pub(super) fn accelerate_if_asked(world: Communicator) -> Result<Communicator> {
    let wanted = acceleration::setting().unwrap_or(Collectives::NONE);
    if wanted == Collectives::NONE || world.size() == 1 {
        return Ok(world);
    }
    as_one_call("init", || meet(&world).and_then(|()| world.accelerate(wanted)))
}

/// Unlike the other collectives, `MPI_Comm_create_group` matches only a call with the same tag.
fn meet(world: &Communicator) -> Result<()> {
    const TAG: i32 = 0x7acc;
    // The ranks have just left `MPI_Init_thread` together, so this is far more than they need.
    let limit = Duration::from_secs(15 + world.size() as u64 / 100);
    threads::spawn(move || end_the_job_unless_met(limit))
        .map_err(|error| Error::Internal(format!("{VARIABLE}: cannot start a thread: {error}")))?;
    let all = world.group().and_then(|group| world.create_group(&group, TAG));
    let met = all.and_then(|all| all.map_or(Ok(()), |all| all.barrier()));
    HAS_MET.store(true, SeqCst);
    met
}

fn end_the_job_unless_met(limit: Duration) {
    let start = Instant::now();
    while !HAS_MET.load(SeqCst) {
        if start.elapsed() > limit {
            let reason = format_args!(
                "{VARIABLE} is on here, but not all ranks have joined in after {limit:?}. Every rank must use this \
                 crate and have it on. With Open MPI, `mpiexec -x {VARIABLE}` passes it to the other hosts."
            );
            lifecycle::abort(1, Some(&reason));
        }
        thread::sleep(Duration::from_millis(10));
    }
}
