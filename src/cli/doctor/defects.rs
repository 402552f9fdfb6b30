//! Running the probes. One job makes them in turn, and after a crash or a hang a new one carries on.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;
use std::{env, io};

use serde::Serialize;

use super::probes::{PROBES, Probe};
use super::report::{Report, Trouble};
use super::{RANKS, Result, child};
use crate::api::{self, LAUNCHER};
use crate::library::Defect;
use crate::{Mpi, ReduceOp, launch};

/// The first rank writes a digit to this file once MPI has started, and then whether each probe went wrong.
const VERDICTS: &str = "verdicts";
/// How long one probe may take.
const SECONDS: u32 = 3;
/// All that the job inherits. The variables of a launcher that is running would confuse its own.
const KEPT: [&str; 9] = [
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

#[derive(Serialize)]
pub(super) struct Finding {
    pub(super) name: String,
    /// Whether the library is taken to have it.
    pub(super) assumed: bool,
    /// `None` if it was not probed.
    pub(super) shown: Option<bool>,
    pub(super) symptom: &'static str,
    pub(super) remedy: &'static str,
}

pub(super) fn examine(report: &mut Report, assumed: &[String], limit: Duration) {
    let mut verdicts = Vec::new();
    while verdicts.len() < PROBES.len() {
        match verdicts_from(verdicts.len(), limit) {
            Ok(more) => verdicts.extend(more),
            Err(fate) => {
                report.warnings.push(format!("Not every defect was probed: a job of {LAUNCHER} {fate}"));
                break;
            }
        }
    }
    judge(report, assumed, &verdicts);
}

fn judge(report: &mut Report, assumed: &[String], verdicts: &[bool]) {
    for &defect in Defect::ALL {
        let name = format!("{defect:?}");
        let probed = PROBES.iter().zip(verdicts).find(|(it, _)| it.defect == defect);
        let assumed = assumed.contains(&name);
        if !assumed && probed.is_some_and(|(probe, &shown)| shown && probe.must_be_assumed) {
            let text = format!(
                "The library shows {name}, which it is not known to have, so results can be wrong. \
                 Add {name} to COBRE_MPI_DEFECTS on every rank."
            );
            report.add(Trouble::Defect, text);
        }
        let shown = probed.map(|(_, &shown)| shown);
        report.defects.push(Finding { name, assumed, shown, symptom: defect.symptom(), remedy: defect.remedy() });
    }
}

/// At least one.
fn verdicts_from(first: usize, limit: Duration) -> std::result::Result<Vec<bool>, String> {
    let command = child::command(&[LAUNCHER.into()], RANKS, &["probes", &first.to_string()], limit).map(|mut it| {
        it.env_clear().envs(KEPT.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        it.envs([launch::PERMISSIONS, launch::ONE_HOST].into_iter().flat_map(launch::settings));
        it
    });
    child::run(command, limit, |exit, folder| {
        let digits = launch::read(&folder.join(VERDICTS)).ok()?;
        let mut verdicts = Vec::from_iter(digits.get(1..)?.chars().map(|digit| digit == '1'));
        // A probe that hangs ends the job too, so running out of time tells nothing about it.
        verdicts.extend(exit.status.filter(|_| first + verdicts.len() < PROBES.len()).map(|_| true));
        Some(verdicts).filter(|verdicts| !verdicts.is_empty())
    })
}

pub(super) fn as_a_rank(first: usize) -> Result<()> {
    let mpi = Mpi::init()?;
    let world = mpi.world();
    if world.size() as usize != RANKS {
        return Err(format!("the job has {} rank(s), not {RANKS}", world.size()).into());
    }
    let mut file: Box<dyn Write> = match env::var_os(child::FOLDER).filter(|_| world.rank() == 0) {
        Some(folder) => Box::new(File::create(Path::new(&folder).join(VERDICTS))?),
        None => Box::new(io::sink()),
    };
    // No rank goes on to crash before the last verdict is written.
    let mut record = |is_wrong: bool| -> Result<()> {
        write!(file, "{}", world.allreduce_scalar(i32::from(is_wrong), ReduceOp::Max)?)?;
        Ok(world.barrier()?)
    };
    record(false)?;
    for Probe { goes_wrong, .. } in PROBES.iter().skip(first) {
        child::end_in(SECONDS);
        let comm = world.duplicate()?;
        record(match goes_wrong(comm.as_raw(), comm.rank()) {
            Err(api::Error::FeatureLevel(_)) => false,
            verdict => verdict.unwrap_or(true),
        })?;
    }
    Ok(())
}

#[test]
fn a_defect_is_a_problem_only_if_its_remedy_would_not_be_taken() {
    let problems = |assumed: &[String]| {
        let mut report = Report::new();
        let shown = [Defect::InPlaceReduce, Defect::LoneAllgatherv];
        judge(&mut report, assumed, &Vec::from_iter(PROBES.iter().map(|probe| shown.contains(&probe.defect))));
        Vec::from_iter(report.problems.iter().map(|problem| (problem.code, problem.text.contains("Add InPlaceReduce"))))
    };
    assert_eq!((problems(&[]), problems(&["InPlaceReduce".into()])), (vec![(6, true)], vec![]));
}
