//! Whether this process wants the job to stop: because of a signal, or because its [deadline] is near.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, iter};

use signal_hook::{consts, flag};

use super::deadline;
use super::stderr::say;

/// Why a job should stop, as a number of which the ranks take the greatest. 0 is no reason.
///
/// It is signed, since some libraries need a slower route for the greatest of unsigned numbers.
pub(crate) type Cause = i32;

const DEADLINE: Cause = 1;
#[cfg(unix)]
const SIGUSR1: Cause = 2;
const SIGTERM: Cause = 3;
const SIGINT: Cause = 4;

/// The cause that the latest signal stands for. It exists once the handlers are installed.
static SIGNAL: OnceLock<Result<Arc<AtomicUsize>, String>> = OnceLock::new();

fn install_handlers() -> io::Result<Arc<AtomicUsize>> {
    // A rank that has begun to end must not be saved halfway.
    #[cfg(feature = "any-mpi")]
    super::sigterm::yield_to_it();
    let signal = Arc::new(AtomicUsize::new(0));
    // A signal's actions run in order, so the first of these finds the flag set only the second time.
    let was_interrupted = Arc::new(AtomicBool::new(false));
    flag::register_conditional_default(consts::SIGINT, was_interrupted.clone())?;
    flag::register(consts::SIGINT, was_interrupted)?;
    let causes = [(consts::SIGTERM, SIGTERM), (consts::SIGINT, SIGINT)].into_iter();
    #[cfg(unix)]
    let causes = causes.chain(iter::once((consts::SIGUSR1, SIGUSR1)));
    for (number, cause) in causes {
        flag::register_usize(number, signal.clone(), cause as usize)?;
    }
    Ok(signal)
}

/// Whether SIGTERM has told this process to stop, so that a batch system is likely to kill it soon.
pub(crate) fn has_had_sigterm() -> bool {
    matches!(SIGNAL.get(), Some(Ok(signal)) if signal.load(Relaxed) == SIGTERM as usize)
}

/// The times between the calls that ask whether to stop, in nanoseconds. One thread at a time asks.
#[derive(Debug)]
pub(crate) struct Gaps {
    /// 0 before the first call.
    last_call: AtomicU64,
    longest: AtomicU64,
}

impl Gaps {
    pub(crate) const fn new() -> Self {
        Self { last_call: AtomicU64::new(0), longest: AtomicU64::new(0) }
    }

    /// Notes a call, and gives the longest gap so far.
    pub(crate) fn longest_until(&self, now: Duration) -> Duration {
        let now = now.as_nanos() as u64;
        let last_call = self.last_call.load(Relaxed);
        self.last_call.store(now, Relaxed);
        if last_call > 0 {
            self.longest.store(self.longest.load(Relaxed).max(now.saturating_sub(last_call)), Relaxed);
        }
        Duration::from_nanos(self.longest.load(Relaxed))
    }
}

/// This process's own cause. The first call installs the signals' handlers.
///
/// `until_next` takes the time, and gives how long it may be until the next chance to stop. `is_first_rank` says whether
/// this process may ask Slurm.
pub(crate) fn own_cause(is_first_rank: bool, until_next: &dyn Fn(Duration) -> Duration) -> Result<Cause, &'static str> {
    let install = || install_handlers().map_err(|error| format!("cannot handle signals: {error}"));
    let signal = SIGNAL.get_or_init(install).as_ref().map_err(String::as_str)?;
    let times = deadline::get()?.now_and_latest_stop(is_first_rank);
    let is_near = times.is_some_and(|(now, latest_stop)| now + until_next(now) >= latest_stop);
    Ok((signal.load(Relaxed) as Cause).max(if is_near { DEADLINE } else { 0 }))
}

/// Takes the ranks' greatest cause, and says whether to stop. The first rank prints the cause, once.
#[inline]
pub(crate) fn conclude(cause: Cause, is_first_rank: bool) -> bool {
    if cause != 0 && is_first_rank {
        announce(cause);
    }
    cause != 0
}

#[cold]
fn announce(cause: Cause) {
    static HAS_SAID: AtomicBool = AtomicBool::new(false);
    let why = match cause {
        DEADLINE => "its time limit is near",
        SIGTERM => "it has had SIGTERM",
        SIGINT => "it has had SIGINT. A second one ends it at once",
        _ => "it has had SIGUSR1",
    };
    if !HAS_SAID.swap(true, Relaxed) {
        say(format_args!("the job is to stop, since {why}"));
    }
}
