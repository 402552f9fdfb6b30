//! What a job left behind, and whether that is what the test expects.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::fs;
use std::io;
use std::path::Path;

use super::job::Job;
use super::rank;
use super::skipped::SKIPPED;
use crate::base::stderr::{PREFIX, print_line};
use crate::base::test_reports;
use crate::launch::{Exit, read};

/// What a job's ranks run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Program {
    /// The calling test, whose ranks leave reports in the job's folder.
    ThisTest,
    /// Any other program, which need not leave any.
    Other,
}

pub(super) struct Outcome {
    /// How many ranks were asked for.
    size: usize,
    pub(super) exit: Exit,
    ranks: Vec<RankReport>,
    /// The same job in checked mode, if this one has run out of time without.
    pub(super) checked_run: Option<Box<Outcome>>,
}

/// Reports are shown in the order that these fields give.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RankReport {
    finished: bool,
    began_to_finalize: bool,
    /// `None` unless the process got as far as initialising MPI.
    world: Option<World>,
    output: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct World {
    rank: usize,
    size: usize,
}

impl World {
    #[inline]
    fn read(path: &Path) -> Option<Self> {
        let text = read(path).ok()?;
        let (rank, size) = text.split_once(' ')?;
        Some(Self { rank: rank.parse().ok()?, size: size.parse().ok()? })
    }
}

impl Outcome {
    #[inline]
    pub(super) fn read(folder: &Path, size: usize, exit: Exit) -> io::Result<Self> {
        let mut ranks = Vec::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == rank::LOG) {
                ranks.push(RankReport {
                    world: World::read(&path.with_extension(test_reports::WORLD)),
                    finished: path.with_extension(rank::DONE).exists(),
                    began_to_finalize: path.with_extension(test_reports::CLOSED).exists(),
                    output: read(&path)?,
                });
            }
        }
        ranks.sort();
        Ok(Self { size, exit, ranks, checked_run: None })
    }

    #[inline]
    pub(super) fn has_run_out_of_time(&self) -> bool {
        self.exit.status.is_none()
    }

    /// Shows what the ranks skipped. Then it panics, with all of the job's output, if something is wrong.
    #[track_caller]
    #[inline]
    pub(super) fn assert_expected(&self, job: &Job, program: Program) {
        let lines = self.ranks.iter().flat_map(|rank| rank.output.lines());
        let skips: BTreeSet<&str> = lines.filter(|line| line.starts_with(SKIPPED)).collect();
        for skip in skips {
            print_line(skip);
        }
        if let Some(problem) = self.problem(job, program) {
            let checked_run = self.checked_run.as_deref().map(Self::as_checked_run).unwrap_or_default();
            let launcher = format!("{}\n{}", self.exit.stdout.trim(), self.exit.stderr.trim());
            let size = self.size;
            let transcript = self.transcript();
            panic!(
                "the job of {size} rank(s) {problem}\n{transcript}--- the launcher ---\n{}{checked_run}",
                launcher.trim()
            );
        }
    }

    /// What each process has printed from the crate's first words on.
    #[inline]
    fn as_checked_run(&self) -> String {
        let outputs = self.ranks.iter().map(|rank| &rank.output).chain([&self.exit.stdout, &self.exit.stderr]);
        let mut said = String::from_iter(outputs.filter_map(|output| Some(&output[output.find(PREFIX)?..])));
        match self.exit.status {
            None if said.is_empty() => said += "It ran out of time again, and no rank waited long in an MPI call.",
            None => said += "It ran out of time again.",
            Some(status) => said += &format!("It ended with {status}."),
        }
        format!("\n--- a second run, with COBRE_MPI_CHECK=1 ---\n{said}")
    }

    /// The first thing that is wrong, as the rest of a sentence about the job.
    #[inline]
    fn problem(&self, job: &Job, program: Program) -> Option<String> {
        let worlds: Vec<World> = self.ranks.iter().filter_map(|rank| rank.world).collect();
        if let Some(World { size, .. }) = worlds.iter().find(|world| world.size != self.size) {
            return Some(format!("had a world of {size}. The launcher probably belongs to another MPI library."));
        }
        let Some(status) = self.exit.status else { return Some(format!("was killed after {:?}", job.time_limit)) };
        let has_wrong_code = job.expected_status.is_some_and(|expected| status.code() != Some(expected));
        if status.success() == job.must_fail || has_wrong_code {
            let expected = if let Some(code) = job.expected_status {
                code.to_string()
            } else if job.must_fail {
                "a failure".into()
            } else {
                "success".into()
            };
            return Some(format!("ended with {status}, but the test expects {expected}"));
        }
        if self.exit.left_running > 0 {
            return Some(format!("ended, but the launcher left {} process(es) running", self.exit.left_running));
        }
        if program == Program::ThisTest {
            let finished = self.ranks.iter().filter(|rank| rank.finished).count();
            if !job.must_fail && finished != self.size {
                return Some(format!("ended, but only {finished} rank(s) reached the end of the test"));
            }
            let must_initialize = if job.must_fail { 1 } else { self.size };
            if worlds.len() < must_initialize {
                return Some(format!("ended, but only {} rank(s) initialised MPI", worlds.len()));
            }
        }
        for text in &job.expected_texts {
            if !self.has_printed(text) {
                return Some(format!("did not print {text:?}"));
            }
        }
        None
    }

    #[inline]
    fn has_printed(&self, text: &str) -> bool {
        self.ranks.iter().any(|rank| rank.output.contains(text))
            || self.exit.stdout.contains(text)
            || self.exit.stderr.contains(text)
    }

    /// Each rank's output. The ranks that did not finish come first.
    #[inline]
    pub(super) fn transcript(&self) -> String {
        let mut transcript = String::new();
        for report in &self.ranks {
            if report.finished && report.output.is_empty() {
                continue;
            }
            let name = match report.world {
                Some(world) => format!("rank {}", world.rank),
                None => "a process that did not initialise MPI".into(),
            };
            let note = if report.finished {
                ""
            } else if report.began_to_finalize {
                " (did not finish, but began to finalise MPI; did it return early?)"
            } else {
                " (did not finish)"
            };
            let _ = writeln!(transcript, "--- {name}{note} ---");
            for line in report.output.lines() {
                let _ = writeln!(transcript, "{line}");
            }
        }
        transcript
    }
}
