//! The command line.

mod bench;
mod cargo;
mod doctor;
mod error;
mod job;
mod output;
mod procedures;

use std::env;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use error::Result;
use output::Format;

use crate::api;
use crate::comm::acceleration::Collective;

/// Tells whether MPI is set up right, what this library provides, and what accelerating its collectives gains.
#[derive(Parser)]
#[command(name = "cobre-mpi", version)]
enum Command {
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
    /// Times accelerated collectives against the library's own, and recommends a setting.
    Bench {
        /// Launch this many ranks. Without it, run the command under your own launcher.
        #[arg(short = 'n', long)]
        ranks: Option<NonZeroUsize>,
        /// Time only these, such as `allreduce` or `barrier`.
        #[arg(value_delimiter = ',', value_parser = bench::parse_collective)]
        collectives: Vec<Collective>,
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
    fn run(self) -> Result<u8> {
        match self {
            Self::Doctor { json, time_limit } => {
                doctor::run(Format::from_flag(json), Duration::from_secs(time_limit.into()))
            }
            Self::Api { pattern, json } => procedures::list(&pattern.unwrap_or_default(), Format::from_flag(json)),
            Self::Bench { ranks: None, collectives, json } => bench::run(&collectives, Format::from_flag(json)),
            Self::Bench { ranks: Some(ranks), collectives, json } => {
                let mut arguments = vec!["bench".into()];
                arguments.extend(collectives.iter().map(|collective| collective.name().into()));
                arguments.extend(json.then(|| "--json".into()));
                job::become_launcher(job::command(api::launcher(), ranks, env::current_exe()?.into(), arguments)?)
            }
            Self::Child(child) => child.run().map(|()| 0),
        }
    }
}

/// Runs the `cobre-mpi` command with this process's arguments, and returns its exit code.
pub fn main() -> ExitCode {
    exit_code(Command::parse().run())
}

/// Runs the `cargo mpi` command with this process's arguments, and returns its exit code.
pub fn cargo_main() -> ExitCode {
    exit_code(cargo::run())
}

fn exit_code(outcome: Result<u8>) -> ExitCode {
    match outcome {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            eprintln!("cobre-mpi: {error}");
            ExitCode::from(1)
        }
    }
}
