//! Compiles a crate against the libraries that Cargo has already built for this test.

use std::env;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::ROOT;

/// The crates that the manual's programs may use.
const CRATES: [&str; 6] = ["cobre_mpi", "bytemuck", "ndarray", "num_complex", "rayon", "tokio"];

/// Cargo reuses a library only if it is asked for the same features again.
pub const FEATURES: [(&str, bool); 13] = [
    ("mpi", cfg!(feature = "mpi")),
    ("portable", cfg!(feature = "portable")),
    ("default", cfg!(feature = "default")),
    ("cli", cfg!(feature = "cli")),
    ("ferrompi-requests", cfg!(feature = "ferrompi-requests")),
    ("ndarray", cfg!(feature = "ndarray")),
    ("num-complex", cfg!(feature = "num-complex")),
    ("mpi-sys", cfg!(feature = "mpi-sys")),
    ("serde", cfg!(feature = "serde")),
    ("debug", cfg!(feature = "debug")),
    ("numa", cfg!(feature = "numa")),
    ("rma", cfg!(feature = "rma")),
    ("slurm", cfg!(feature = "slurm")),
];

pub struct Compiler {
    /// The arguments that tell `rustc` where the Rust libraries and MPI are.
    libraries: Vec<String>,
}

impl Compiler {
    pub fn new() -> Self {
        let mut libraries = Vec::new();
        for line in messages_of_this_build().lines() {
            let message: Value = serde_json::from_str(line).unwrap();
            for path in strings(&message["linked_paths"]) {
                libraries.push(format!("-L{path}"));
            }
            let name = message["target"]["name"].as_str().unwrap_or_default();
            for file in strings(&message["filenames"]) {
                if CRATES.contains(&name) && file.ends_with(".rlib") {
                    libraries.push(format!("--extern={name}={file}"));
                    libraries.push(format!("-Ldependency={}", Path::new(file).parent().unwrap().display()));
                }
            }
        }
        Self { libraries }
    }

    /// Builds the executable `output` from the crate whose root is `source`. A warning is an error.
    pub fn build(&self, source: &Path, output: &Path, options: &[&str]) {
        stdout_of(self.rustc(source).arg("--deny=warnings").args(options).arg("-o").arg(output));
    }

    /// What the compiler says of the library whose root is `source`, with `cfg` set.
    pub fn errors_in(&self, source: &Path, cfg: &str) -> String {
        let options = ["--crate-type=lib", "--crate-name=wrong", "--emit=metadata=-", "--cfg", cfg];
        String::from_utf8_lossy(&self.rustc(source).args(options).output().unwrap().stderr).into()
    }

    fn rustc(&self, source: &Path) -> Command {
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.arg("--edition=2024").args(&self.libraries).arg(source);
        rustc
    }
}

/// Asks Cargo to build this test again. Everything is up to date, so Cargo only lists the files, as lines of JSON.
fn messages_of_this_build() -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--no-run", "--test=manual", "--offline", "--message-format=json"]);
    cargo.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    cargo.arg("--no-default-features");
    for (feature, is_on) in FEATURES {
        if is_on {
            cargo.args(["--features", feature]);
        }
    }
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    stdout_of(&mut cargo)
}

fn strings(array: &Value) -> impl Iterator<Item = &str> {
    array.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn stdout_of(command: &mut Command) -> String {
    let output = command.current_dir(ROOT).output().unwrap();
    assert!(
        output.status.success(),
        "{:?} failed:\n{}",
        command.get_program(),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
