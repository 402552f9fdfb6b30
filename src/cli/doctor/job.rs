//! Runs a child job, which is this program started again, and describes how one failed.

use std::env;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::base::stderr::print_line;
use crate::launch::{self, Exit};

/// How many ranks the doctor's own jobs have.
pub(super) const RANKS: usize = 2;
/// The variable that names the job's folder.
pub(super) const FOLDER: &str = "COBRE_MPI_DOCTOR_FOLDER";

/// Marks each line that is for the parent. A launcher may put a label before it.
const PREFIX: &str = "cobre-mpi-doctor ";
const STEP: &str = "cobre-mpi-doctor step: ";
pub(super) const ANSWER: &str = "cobre-mpi-doctor answer: ";

/// How many lines of a failed job's output are shown.
const LINES_SHOWN: usize = 12;

/// Ends this process by a signal after `seconds`, unless it is called again before then.
pub(super) fn set_alarm(seconds: u32) {
    // SAFETY: `alarm` has no preconditions.
    unsafe { libc::alarm(seconds) };
}

/// Tells the parent what this rank is about to do, so that the parent can say where a job failed.
pub(super) fn announce_step(name: &str) {
    print_line(format_args!("{STEP}{name}"));
}

/// The command for a job whose ranks run `cobre-mpi child` with the arguments in `task`.
pub(super) fn command(launcher: &[String], ranks: usize, task: &[&str], timeout: Duration) -> Result<Command, String> {
    let mut program: Vec<OsString> = vec![env::current_exe().map_err(setup_error)?.into(), "child".into()];
    program.extend(task.iter().map(OsString::from));
    program.push(timeout.as_secs().to_string().into());
    Ok(launch::command(launcher, ranks, &program))
}

/// Runs the job, and has `read` find the result in its output or its folder. If `read` finds none, the job has failed.
///
/// An error, here and from [`command`], is the rest of a sentence about the job.
pub(super) fn run<T>(
    mut command: Command,
    timeout: Duration,
    read: impl FnOnce(&Exit, &Path) -> Option<T>,
) -> Result<T, String> {
    let folder = tempfile::tempdir().map_err(setup_error)?;
    let exit = launch::supervise(&mut command, FOLDER, folder.path(), timeout)
        .map_err(|error| format!("cannot start: {}: {error}", command.get_program().display()))?;
    read(&exit, folder.path()).ok_or_else(|| describe_failure(&exit, timeout))
}

fn setup_error(error: io::Error) -> String {
    format!("cannot be set up: {error}")
}

/// Says how the job ended and at which step, and quotes the start of its output.
fn describe_failure(exit: &Exit, timeout: Duration) -> String {
    let ending = match exit.status {
        Some(status) => format!("ended with {status}"),
        None => format!("hung for {timeout:?}"),
    };
    let mut last_step = "being launched";
    let mut output = Vec::new();
    for line in exit.stderr.lines().chain(exit.stdout.lines()) {
        if let Some((_, step)) = line.split_once(STEP) {
            last_step = step;
        } else if !line.contains(PREFIX) && line.contains(char::is_alphanumeric) {
            output.push(line);
        }
    }
    let mut text = format!("{ending} while {last_step}.");
    for line in output.iter().take(LINES_SHOWN) {
        text += &format!("\n    | {line}");
    }
    text
}
