//! What a job left behind, and whether that is what the test expects.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::{Job, SKIPPED, rank};
use crate::launch::{Exit, read};

pub(super) struct Ended {
    size: usize,
    pub(super) exit: Exit,
    ranks: Vec<Rank>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    finished: bool,
    closed: bool,
    /// Its rank and its world's size, if it got as far as initialising MPI.
    world: Option<(usize, usize)>,
    output: String,
}

impl Ended {
    pub(super) fn read(folder: &Path, size: usize, exit: Exit) -> io::Result<Self> {
        let mut ranks = Vec::new();
        for entry in fs::read_dir(folder)? {
            let log = entry?.path();
            if log.extension().is_some_and(|ending| ending == rank::LOG) {
                let world = read(&log.with_extension(rank::WORLD)).unwrap_or_default();
                let world = world.split_once(' ').and_then(|(rank, size)| rank.parse().ok().zip(size.parse().ok()));
                let [finished, closed] = [rank::DONE, rank::CLOSED].map(|ending| log.with_extension(ending).exists());
                ranks.push(Rank { finished, closed, world, output: read(&log)? });
            }
        }
        ranks.sort();
        Ok(Self { size, exit, ranks })
    }

    /// Panics with the whole story if something is wrong. Only a test's own ranks leave reports.
    #[track_caller]
    pub(super) fn judge(&self, job: &Job, ranks_report: bool) {
        let lines = self.ranks.iter().flat_map(|rank| rank.output.lines());
        for skip in lines.filter(|line| line.starts_with(SKIPPED)).collect::<BTreeSet<_>>() {
            let _ = writeln!(io::stderr(), "{skip}");
        }
        if let Some(problem) = self.problem(job, ranks_report) {
            let launcher = [&self.exit.stdout, &self.exit.stderr].map(|text| text.trim()).join("\n");
            let size = self.size;
            let transcript = self.transcript();
            panic!("the job of {size} rank(s) {problem}\n{transcript}--- the launcher ---\n{}", launcher.trim());
        }
    }

    fn problem(&self, job: &Job, ranks_report: bool) -> Option<String> {
        let sizes: Vec<usize> = self.ranks.iter().filter_map(|rank| Some(rank.world?.1)).collect();
        if let Some(size) = sizes.iter().find(|&&size| size != self.size) {
            return Some(format!("had a world of {size}. The launcher probably belongs to another MPI library."));
        }
        let Some(status) = self.exit.status else { return Some(format!("was killed after {:?}", job.time_limit)) };
        if status.success() == job.must_fail || job.status.is_some_and(|expected| status.code() != Some(expected)) {
            let expected =
                job.status.map_or(if job.must_fail { "a failure" } else { "success" }.into(), |n| n.to_string());
            return Some(format!("ended with {status}, but the test expects {expected}"));
        }
        if self.exit.stragglers > 0 {
            return Some(format!("ended, but the launcher left {} process(es) running", self.exit.stragglers));
        }
        let finished = self.ranks.iter().filter(|rank| rank.finished).count();
        if ranks_report && !job.must_fail && finished != self.size {
            return Some(format!("ended, but only {finished} rank(s) reached the end of the test"));
        }
        if ranks_report && sizes.len() < if job.must_fail { 1 } else { self.size } {
            return Some(format!("ended, but only {} rank(s) initialised MPI", sizes.len()));
        }
        let outputs = || self.ranks.iter().map(|rank| &rank.output).chain([&self.exit.stdout, &self.exit.stderr]);
        let missing = job.texts.iter().find(|text| !outputs().any(|output| output.contains(*text)));
        missing.map(|text| format!("did not print {text:?}"))
    }

    /// Each rank's output, those that did not finish first.
    pub(super) fn transcript(&self) -> String {
        let mut transcript = String::new();
        for Rank { finished, closed, world, output } in
            self.ranks.iter().filter(|rank| !rank.finished || !rank.output.is_empty())
        {
            let name = world.map_or("a process that did not initialise MPI".into(), |(rank, _)| format!("rank {rank}"));
            let fate = match (finished, closed) {
                (true, _) => "",
                (false, true) => " (did not finish, but began to finalise MPI; did it return early?)",
                (false, false) => " (did not finish)",
            };
            let _ = writeln!(transcript, "--- {name}{fate} ---");
            output.lines().for_each(|line| transcript.extend([line, "\n"]));
        }
        transcript
    }
}
