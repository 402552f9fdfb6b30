//! What the doctor has found. Its fields' names are those of the JSON, which users rely on.

use super::hosts;
use super::survey::Survey;
use crate::api;
use crate::base::json;
use crate::library;

/// A kind of problem, as its exit code.
#[derive(Clone, Copy)]
pub(super) enum ProblemKind {
    Library = 3,
    Launcher = 4,
    Job = 5,
    Defect = 6,
}

pub(super) struct Report {
    pub(super) library: LibraryReport,
    pub(super) launcher: LauncherReport,
    pub(super) job: Option<Survey>,
    pub(super) defects: Vec<Finding>,
    pub(super) warnings: Vec<String>,
    pub(super) problems: Vec<Problem>,
}

json::for_struct!(Report { library, launcher, job, defects, warnings, problems });

pub(super) struct LibraryReport {
    pub(super) built_for: &'static str,
    pub(super) loaded: String,
    pub(super) standard: String,
    pub(super) file: Option<String>,
    pub(super) found_by: Option<String>,
}

json::for_struct!(LibraryReport { built_for, loaded, standard, file, found_by });

pub(super) struct LauncherReport {
    pub(super) tried: Option<String>,
    /// `None` if no job ran, or if it had one rank.
    pub(super) matches: Option<bool>,
    recommended: &'static str,
}

json::for_struct!(LauncherReport { tried, matches, recommended });

/// What is known about one defect.
pub(super) struct Finding {
    pub(super) name: String,
    /// Whether the library is taken to have the defect.
    pub(super) assumed: bool,
    /// Whether its probe went wrong, or `None` if the defect was not probed.
    pub(super) shown: Option<bool>,
    pub(super) symptom: &'static str,
    pub(super) remedy: &'static str,
}

json::for_struct!(Finding { name, assumed, shown, symptom, remedy });

pub(super) struct Problem {
    pub(super) code: u8,
    pub(super) text: String,
}

json::for_struct!(Problem { code, text });

impl LauncherReport {
    pub(super) fn named(name: String) -> Self {
        Self { tried: Some(name), matches: None, recommended: api::launcher() }
    }
}

impl Report {
    pub(super) fn new() -> Self {
        let loaded = library::loaded();
        let built_for = api::BUILT_FOR;
        let file = loaded.file().map(|file| file.display().to_string());
        let found_by = loaded.found_by().map(|rule| rule.to_string());
        let standard = format!("{}.{}", loaded.standard_version().major, loaded.standard_version().minor);
        Self {
            library: LibraryReport { built_for, loaded: loaded.to_string(), standard, file, found_by },
            launcher: LauncherReport { tried: None, matches: None, recommended: api::launcher() },
            job: None,
            defects: Vec::new(),
            warnings: Vec::new(),
            problems: Vec::new(),
        }
    }

    pub(super) fn add_problem(&mut self, kind: ProblemKind, text: String) {
        self.problems.push(Problem { code: kind as u8, text });
    }

    /// Records the outcome of a job that was to have `ranks` ranks.
    pub(super) fn add_job(&mut self, outcome: Result<Survey, String>, ranks: usize) {
        let own = api::launcher();
        let advice = format!("This library's own launcher is {own}. With srun, choose the right --mpi option.");
        match outcome {
            Ok(job) => {
                self.launcher.matches = if ranks > 1 { Some(job.size == ranks) } else { None };
                if job.size < ranks {
                    self.add_problem(
                        ProblemKind::Launcher,
                        format!("The launcher started {ranks} separate jobs. {advice}"),
                    );
                } else if job.size > ranks {
                    self.add_problem(
                        ProblemKind::Launcher,
                        format!("The launcher started {} ranks, not {ranks}.", job.size),
                    );
                }
                self.warnings.extend(hosts::warnings(&job.hosts));
                self.job = Some(job);
            }
            Err(failure) => {
                let mut text = format!("The job {failure}");
                if self.launcher.tried.as_deref() != Some(own) {
                    text += &format!("\n  {advice}");
                }
                self.add_problem(ProblemKind::Job, text);
            }
        }
    }
}
