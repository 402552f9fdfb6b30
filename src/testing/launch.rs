//! Launches a test's job, once the user's other test jobs have ended.

use std::ffi::OsString;
use std::fs::File;
use std::process::Command;
use std::time::Duration;
use std::{env, io, thread};

use rustix::process::getuid;

use super::job::Job;
use super::rank;
use super::report::Outcome;
use crate::{api, launch};

/// Runs `program` to its end as job number `index` of the test. If `ranks` is `None`, no launcher is used.
#[track_caller]
pub(super) fn run_job(job: &Job, ranks: Option<usize>, index: usize, program: &[OsString]) -> Outcome {
    let chosen = launch::chosen_launcher().unwrap_or_else(|problem| panic!("{problem}"));
    let stays_on_this_host = chosen.is_none();
    let launcher = match ranks {
        Some(_) => chosen.unwrap_or_else(|| vec![api::launcher().into()]),
        None => Vec::new(),
    };
    let size = ranks.unwrap_or(1);

    let mut command = launch::command(&launcher, size, program);
    if stays_on_this_host {
        launch::set_defaults(&mut command, launch::ONE_HOST);
    }
    command.envs(job.variables.iter().cloned()).env(rank::INDEX, index.to_string());
    let cores = thread::available_parallelism().map(usize::from).unwrap_or(0);
    if ranks.is_some() && size > cores {
        command.env(rank::OVERSUBSCRIBED, "1");
    }
    match run_under_lock(&mut command, size, job.time_limit) {
        Ok(outcome) => outcome,
        Err(error) => panic!("cannot run {:?}: {error}. MPIEXEC chooses the launcher.", command.get_program()),
    }
}

fn run_under_lock(command: &mut Command, ranks: usize, time_limit: Duration) -> io::Result<Outcome> {
    let lock_file = File::create(env::temp_dir().join(format!("cobre-mpi-tests-{}.lock", getuid().as_raw())))?;
    lock_file.lock()?;
    let folder = tempfile::Builder::new().prefix("cobre-mpi-job-").tempdir()?;
    let exit = launch::supervise(command, rank::FOLDER, folder.path(), time_limit)?;
    Outcome::read(folder.path(), ranks, exit)
}
