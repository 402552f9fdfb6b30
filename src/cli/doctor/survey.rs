//! What a job finds out about itself.

use std::time::Duration;

use super::super::error::Result;
use super::features::{self, Feature};
use super::hosts::{self, Host};
use super::job::{self, ANSWER};
use super::links::{self, Link};
use crate::base::settings::REQUIRE_MATCHING_LAUNCHER;
use crate::base::stderr::print_line;
use crate::base::{json, wire};
use crate::init::Mpi;
use crate::library::Defect;
use crate::lifecycle::{self, ThreadLevel};
use crate::rte::Runtime;

pub(super) struct Survey {
    pub(super) size: usize,
    /// The highest level that the library grants.
    pub(super) thread_level: String,
    pub(super) hosts: Vec<Host>,
    pub(super) links: Vec<Link>,
    pub(super) features: Vec<Feature>,
    /// These are for the parent, and are not in the JSON.
    pub(super) assumed_defects: Vec<String>,
}

wire::for_struct!(Survey { size, thread_level, hosts, links, features, assumed_defects });
json::for_struct!(Survey { size, thread_level, hosts, links, features });

/// How a rank of the survey was started.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Started {
    /// One doctor launched the whole job.
    ByLauncher,
    /// The user launched a doctor for each rank, and this is the child of one of them.
    InParentsPlace,
}

impl Survey {
    /// Runs a child job that is to have `ranks` ranks. An error is the rest of a sentence about the job.
    ///
    /// With an empty `launcher`, the child takes this process's place in the job that is running.
    pub(super) fn take(launcher: &[String], ranks: usize, timeout: Duration) -> std::result::Result<Self, String> {
        let task: &[&str] = if launcher.is_empty() { &["survey", "--stand-in"] } else { &["survey"] };
        let mut command = job::command(launcher, ranks, task, timeout)?;
        // Separate jobs are to answer too, since the report says what is wrong with them.
        command.env(REQUIRE_MATCHING_LAUNCHER, "0");
        job::run(command, timeout, |exit, _| {
            let survey = exit.stdout.lines().find_map(Self::from_line)?;
            let succeeded = exit.status.is_some_and(|status| status.success());
            // A world that is too small shows a wrong launcher, however the job then ended.
            if succeeded || survey.size < ranks { Some(survey) } else { None }
        })
    }

    /// A launcher passes on only text, so the line has the survey's bytes in hexadecimal.
    fn to_line(&self) -> String {
        let digits = String::from_iter(wire::encode(self).iter().map(|byte| format!("{byte:02x}")));
        format!("{ANSWER}{digits}")
    }

    fn from_line(line: &str) -> Option<Self> {
        let (_, digits) = line.trim_end().split_once(ANSWER)?;
        let byte_at = |start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
        wire::decode(&(0..digits.len()).step_by(2).map(byte_at).collect::<Option<Vec<u8>>>()?)
    }
}

/// Does one rank's part of the survey, from initialising MPI to finalising it.
pub(super) fn run_rank(started: Started) -> Result<()> {
    job::announce_step("starting MPI");
    Mpi::run(ThreadLevel::Multiple, |mpi| {
        let result = measure_and_answer(mpi, started);
        // An abort would have the launcher kill the parent before it can report.
        if let Err(error) = &result
            && started == Started::InParentsPlace
        {
            print_line(error);
            lifecycle::exit_at_once(1);
        }
        result
    })
}

fn measure_and_answer(mpi: &Mpi, started: Started) -> Result<()> {
    job::announce_step("connecting the ranks");
    let world = mpi.world();
    let runtime = Runtime::new(&world)?;
    let node = world.split_shared()?;
    let hosts = hosts::gather(&world, &runtime, &node)?;

    job::announce_step("sending messages");
    let links = links::measure(&world, &hosts)?;
    let level = mpi.thread_level();
    let assumed = Defect::ALL.iter().filter(|defect| defect.is_present());
    let survey = Survey {
        size: world.size() as usize,
        thread_level: format!("{level:?}"),
        hosts,
        links,
        features: features::all(level),
        assumed_defects: assumed.map(|defect| format!("{defect:?}")).collect(),
    };
    // Long lines from several ranks would be mixed on their way through a launcher, so only rank 0 answers,
    // unless each rank has a parent of its own.
    if world.rank() == 0 || started == Started::InParentsPlace {
        println!("{}", survey.to_line());
    }
    job::announce_step("finalising");
    Ok(())
}
