//! `cobre-mpi doctor`. This process never starts MPI, which can crash or hang: its children do.

mod child;
mod defects;
mod features;
mod hosts;
mod job;
mod links;
mod probes;
mod report;
mod survey;
mod text;

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, mem, thread};

pub(super) use child::Child;
use job::RANKS;
use report::{LauncherReport, ProblemKind, Report};
use survey::Survey;
use text::{Section, Text};

use super::error::Result;
use super::output::{Format, print};
use crate::api;
use crate::api::origin::{FoundBy, HOW_TO_INSTALL};
use crate::base::stderr::say;
use crate::base::{json, launchers};
use crate::launch;
use crate::library::{self, Vendor};

pub(super) const EXIT_CODES: &str = "\
Exit codes:
  0  No problem, though there may be warnings
  1  The doctor itself failed
  2  The command line is wrong
  3  There is no library, or it does not fit the build
  4  The launcher starts separate jobs, or the wrong number of ranks
  5  A job fails or hangs
  6  The library shows a defect that is not being gone round";

/// A launcher ends the job as soon as one rank fails, so the others give the first this long to report.
const TIME_TO_REPORT: Duration = Duration::from_secs(5);

/// Makes every check, prints the report and returns the exit code. Each child job may take as long as `timeout`.
pub(super) fn run(format: Format, timeout: Duration) -> Result<u8> {
    let mut report = Report::new();
    let launched = launchers::launched();
    let is_first_rank = launched.as_ref().is_none_or(|job| job.rank == 0);
    let show = |report: &Report, section| match format {
        Format::Text if is_first_rank => print(&Text(report, section).to_string()),
        _ => Ok(()),
    };
    show(&report, Section::Library)?;
    if let Err(text) = library::check_abi() {
        report.add_problem(ProblemKind::Library, text);
    } else if library::loaded().found_by() == Some(FoundBy::Default) {
        let text = format!("No MPI library was found, so a program can run only as one process. {HOW_TO_INSTALL}");
        report.add_problem(ProblemKind::Library, text);
    } else if library::loaded().vendor() == Vendor::BuiltIn {
        report.warnings.push("With COBRE_MPI_LIBRARY=none, a program can run only as one process.".into());
    } else if let Some(job) = &launched {
        report.launcher = LauncherReport::named(format!("the one that set {}", job.variable));
        if is_first_rank {
            say(
                "starting MPI. If the report ends here, the library has ended the job: try the doctor with no launcher.",
            );
        }
        let survey = Survey::take(&[], job.size, timeout);
        let ranks = match &survey {
            Ok(survey) if job.size_is_the_nodes => survey.size.max(job.size),
            _ => job.size,
        };
        report.add_job(survey, ranks);
    } else {
        check_launcher(&mut report, timeout)?;
    }
    if !is_first_rank {
        return Ok(finish_on_other_rank(&report));
    }
    show(&report, Section::Job)?;
    if let Some(job) = &mut report.job {
        let assumed = mem::take(&mut job.assumed_defects);
        defects::probe_all(&mut report, &assumed, timeout);
    }
    match format {
        Format::Json => print(&json::indented(&report))?,
        Format::Text => show(&report, Section::Findings)?,
    }
    match report.problems.first() {
        Some(problem) => Ok(problem.code),
        None => Ok(0),
    }
}

/// Returns the exit code of a rank other than the first, which prints no report.
fn finish_on_other_rank(report: &Report) -> u8 {
    // The first rank has seen the same, unless the problem is this host's alone.
    let Some(problem) = report.problems.iter().find(|problem| problem.code != ProblemKind::Launcher as u8) else {
        return 0;
    };
    thread::sleep(TIME_TO_REPORT);
    say(format_args!("on {}: {}", gethostname::gethostname().display(), problem.text));
    problem.code
}

/// Tries the launcher that the user chose, or else the build's, and the one that the user would get by typing its name.
fn check_launcher(report: &mut Report, timeout: Duration) -> Result<()> {
    let chosen = launch::chosen_launcher()?;
    let launcher = chosen.clone().unwrap_or_else(|| vec![api::launcher().into()]);
    report.launcher = LauncherReport::named(launcher.join(" "));
    report.add_job(Survey::take(&launcher, RANKS, timeout), RANKS);

    let is_refused = rustix::process::geteuid().is_root() && env::var_os("OMPI_ALLOW_RUN_AS_ROOT").is_none();
    if is_refused && library::loaded().vendor() == Vendor::OpenMpi {
        report.warnings.push("As root, Open MPI's launcher needs --allow-run-as-root.".into());
    }
    if chosen.is_none() && report.problems.is_empty() {
        check_mpiexec_on_path(report, timeout);
    }
    Ok(())
}

fn check_mpiexec_on_path(report: &mut Report, timeout: Duration) {
    let Some(mpiexec) = mpiexec_on_path() else { return };
    let own = api::launcher();
    if fs::canonicalize(&mpiexec).ok() == fs::canonicalize(own).ok() {
        return;
    }
    let mpiexec = mpiexec.display();
    let works = Survey::take(&[mpiexec.to_string()], RANKS, timeout).is_ok_and(|job| job.size == RANKS);
    if !works {
        let warning = format!("The mpiexec on PATH, {mpiexec}, cannot run this library's jobs. Use {own}.");
        report.warnings.push(warning);
    }
}

fn mpiexec_on_path() -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).map(|folder| folder.join("mpiexec")).find(|file| file.is_file())
}
