//! Child jobs: this program, started again.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, io};

use rustix::process::{Resource, Rlimit, setrlimit};

use super::{Result, defects, survey};
use crate::launch::{self, Exit};

/// Has the job's folder.
pub(super) const FOLDER: &str = "COBRE_MPI_DOCTOR_FOLDER";
/// How much of a failed job's output is shown.
const LINES: usize = 12;

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Child {
    Survey {
        #[arg(long)]
        stand_in: bool,
        seconds: u32,
    },
    Probes {
        first: usize,
        seconds: u32,
    },
}

impl Child {
    pub(in crate::cli) fn run(self) -> Result<()> {
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        let (Self::Survey { seconds, .. } | Self::Probes { seconds, .. }) = self;
        // In case the parent, which should end it, has been killed.
        end_in(seconds.saturating_add(10));
        match self {
            Self::Survey { stand_in, .. } => survey::as_a_rank(stand_in),
            Self::Probes { first, .. } => defects::as_a_rank(first),
        }
    }
}

/// Ends this process by a signal, unless it is called again before then.
pub(super) fn end_in(seconds: u32) {
    // SAFETY: it has no preconditions.
    unsafe { libc::alarm(seconds) };
}

pub(super) fn command(launcher: &[String], ranks: usize, task: &[&str], limit: Duration) -> io::Result<Command> {
    let seconds = limit.as_secs().to_string();
    let words = ["child"].iter().chain(task).copied().chain([&*seconds]).map(OsString::from);
    Ok(launch::command(launcher, ranks, &Vec::from_iter([env::current_exe()?.into()].into_iter().chain(words))))
}

/// Runs the job, and has `read` look at what it left. An error is the rest of a sentence about the job.
pub(super) fn run<T>(
    command: io::Result<Command>,
    limit: Duration,
    read: impl FnOnce(&Exit, &Path) -> Option<T>,
) -> std::result::Result<T, String> {
    let (mut command, folder) =
        command.and_then(|it| Ok((it, tempfile::tempdir()?))).map_err(|error| format!("cannot be set up: {error}"))?;
    let exit = launch::supervise(&mut command, FOLDER, folder.path(), limit)
        .map_err(|error| format!("cannot start: {}: {error}", command.get_program().display()))?;
    read(&exit, folder.path()).ok_or_else(|| {
        let fate = exit.status.map_or(format!("hung for {limit:?}"), |status| format!("ended with {status}"));
        let lines = || exit.stderr.lines().chain(exit.stdout.lines());
        let step =
            lines().filter_map(|line| Some(line.split_once(survey::STEP)?.1)).next_back().unwrap_or("being launched");
        let said = lines().filter(|line| !line.contains(survey::PREFIX) && line.contains(char::is_alphanumeric));
        said.take(LINES).fold(format!("{fate} while {step}."), |text, line| format!("{text}\n    | {line}"))
    })
}
