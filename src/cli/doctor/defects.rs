//! Runs the probes. One job runs them in order, and after a crash or a hang a new job carries on.

use std::env;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use super::super::error::Result;
use super::job::{self, RANKS};
use super::probes::PROBES;
use super::report::{Finding, ProblemKind, Report};
use crate::api;
use crate::data::ReduceOp;
use crate::init::Mpi;
use crate::launch;
use crate::library::{self, Defect};

/// The first rank writes a digit to this file once MPI has started, and then whether each probe went wrong.
const VERDICTS: &str = "verdicts";
/// How long one probe may take.
const SECONDS_PER_PROBE: u32 = 3;
/// The job inherits only these, because the variables of a launcher that is running would confuse the job's own.
const INHERITED_VARIABLES: [&str; 9] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "HOME",
    "USER",
    "TMPDIR",
    "OPAL_PREFIX",
    "I_MPI_ROOT",
    "FI_PROVIDER_PATH",
];

/// Adds a finding for every defect to the report. `assumed` names those that the library is taken to have.
pub(super) fn probe_all(report: &mut Report, assumed: &[String], timeout: Duration) {
    let mut verdicts = Vec::new();
    while verdicts.len() < PROBES.len() {
        match run_probes_from(verdicts.len(), timeout) {
            Ok(more) => verdicts.extend(more),
            Err(failure) => {
                report.warnings.push(format!("Not every defect was probed: a job of {} {failure}", api::launcher()));
                break;
            }
        }
    }
    add_findings(report, assumed, &verdicts);
}

/// `verdicts` says whether each probe went wrong, in the order of [`PROBES`], as far as they were run.
fn add_findings(report: &mut Report, assumed: &[String], verdicts: &[bool]) {
    for &defect in Defect::ALL {
        let name = format!("{defect:?}");
        let assumed = assumed.contains(&name);
        let mut shown = None;
        if let Some((probe, &went_wrong)) = PROBES.iter().zip(verdicts).find(|(probe, _)| probe.defect == defect) {
            shown = Some(went_wrong);
            if went_wrong && probe.must_be_assumed && !assumed {
                let text = format!(
                    "The library shows {name}, which it is not known to have, so results can be wrong. \
                     Add {name} to COBRE_MPI_DEFECTS on every rank."
                );
                report.add_problem(ProblemKind::Defect, text);
            }
        }
        report.defects.push(Finding { name, assumed, shown, symptom: defect.symptom(), remedy: defect.remedy() });
    }
}

/// Runs one job, which starts at probe `first`. It gives at least one verdict, or else fails.
fn run_probes_from(first: usize, timeout: Duration) -> std::result::Result<Vec<bool>, String> {
    let mut command = job::command(&[api::launcher().into()], RANKS, &["probes", &first.to_string()], timeout)?;
    command.env_clear();
    for name in INHERITED_VARIABLES {
        if let Some(value) = env::var_os(name) {
            command.env(name, value);
        }
    }
    if let Some(file) = library::loaded().file() {
        command.env("COBRE_MPI_LIBRARY", file);
    }
    command.envs(launch::settings(launch::PERMISSIONS));
    command.envs(launch::settings(launch::ONE_HOST));

    job::run(command, timeout, |exit, folder| {
        let digits = launch::read(&folder.join(VERDICTS)).ok()?;
        // The first digit says only that MPI has started.
        let mut verdicts: Vec<bool> = digits.get(1..)?.chars().map(|digit| digit == '1').collect();
        // If the job ended early by itself, the next probe crashed, or hung until its alarm. A job that ran out of
        // time tells nothing about that probe.
        if exit.status.is_some() && first + verdicts.len() < PROBES.len() {
            verdicts.push(true);
        }
        if verdicts.is_empty() { None } else { Some(verdicts) }
    })
}

/// Does one rank's part of the probes, starting at probe `first`.
pub(super) fn run_rank(first: usize) -> Result<()> {
    let mpi = Mpi::init()?;
    let world = mpi.world();
    if world.size() as usize != RANKS {
        return Err(format!("the job has {} rank(s), not {RANKS}", world.size()).into());
    }
    let mut file = None;
    if world.rank() == 0
        && let Some(folder) = env::var_os(job::FOLDER)
    {
        file = Some(File::create(Path::new(&folder).join(VERDICTS))?);
    }
    let mut record = |went_wrong: bool| -> Result<()> {
        let digit = world.allreduce_scalar(i32::from(went_wrong), ReduceOp::Max)?;
        if let Some(file) = &mut file {
            write!(file, "{digit}")?;
        }
        // No rank goes on to crash before this verdict is written.
        Ok(world.barrier()?)
    };
    record(false)?;
    for probe in PROBES.iter().skip(first) {
        job::set_alarm(SECONDS_PER_PROBE);
        let comm = world.duplicate()?;
        // SAFETY: MPI is running on this thread, and both ranks pass a new communicator of two.
        let went_wrong = match unsafe { (probe.goes_wrong)(comm.as_raw(), comm.rank()) } {
            Ok(went_wrong) => went_wrong,
            // A procedure that the library lacks cannot have the defect.
            Err(api::Error::FeatureLevel(_)) => false,
            Err(_) => true,
        };
        record(went_wrong)?;
    }
    Ok(())
}

#[test]
fn a_defect_is_a_problem_only_if_its_remedy_would_not_be_taken() {
    let shown = [Defect::InPlaceReduce, Defect::LoneAllgatherv];
    let verdicts: Vec<bool> = PROBES.iter().map(|probe| shown.contains(&probe.defect)).collect();

    let mut report = Report::new();
    add_findings(&mut report, &[], &verdicts);
    assert_eq!(report.problems.len(), 1);
    assert_eq!(report.problems[0].code, 6);
    assert!(report.problems[0].text.contains("Add InPlaceReduce"));

    let mut report = Report::new();
    add_findings(&mut report, &["InPlaceReduce".into()], &verdicts);
    assert!(report.problems.is_empty());
}
