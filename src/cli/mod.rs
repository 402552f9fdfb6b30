//! The command line.

mod bench;
mod cargo;
mod command;
mod doctor;
mod error;
mod job;
mod output;
mod procedures;

use std::process::ExitCode;

use clap::Parser;
use command::Command;
use error::Result;

use crate::base::stderr::say;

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
            say(error);
            ExitCode::from(1)
        }
    }
}
