//! The subcommands that `cobre-mpi` and `cargo mpi` both have.

use std::env;
use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Parser;

use super::error::Result;
use super::output::Format;
use super::{bench, doctor, job, procedures};
use crate::api;

/// Tells whether MPI is set up right, what this library provides, and what accelerating its collectives gains.
#[derive(Parser)]
#[command(name = "cobre-mpi", version)]
pub(super) enum Command {
    /// Checks the library, the launcher and a job. Run it alone, or under your launcher.
    #[command(after_help = doctor::EXIT_CODES)]
    Doctor {
        /// Print one JSON object.
        #[arg(long)]
        json: bool,
        /// How long a child job may take.
        #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
        time_limit: u16,
    },
    /// Lists how each procedure of MPI 5.0 is provided. Exits with 1 if none matches.
    Api {
        /// Part of a name, in any letter case. `*` stands for anything.
        pattern: Option<String>,
        /// Print one JSON array.
        #[arg(long)]
        json: bool,
    },
    /// Times this crate's calls against C's, by default and accelerated, and recommends a setting.
    Bench {
        /// Launch this many ranks. Without it, run the command under your own launcher.
        #[arg(short = 'n', long)]
        ranks: Option<NonZeroUsize>,
        /// Time only these, such as `allreduce` or `barrier`.
        #[arg(value_delimiter = ',', value_parser = bench::parse_case)]
        collectives: Vec<bench::Case>,
        /// Print one JSON object.
        #[arg(long)]
        json: bool,
    },
    /// One rank of a child job.
    #[command(hide = true, subcommand)]
    Child(doctor::Child),
}

impl Command {
    /// Gives the exit code.
    pub(super) fn run(self) -> Result<u8> {
        match self {
            Self::Doctor { json, time_limit } => {
                doctor::run(Format::from_flag(json), Duration::from_secs(time_limit.into()))
            }
            Self::Api { pattern, json } => procedures::list(&pattern.unwrap_or_default(), Format::from_flag(json)),
            Self::Bench { ranks: None, collectives, json } => bench::run(&collectives, Format::from_flag(json)),
            Self::Bench { ranks: Some(ranks), collectives, json } => {
                let mut arguments = vec!["bench".into()];
                arguments.extend(collectives.iter().map(|case| case.name.into()));
                arguments.extend(json.then(|| "--json".into()));
                job::become_launcher(job::command(api::launcher(), ranks, env::current_exe()?.into(), arguments)?)
            }
            Self::Child(child) => child.run().map(|()| 0),
        }
    }
}
