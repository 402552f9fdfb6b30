//! Halo exchange, the handshake and the run-time services, and the examples.
#![allow(clippy::undocumented_unsafe_blocks)]

mod c_library;
mod examples;
mod halo;
mod handshake;
mod names;
mod numbering;
mod process;
mod runtime;
mod spawning;
mod together;

use std::process::Command;
use std::{env, thread};

use cobre_mpi::testing::Job;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// Builds an example that is a library, and gives its path.
fn library(example: &str) -> String {
    format!("{}/lib{example}.so", build(example))
}

/// Builds an example that is a program, and gives its path.
fn program(example: &str) -> String {
    format!("{}/{example}", build(example))
}

/// Builds an example, and gives its folder. With these tests' features, little is compiled again.
fn build(example: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--example", example, "--target-dir", &format!("{SCRATCH}/..")]);
    for (feature, is_on) in [
        ("cli", cfg!(feature = "cli")),
        ("ferrompi-requests", cfg!(feature = "ferrompi-requests")),
        ("ndarray", cfg!(feature = "ndarray")),
        ("num-complex", cfg!(feature = "num-complex")),
        ("portable", cfg!(feature = "portable")),
        ("serde", cfg!(feature = "serde")),
    ] {
        if is_on {
            cargo.args(["--features", feature]);
        }
    }
    assert!(cargo.current_dir(ROOT).status().unwrap().success());
    format!("{SCRATCH}/../debug/examples")
}

/// Builds a C example against such a library, and gives its path.
fn c_program(source: &str, example: &str) -> String {
    let program = format!("{SCRATCH}/c-{example}");
    compile_c(&["-o", &program, &format!("{ROOT}/examples/{source}"), &library(example)]);
    program
}

/// Compiles and links C with the selected MPI. Only the linked build knows its flags.
fn compile_c(arguments: &[&str]) {
    let wrapper = env::var("MPICC").unwrap_or("mpicc".into());
    let flags = option_env!("COBRE_MPI_C_FLAGS");
    let mut cc = Command::new(if flags.is_some() { "cc" } else { &wrapper });
    // A wrapper may name a compiler that is not installed, or need to be told its home.
    cc.envs(["OMPI_CC", "MPICH_CC", "I_MPI_CC"].map(|name| (name, "cc")));
    cc.envs(wrapper.strip_suffix("/bin/mpicc").map(|prefix| ("I_MPI_ROOT", prefix)));
    cc.args(["-Wall", "-Werror"]).args(arguments).args(shlex::split(flags.unwrap_or_default()).unwrap());
    let folder = cobre_mpi::library::loaded().file().unwrap().parent().unwrap();
    cc.arg(format!("-Wl,-rpath,{}", folder.display()));
    assert!(cc.status().unwrap().success());
}

#[track_caller]
fn assert_says<T>(result: cobre_mpi::Result<T>, text: &str) {
    let message = result.err().map(|error| error.to_string());
    assert!(message.as_ref().is_some_and(|message| message.contains(text)), "expected {text:?}, but got {message:?}");
}

/// The command that runs this test again, in which [`role`] then gives `role`.
fn myself(role: &str) -> Vec<String> {
    let program = env::current_exe().unwrap();
    let test = thread::current();
    let words =
        [program.to_str().unwrap(), test.name().unwrap(), "--exact", "--include-ignored", "--nocapture", "--quiet"];
    words.into_iter().map(String::from).chain([format!("role={role}")]).collect()
}

fn role() -> Option<String> {
    env::args().find_map(|word| Some(word.strip_prefix("role=")?.into()))
}

/// The job and the command for `mpiexec -n 1 A : -n 2 B`.
fn side_by_side(programs: &[(usize, Vec<String>)]) -> (Job, Vec<String>) {
    let words =
        programs.iter().flat_map(|(ranks, words)| [vec![":".into(), "-n".into(), ranks.to_string()], words.clone()]);
    (Job::on(&[programs[0].0]), words.flatten().skip(3).collect())
}

fn output_of(programs: &[(usize, Vec<String>)]) -> String {
    let (job, command) = side_by_side(programs);
    job.run_program(command).remove(0)
}
