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
use crate::api::origin::HOW_TO_INSTALL;
use crate::diagnostics::settings::{CHECK, TIMEOUT, parse_check};
use crate::library::{self, Vendor};
use crate::{api, launch};

/// With this variable at 1, which `scripts/test` sets, Open MPI's jobs do not wait for each other. The other libraries
/// spin while they wait, so their jobs would only take longer.
const OVERLAP: &str = "COBRE_MPI_TEST_OVERLAP";

/// Runs `program` to its end as job number `index` of the test. If `ranks` is `None`, no launcher is used.
///
/// A job that runs out of time is run once more in checked mode, which says why it hangs.
#[track_caller]
#[inline]
pub(super) fn run_job(job: &Job, ranks: Option<usize>, index: usize, program: &[OsString]) -> Outcome {
    let mut outcome = run_once(job, ranks, index, program);
    if outcome.has_run_out_of_time() && !is_checked(job) {
        outcome.checked_run = Some(run_once(&job.clone().env(CHECK, "1"), ranks, index, program).into());
    }
    outcome
}

#[inline]
fn is_checked(job: &Job) -> bool {
    let own = job.variables.iter().rfind(|(name, _)| name == CHECK).map(|(_, value)| value.clone());
    let switch = own.or_else(|| env::var_os(CHECK)).unwrap_or_default();
    matches!(parse_check(&switch.to_string_lossy()), Ok(Some(_)))
}

#[track_caller]
#[inline]
fn run_once(job: &Job, ranks: Option<usize>, index: usize, program: &[OsString]) -> Outcome {
    let chosen = launch::chosen_launcher().unwrap_or_else(|problem| panic!("{problem}"));
    let stays_on_this_host = chosen.is_none();
    let is_built_in = library::loaded().vendor() == Vendor::BuiltIn;
    let launcher = match ranks {
        Some(1) if is_built_in => Vec::new(),
        Some(ranks) if is_built_in => panic!("a job of {ranks} ranks needs an MPI library. {HOW_TO_INSTALL}"),
        Some(_) => chosen.unwrap_or_else(|| vec![api::launcher().into()]),
        None => Vec::new(),
    };
    let size = ranks.unwrap_or(1);

    let mut command = launch::command(&launcher, size, program);
    if stays_on_this_host {
        launch::set_defaults(&mut command, launch::ONE_HOST);
    }
    // A report of long waits has to come before the job is killed.
    if env::var_os(TIMEOUT).is_none() && !job.time_limit.is_zero() {
        command.env(TIMEOUT, (job.time_limit / 2).as_secs_f64().to_string());
    }
    command.envs(job.variables.iter().cloned()).env(rank::INDEX, index.to_string());
    let cores = thread::available_parallelism().map(usize::from).unwrap_or(0);
    let is_open_mpi = library::loaded().vendor() == Vendor::OpenMpi;
    let may_overlap = is_open_mpi && env::var_os(OVERLAP).is_some_and(|value| value == "1");
    if size > cores || (may_overlap && size > 1) {
        command.env(if is_open_mpi { "OMPI_MCA_mpi_yield_when_idle" } else { rank::OVERSUBSCRIBED }, "1");
    }
    match run_under_lock(&mut command, size, job.time_limit, may_overlap) {
        Ok(outcome) => outcome,
        Err(error) => panic!("cannot run {:?}: {error}. MPIEXEC chooses the launcher.", command.get_program()),
    }
}

#[inline]
fn run_under_lock(command: &mut Command, ranks: usize, time_limit: Duration, may_overlap: bool) -> io::Result<Outcome> {
    let lock_file = File::create(env::temp_dir().join(format!("cobre-mpi-tests-{}.lock", getuid().as_raw())))?;
    if may_overlap {
        lock_file.lock_shared()?;
    } else {
        lock_file.lock()?;
    }
    let folder = tempfile::Builder::new().prefix("cobre-mpi-job-").tempdir()?;
    let exit = launch::supervise(command, rank::FOLDER, folder.path(), time_limit)?;
    Outcome::read(folder.path(), ranks, exit)
}
