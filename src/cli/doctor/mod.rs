//! `cobre-mpi doctor`. This process never starts MPI, which can crash or hang: its children do.

mod child;
mod defects;
mod features;
mod links;
mod probes;
mod report;
mod survey;

use std::time::Duration;
use std::{env, fs, mem, thread};

pub(super) use child::Child;
use report::{LauncherReport, Report, Trouble};
use survey::Survey;

use super::{Result, print};
use crate::api::LAUNCHER;
use crate::launch;
use crate::library::{self, Launched, Vendor};

pub(super) const EXIT_CODES: &str = "\
Exit codes:
  0  No problem, though there may be warnings
  1  The doctor itself failed
  2  The command line is wrong
  3  The loaded library does not fit the build
  4  The launcher starts separate jobs, or the wrong number of ranks
  5  A job fails or hangs
  6  The library shows a defect that is not being gone round";

/// How many ranks the doctor's own jobs have.
const RANKS: usize = 2;
/// A launcher ends the job as soon as one rank fails, so the others give the first this long to report.
const TIME_TO_REPORT: Duration = Duration::from_secs(5);

pub(super) fn run(json: bool, limit: Duration) -> Result<u8> {
    // The shell that `srun --pty` gives has a step's variables, and no peers.
    let is_shell = |job: &Launched| job.variable.starts_with("SLURM") && env::var_os("SLURM_PTY_PORT").is_some();
    let mut report = Report::new();
    let launched = library::launched().filter(|job| !is_shell(job));
    match (library::check_abi(), &launched) {
        (Err(text), _) => report.add(Trouble::Library, text),
        (Ok(()), Some(job)) => {
            report.launcher = LauncherReport::named(format!("the one that set {}", job.variable));
            let survey = Survey::take(&[], job.size, limit);
            report.judge(survey, job.size);
        }
        (Ok(()), None) => launch_alone(&mut report, limit)?,
    }
    if launched.is_some_and(|job| job.rank > 0) {
        // The first rank has seen the same, unless the trouble is this host's alone.
        let Some(problem) = report.problems.iter().find(|problem| problem.code != Trouble::Launcher as u8) else {
            return Ok(0);
        };
        thread::sleep(TIME_TO_REPORT);
        eprintln!("cobre-mpi: on {}: {}", gethostname::gethostname().display(), problem.text);
        return Ok(problem.code);
    }
    if let Some(assumed) = report.job.as_mut().map(|job| mem::take(&mut job.assumed_defects)) {
        defects::examine(&mut report, &assumed, limit);
    }
    print(&if json { serde_json::to_string_pretty(&report)? } else { report.to_string() })?;
    Ok(report.problems.first().map_or(0, |problem| problem.code))
}

/// Tries the launcher that the user chose, or else the build's, and the one that the user would get by typing its name.
fn launch_alone(report: &mut Report, limit: Duration) -> Result<()> {
    let chosen = launch::chosen_launcher()?;
    let launcher = chosen.clone().unwrap_or_else(|| vec![LAUNCHER.into()]);
    report.launcher = LauncherReport::named(launcher.join(" "));
    report.judge(Survey::take(&launcher, RANKS, limit), RANKS);

    let is_refused = rustix::process::geteuid().is_root() && env::var_os("OMPI_ALLOW_RUN_AS_ROOT").is_none();
    if is_refused && library::loaded().vendor() == Vendor::OpenMpi {
        report.warnings.push("As root, Open MPI's launcher needs --allow-run-as-root.".into());
    }

    let path = env::var_os("PATH").unwrap_or_default();
    let typed = env::split_paths(&path).map(|folder| folder.join("mpiexec")).find(|file| file.is_file());
    if let Some(typed) = typed.filter(|_| chosen.is_none() && report.problems.is_empty())
        && fs::canonicalize(&typed).ok() != fs::canonicalize(LAUNCHER).ok()
        && !Survey::take(&[typed.display().to_string()], RANKS, limit).is_ok_and(|job| job.size == RANKS)
    {
        let typed = typed.display();
        report.warnings.push(format!("The mpiexec on PATH, {typed}, cannot run this library's jobs. Use {LAUNCHER}."));
    }
    Ok(())
}
