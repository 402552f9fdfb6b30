//! What a job finds out about itself.

use std::collections::HashSet;
use std::io::{self, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::features::{self, Feature};
use super::links::{self, Link};
use super::{Result, child};
use crate::library::{self, Defect};
use crate::rte::Runtime;
use crate::{Mpi, ThreadLevel, lifecycle, system};

/// Marks each line that is for the parent. A launcher may put a label before it.
pub(super) const PREFIX: &str = "cobre-mpi-doctor ";
pub(super) const STEP: &str = "cobre-mpi-doctor step: ";
const ANSWER: &str = "cobre-mpi-doctor answer: ";

/// Libraries keep their own buffers in shared memory too.
const LITTLE_SHARED_MEMORY: u64 = 256 << 20;

#[derive(Deserialize, Serialize)]
pub(super) struct Survey {
    pub(super) size: usize,
    /// The highest that the library grants.
    pub(super) thread_level: String,
    pub(super) hosts: Vec<Host>,
    pub(super) links: Vec<Link>,
    pub(super) features: Vec<Feature>,
    /// Only for the parent, which takes them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) assumed_defects: Vec<String>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Host {
    pub(super) name: String,
    pub(super) library: String,
    pub(super) free_shared_bytes: Option<u64>,
    pub(super) ranks: Vec<Rank>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Rank {
    pub(super) rank: i32,
    pub(super) cpus: Option<String>,
    pub(super) bound: bool,
}

impl Survey {
    /// With an empty `launcher`, the child takes this process's place in the job that is running.
    pub(super) fn take(launcher: &[String], ranks: usize, limit: Duration) -> std::result::Result<Self, String> {
        let task: &[&str] = if launcher.is_empty() { &["survey", "--stand-in"] } else { &["survey"] };
        child::run(child::command(launcher, ranks, task, limit), limit, |exit, _| {
            let mut answers = exit.stdout.lines().filter_map(|line| Some(line.split_once(ANSWER)?.1));
            let survey: Self = answers.find_map(|answer| serde_json::from_str(answer).ok())?;
            Some(survey).filter(|survey| exit.status.is_some_and(|it| it.success()) || survey.size < ranks)
        })
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for Host { name, library, free_shared_bytes, ranks } in &self.hosts {
            if *library != self.hosts[0].library {
                warnings.push(format!("{name} loads {library}, but rank 0 loads {}.", self.hosts[0].library));
            }
            if let Some(bytes) = free_shared_bytes.filter(|bytes| *bytes < LITTLE_SHARED_MEMORY) {
                let megabytes = bytes / 1_000_000;
                warnings.push(format!("{name} has only {megabytes} MB of shared memory. In Docker, use --shm-size."));
            }
            let lists = ranks.iter().filter_map(|rank| crate::rte::parse_cpus(rank.cpus.as_ref()?));
            let cpus = lists.flatten().collect::<HashSet<_>>().len();
            let ranks = ranks.len();
            if (1..ranks).contains(&cpus) {
                warnings.push(format!("{name} runs {ranks} ranks on {cpus} processor(s), which can be very slow."));
            }
        }
        warnings
    }
}

/// A stand-in has a parent of its own to answer.
pub(super) fn as_a_rank(is_stand_in: bool) -> Result<()> {
    let step = |name: &str| drop(io::stderr().write_all(format!("{STEP}{name}\n").as_bytes()));
    step("starting MPI");
    let survey = |mpi: &Mpi| -> Result<()> {
        step("connecting the ranks");
        let world = mpi.world();
        let runtime = Runtime::new(&mpi.world())?;
        let info = runtime.info();
        let node = world.split_shared()?;
        let ranks =
            node.gather_values(&Rank { rank: world.rank(), cpus: info.cpuset.clone(), bound: info.is_bound }, 0)?;
        let host = (node.rank() == 0).then(|| Host {
            name: info.nodename.clone(),
            library: library::loaded().to_string(),
            free_shared_bytes: system::free_shared_memory(),
            ranks,
        });
        let hosts = Vec::from_iter(world.allgather_values(&host)?.into_iter().flatten());

        step("sending messages");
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
        // Long lines from several ranks would be mixed on their way through a launcher.
        if world.rank() == 0 || is_stand_in {
            println!("{ANSWER}{}", serde_json::to_string(&survey)?);
        }
        step("finalising");
        Ok(())
    };
    Mpi::run(ThreadLevel::Multiple, |mpi| {
        survey(mpi).inspect_err(|error| {
            // An abort would have the launcher kill the parent before it can report.
            if is_stand_in {
                eprintln!("{error}");
                lifecycle::exit_at_once(1)
            }
        })
    })
}
