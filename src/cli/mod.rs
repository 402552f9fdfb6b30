//! The command line.

mod doctor;
mod procedures;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

/// Tells whether MPI is set up right, and what this library provides.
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
    /// One rank of a child job.
    #[command(hide = true, subcommand)]
    Child(doctor::Child),
}

/// Runs the command.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Doctor { json, time_limit } => doctor::run(json, Duration::from_secs(time_limit.into())),
        Command::Api { pattern, json } => procedures::list(&pattern.unwrap_or_default(), json),
        Command::Child(child) => child.run().map(|()| 0),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        eprintln!("cobre-mpi: {error}");
        1
    }))
}

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A reader such as `head` may leave early.
fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
