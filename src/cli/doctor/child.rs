//! The hidden `child` subcommand, which each rank of a child job runs.

use rustix::process::{Resource, Rlimit, setrlimit};

use super::super::error::Result;
use super::survey::Started;
use super::{defects, job, probes, survey};

/// How many seconds past its timeout a rank lives if the parent, which should end it, has been killed.
const GRACE_SECONDS: u32 = 10;

// These are not doc comments, which clap would print as help. `seconds` is the job's timeout.
#[derive(clap::Subcommand)]
pub(in crate::cli) enum Child {
    Survey {
        #[arg(long = "stand-in")]
        in_parents_place: bool,
        seconds: u32,
    },
    Probes {
        // The index of the first probe to run.
        first: usize,
        seconds: u32,
    },
    Spawned {
        seconds: u32,
    },
}

impl Child {
    pub(in crate::cli) fn run(self) -> Result<()> {
        // Some probes are expected to crash, and must leave no core file.
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        let (Self::Survey { seconds, .. } | Self::Probes { seconds, .. } | Self::Spawned { seconds }) = self;
        job::set_alarm(seconds.saturating_add(GRACE_SECONDS));
        match self {
            Self::Survey { in_parents_place: true, .. } => survey::run_rank(Started::InParentsPlace),
            Self::Survey { in_parents_place: false, .. } => survey::run_rank(Started::ByLauncher),
            Self::Probes { first, .. } => defects::run_rank(first),
            Self::Spawned { .. } => Ok(probes::run_spawned()?),
        }
    }
}
