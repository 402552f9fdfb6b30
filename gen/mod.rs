//! The build script's steps, and the environment that they share.

pub mod discover;
pub mod emit;
pub mod header;
mod launcher;
pub mod link;
pub mod plan;
pub mod probe;
mod shape;
pub mod table;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A user's setting, trimmed; a blank one counts as unset. Changing it reruns the build script.
fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn from_cargo(name: &str) -> String {
    env::var(name).expect("Cargo sets this for every build script")
}

fn out_dir() -> PathBuf {
    from_cargo("OUT_DIR").into()
}

fn targets_apple() -> bool {
    from_cargo("CARGO_CFG_TARGET_VENDOR") == "apple"
}

/// Runs a command for its standard output.
fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
