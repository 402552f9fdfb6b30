//! Starting a test's job, when its turn has come.

use std::ffi::OsString;
use std::fs::File;
use std::process::Command;
use std::time::Duration;
use std::{env, io, thread};

use rustix::process::getuid;

use super::report::Ended;
use super::{Job, rank};
use crate::{api, launch};

#[track_caller]
pub(super) fn to_the_end(job: &Job, ranks: Option<usize>, index: usize, program: &[OsString]) -> Ended {
    let chosen = launch::chosen_launcher().unwrap_or_else(|problem| panic!("{problem}"));
    let one_host = launch::settings(if chosen.is_none() { launch::ONE_HOST } else { "" });
    let launcher = ranks.map(|_| chosen.unwrap_or_else(|| vec![api::LAUNCHER.into()])).unwrap_or_default();
    let mut command = launch::command(&launcher, ranks.unwrap_or(1), program);
    command.envs(one_host.filter(|(name, _)| env::var_os(name).is_none()));
    command.envs(job.variables.iter().cloned()).env(rank::INDEX, index.to_string());
    if ranks > thread::available_parallelism().map(usize::from).ok() {
        command.env(rank::CROWDED, "1");
    }
    match in_turn(&mut command, ranks.unwrap_or(1), job.time_limit) {
        Ok(ended) => ended,
        Err(error) => panic!("cannot run {:?}: {error}. MPIEXEC chooses the launcher.", command.get_program()),
    }
}

fn in_turn(command: &mut Command, ranks: usize, time_limit: Duration) -> io::Result<Ended> {
    let turn = File::create(env::temp_dir().join(format!("cobre-mpi-tests-{}.lock", getuid().as_raw())))?;
    turn.lock()?;
    let folder = tempfile::Builder::new().prefix("cobre-mpi-job-").tempdir()?;
    let exit = launch::supervise(command, rank::FOLDER, folder.path(), time_limit)?;
    Ended::read(folder.path(), ranks, exit)
}
