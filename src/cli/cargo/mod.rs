//! `cargo mpi`: the subcommands of `cobre-mpi`, and one that builds a program and launches it.

mod build;

use std::env;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path;

use clap::Parser;

use self::build::Built;
use super::command::Command;
use super::error::Result;
use super::job;

/// The place in the command line after the names of the command and of the subcommand.
const FIRST_OPTION: usize = 2;

/// Builds and launches MPI programs, and tells whether MPI is set up right.
#[derive(Parser)]
#[command(name = "cargo-mpi", bin_name = "cargo mpi", version)]
enum CargoCommand {
    /// Builds a program, and launches it with its MPI library's launcher, or with the one in MPIEXEC.
    ///
    /// It allows more ranks than cores, and running as root.
    #[command(override_usage = "cargo mpi run -n <RANKS> [CARGO_OPTIONS]... [-- <ARGUMENTS>...]")]
    Run {
        /// How many ranks to start.
        #[arg(short = 'n', long)]
        ranks: NonZeroUsize,
        /// Any of `cargo run`, such as `--release` or `--example heat`. The program's own arguments follow `--`.
        #[arg(allow_hyphen_values = true)]
        cargo_options: Vec<OsString>,
    },
    /// What `run` has Cargo start in place of the program.
    #[command(hide = true)]
    Launch { ranks: NonZeroUsize, runner_variable: String, program: OsString, arguments: Vec<OsString> },
    #[command(flatten)]
    Shared(Command),
}

pub(super) fn run() -> Result<u8> {
    // Cargo passes the subcommand's name on. A child job's ranks are started without it.
    let mut words = Vec::from_iter(env::args_os());
    if words.get(1).is_some_and(|word| word == "mpi") {
        words.remove(1);
    }
    let mut arguments = Vec::new();
    if words.get(1).is_some_and(|word| word == "run") {
        if let Some(dashes) = words.iter().position(|word| word == "--") {
            arguments.extend(words.drain(dashes..).skip(1));
        }
        move_ranks_to_front(&mut words);
    }
    match CargoCommand::parse_from(words) {
        CargoCommand::Run { ranks, cargo_options } => match build::build(&cargo_options)? {
            Built::Success { launcher } => build::run_through_launch(ranks, &launcher, &cargo_options, &arguments),
            Built::Failure { code } => Ok(code),
        },
        CargoCommand::Launch { ranks, runner_variable, program, arguments } => {
            let launcher = env::var(build::LAUNCHER).unwrap_or_default();
            let mut command = job::command(&launcher, ranks, path::absolute(program)?.into(), arguments)?;
            // The program may run Cargo itself.
            command.env_remove(runner_variable);
            job::become_launcher(command)
        }
        CargoCommand::Shared(command) => command.run(),
    }
}

/// clap leaves everything to Cargo from the first word that it does not know. Launchers also write `-n` as `-np`.
fn move_ranks_to_front(words: &mut Vec<OsString>) {
    for index in FIRST_OPTION..words.len() {
        let word = words[index].to_string_lossy().into_owned();
        let Some(rest) = ["--ranks", "-np", "-n"].into_iter().find_map(|name| word.strip_prefix(name)) else {
            continue;
        };
        words.remove(index);
        let is_next_word = rest.is_empty() && index < words.len();
        let ranks = if is_next_word { words.remove(index) } else { rest.trim_start_matches('=').into() };
        words.insert(FIRST_OPTION, format!("--ranks={}", ranks.display()).into());
        return;
    }
}
