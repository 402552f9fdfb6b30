//! Having Cargo build a program, and then run it through this command.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::cli::error::Result;

/// Takes the launcher past `cargo run`.
pub(super) const LAUNCHER: &str = "CARGO_MPI_LAUNCHER";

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
/// with this command's `launch`, whose last words are the program and its arguments.
pub(super) fn run_through_launch(
    ranks: NonZeroUsize,
    launcher: &str,
    options: &[OsString],
    arguments: &[OsString],
) -> Result<u8> {
    // Cargo splits a runner at blanks.
    let own = env::current_exe()?;
    let own = own.to_str().filter(|path| !path.contains(char::is_whitespace)).unwrap_or("cargo mpi");
    let variable = runner_variable()?;
    let runner = format!("{own} launch -- {ranks} {variable}");
    let settings = [
        // For `--target`. TOML has JSON's strings.
        format!("target.'cfg(all())'.runner={}", serde_json::to_string(&runner)?),
        // The build has had its say.
        "term.verbose=false".into(),
        "term.quiet=true".into(),
    ];
    let mut cargo = cargo("run");
    // Only the variable replaces a runner of the user's in any form.
    cargo.env(variable, runner).env(LAUNCHER, launcher);
    cargo.args(settings.map(|setting| format!("--config={setting}"))).args(options).arg("--").args(arguments);
    Err(cannot_start(cargo.exec()).into())
}

fn runner_variable() -> Result<String> {
    let version = cargo("-vV").output().map_err(cannot_start)?.stdout;
    let version = String::from_utf8_lossy(&version);
    let host = version.lines().find_map(|line| line.strip_prefix("host: ")).ok_or("cargo does not name its host")?;
    Ok(format!("CARGO_TARGET_{}_RUNNER", host.to_uppercase().replace('-', "_")))
}
