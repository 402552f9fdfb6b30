//! When the job must have ended: at the user's time limit, or at Slurm's.

use std::env;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use super::stderr::say;
use super::{durations, slurm};

const TIME_LIMIT: &str = "COBRE_MPI_TIME_LIMIT";
const STOP_MARGIN: &str = "COBRE_MPI_STOP_MARGIN";

/// Unless the user sets the margin, it is this part of the job's time, up to a limit.
const PART_FOR_THE_MARGIN: u32 = 20;
const LONGEST_USUAL_MARGIN: Duration = Duration::from_secs(5 * 60);

/// Its times count from `start`.
pub(crate) struct Deadline {
    start: Instant,
    /// It is set once it is known, and holds `None` if the job has no limit.
    end: OnceLock<Option<Duration>>,
    margin: Option<Duration>,
}

/// The job's deadline, or what is wrong with the variables. The user's limit counts from the first call.
pub(crate) fn get() -> Result<&'static Deadline, &'static str> {
    static DEADLINE: OnceLock<Result<Deadline, String>> = OnceLock::new();
    DEADLINE.get_or_init(Deadline::read).as_ref().map_err(String::as_str)
}

fn read_time(variable: &str) -> Result<Option<Duration>, String> {
    let text = env::var_os(variable).unwrap_or_default().to_string_lossy().trim().to_owned();
    if text.is_empty() || text.eq_ignore_ascii_case("unlimited") {
        return Ok(None);
    }
    // A bare number is minutes to Slurm, and seconds to most other programs.
    let problem = || format!("{variable} is \"{text:.60}\", but must be a time such as 90m, 1:30:00 or 2-00:00:00");
    durations::parse(&text).map(Some).ok_or_else(problem)
}

/// Slurm sets the variable from release 23.02 on.
fn time_left_by_variable() -> Option<Duration> {
    let end = Duration::from_secs(slurm::text(&["SLURM_JOB_END_TIME"])?.parse().ok()?);
    Some(end.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?))
}

fn time_left_by_squeue() -> Option<Duration> {
    let arguments = ["--noheader", "--format=%L", &format!("--jobs={}", slurm::job_id()?)];
    match Command::new("squeue").args(arguments).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => {
            String::from_utf8_lossy(&output.stdout).lines().filter_map(durations::parse).min()
        }
        _ => {
            say(format_args!("warning: squeue does not tell when this job ends. Set {TIME_LIMIT} to stop in time."));
            None
        }
    }
}

impl Deadline {
    fn read() -> Result<Self, String> {
        let limit = read_time(TIME_LIMIT)?.filter(|limit| !limit.is_zero());
        let end = OnceLock::new();
        if let Some(earliest) = limit.into_iter().chain(time_left_by_variable()).min() {
            end.get_or_init(|| Some(earliest));
        }
        Ok(Self { start: Instant::now(), end, margin: read_time(STOP_MARGIN)? })
    }

    /// The time since the start, and when the checkpoint must begin. `None` if this rank knows of no deadline.
    ///
    /// Only a rank that `may_ask` runs `squeue`, once, so that a large job does not flood Slurm.
    #[inline]
    pub(super) fn now_and_latest_stop(&self, may_ask: bool) -> Option<(Duration, Duration)> {
        let end = if may_ask {
            self.end.get_or_init(|| Some(time_left_by_squeue()? + self.start.elapsed()))
        } else {
            self.end.get()?
        };
        let end = (*end)?;
        let margin = self.margin.unwrap_or((end / PART_FOR_THE_MARGIN).min(LONGEST_USUAL_MARGIN));
        Some((self.start.elapsed(), end.saturating_sub(margin)))
    }
}
