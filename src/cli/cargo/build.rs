//! Has Cargo build a program, and reads from its messages what to launch, and with what.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::cli::error::Result;

pub(super) enum Built {
    Program(Program),
    /// Cargo has said why.
    Failure {
        code: u8,
    },
}

pub(super) struct Program {
    pub(super) path: PathBuf,
    pub(super) launcher: String,
    /// The folders of shared libraries that `cargo run` would put on the loader's path.
    pub(super) library_folders: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact(Artifact),
    BuildScriptExecuted {
        env: Vec<(String, String)>,
        linked_paths: Vec<String>,
        out_dir: PathBuf,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    target: Target,
    executable: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

fn cargo(subcommand: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // The input is for the program.
    cargo.arg(subcommand).stdin(Stdio::null()).stderr(Stdio::inherit());
    cargo
}

pub(super) fn build(options: &[OsString]) -> Result<Built> {
    let output = cargo("build").arg("--message-format=json-render-diagnostics").args(options).output();
    let output = output.map_err(|error| format!("cannot start cargo: {error}"))?;
    if !output.status.success() {
        return Ok(Built::Failure { code: output.status.code().map_or(1, |code| code as u8) });
    }
    // A portable program names none, since it works under any.
    let mut launcher = "mpiexec".to_owned();
    let mut programs = Vec::new();
    let mut library_folders = Vec::new();
    // A procedural macro may print lines of its own.
    for message in output.stdout.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
        match message {
            Message::CompilerArtifact(artifact) if artifact.executable.is_some() => programs.push(artifact),
            Message::BuildScriptExecuted { env, linked_paths, out_dir } => {
                let folders =
                    linked_paths.iter().map(|path| PathBuf::from(path.strip_prefix("native=").unwrap_or(path)));
                library_folders.extend(folders.filter(|folder| folder.starts_with(&out_dir)));
                launcher = BTreeMap::from_iter(env).remove("COBRE_MPI_LAUNCHER").unwrap_or(launcher);
            }
            Message::CompilerArtifact(_) | Message::Other => {}
        }
    }
    Ok(Built::Program(Program { path: choose(programs)?, launcher, library_folders }))
}

/// The only program, or else the only one that is its package's `default-run`.
fn choose(mut programs: Vec<Artifact>) -> Result<PathBuf> {
    let mut names = Vec::from_iter(programs.iter().map(|program| program.target.name.clone()));
    if programs.len() > 1 {
        programs.retain(|program| default_run(&program.manifest_path).as_ref() == Some(&program.target.name));
    }
    if let [Artifact { executable: Some(path), .. }] = &programs[..] {
        return Ok(path.clone());
    }
    names.sort();
    let found = if names.is_empty() { "no program".into() } else { format!("several programs ({})", names.join(", ")) };
    Err(format!("Cargo has built {found}. Choose one with --bin or --example.").into())
}

fn default_run(manifest: &Path) -> Option<String> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        manifest_path: PathBuf,
        default_run: Option<String>,
    }
    let output = cargo("metadata").args(["--no-deps", "--format-version=1", "--manifest-path"]).arg(manifest).output();
    let metadata: Metadata = serde_json::from_slice(&output.ok()?.stdout).ok()?;
    metadata.packages.into_iter().find(|package| package.manifest_path == manifest)?.default_run
}
