//! Having Cargo build a program, and then run it through this command.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::cli::error::Result;

pub(super) enum Built {
    Success {
        launcher: String,
    },
    /// Cargo has said why.
    Failure {
        code: u8,
    },
}

/// One of Cargo's messages that has variables, which is a build script's.
#[derive(Deserialize)]
struct BuildScript {
    env: Vec<(String, String)>,
}

fn cargo(subcommand: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.arg(subcommand);
    cargo
}

fn cannot_start(error: std::io::Error) -> String {
    format!("cannot start cargo: {error}")
}

pub(super) fn build(options: &[OsString]) -> Result<Built> {
    let mut cargo = cargo("build");
    // The input is for the program.
    cargo.arg("--message-format=json-render-diagnostics").args(options).stdin(Stdio::null()).stderr(Stdio::inherit());
    let output = cargo.output().map_err(cannot_start)?;
    if !output.status.success() {
        return Ok(Built::Failure { code: output.status.code().map_or(1, |code| code as u8) });
    }
    let scripts = output.stdout.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
    let mut variables = BTreeMap::from_iter(scripts.flat_map(|script: BuildScript| script.env));
    // A portable program names none, since it works under any.
    Ok(Built::Success { launcher: variables.remove("COBRE_MPI_LAUNCHER").unwrap_or("mpiexec".into()) })
}

/// Replaces this process with `cargo run`. That chooses the program and sets its environment, and then replaces itself
/// with `runner`, whose last words are the program and its arguments.
pub(super) fn run_through(runner: &[String], options: &[OsString], arguments: &[OsString]) -> Result<u8> {
    let version = cargo("-vV").output().map_err(cannot_start)?.stdout;
    let version = String::from_utf8_lossy(&version);
    let host = version.lines().find_map(|line| line.strip_prefix("host: ")).ok_or("cargo does not name its host")?;
    // TOML has JSON's arrays and strings.
    let runner = serde_json::to_string(runner)?;
    let settings = [
        // A target's own runner comes before a general one, so this one replaces the user's.
        format!("target.'{host}'.runner={runner}"),
        format!("target.'cfg(all())'.runner={runner}"),
        // The build has had its say.
        "term.verbose=false".into(),
        "term.quiet=true".into(),
    ];
    let mut cargo = cargo("run");
    cargo.args(settings.map(|setting| format!("--config={setting}"))).args(options).arg("--").args(arguments);
    Err(cannot_start(cargo.exec()).into())
}
