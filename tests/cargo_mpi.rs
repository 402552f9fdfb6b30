//! `cargo mpi`, run through Cargo on small packages.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, fs, io, mem, thread};

use cobre_mpi::library;
use cobre_mpi::testing::Job;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_cargo-mpi");

/// It needs no MPI, so it builds in a moment. With `wait` it prints its process, and stays.
const MAIN: &str = r#"
fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    if arguments == ["wait"] {
        println!("{}", std::process::id());
        std::thread::sleep(std::time::Duration::from_secs(60));
    }
    println!("{} {} {arguments:?}", env!("CARGO_BIN_NAME"), if cfg!(debug_assertions) { "debug" } else { "release" });
    std::process::exit(arguments.first().and_then(|code| code.parse().ok()).unwrap_or(0));
}
"#;

/// A package whose build script names a launcher, as this crate's does.
fn package(more_of_manifest: &str, programs: &[&str]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("a package").tempdir().unwrap();
    let write = |path: &str, text: &str| {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    write("Cargo.toml", &format!("[workspace]\n[package]\nname = 'small'\nedition = '2024'\n{more_of_manifest}"));
    let instruction = format!("cargo::rustc-env=COBRE_MPI_LAUNCHER={}", library::launcher().display());
    write("build.rs", &format!("fn main() {{ println!({instruction:?}) }}"));
    for program in programs {
        write(program, MAIN);
    }
    folder
}

fn cargo_mpi(package: &TempDir, arguments: &[&str]) -> Command {
    let own_folder = Path::new(PROGRAM).parent().unwrap().display();
    let mut cargo = Command::new("timeout");
    cargo.args(["--foreground", "100", env!("CARGO"), "mpi"]).args(arguments).current_dir(package);
    // MPICH's launcher dies of SIGPIPE if its input ends just as its ranks do, so this input never ends.
    let (input, never_closed) = io::pipe().unwrap();
    mem::forget(never_closed);
    cargo.stdin(input);
    cargo.env("PATH", format!("{own_folder}:{}", env::var("PATH").unwrap()));
    // Cargo would prefer an installed `cargo-mpi` to the one on the path.
    cargo.env("CARGO_HOME", package.path().join("home")).env_remove("CARGO_TARGET_DIR");
    cargo
}

#[track_caller]
fn assert_ends(output: Output, status: i32, said: &str) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && stderr.contains(said), "{}: {stderr}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn run_passes_cargos_options_the_arguments_and_the_exit_status() {
    let package = package("", &["src/main.rs", "examples/heat.rs"]);
    let run = |arguments: &[&str]| cargo_mpi(&package, &[&["run"], arguments].concat()).output().unwrap();
    assert_eq!(assert_ends(run(&["-np", "3"]), 0, "Compiling"), "small debug []\n".repeat(3));
    assert_eq!(assert_ends(run(&["--release", "-n2", "--example", "heat"]), 0, ""), "heat release []\n".repeat(2));
    let plain = ["-n", "5", "--", "two words", "$HOME", "'\"*", "--help", "-x", "y", "--version", "a\nb", "\\"];
    for arguments in [&plain[..], &["a", ":", "b"], &["", "c"], &["--mca", "a", "b"], &[&plain[..], &[":"]].concat()] {
        let output = run(&[&["-n", "2", "--"], arguments].concat());
        assert_eq!(assert_ends(output, 0, ""), format!("small debug {arguments:?}\n").repeat(2));
    }
    assert_ends(run(&["-n", "1", "--", "7"]), 7, "");
}

#[test]
fn the_program_has_the_environment_that_cargo_run_gives_it() {
    let package = package("", &[]);
    fs::create_dir_all(package.path().join("src")).unwrap();
    let main = r#"fn main() {
        for name in ["LD_LIBRARY_PATH", "SETTING", "FOLDER", "CARGO_MANIFEST_DIR"] {
            println!("{}", std::env::var(name).unwrap());
        }
    }"#;
    fs::write(package.path().join("src/main.rs"), main).unwrap();
    fs::create_dir(package.path().join(".cargo")).unwrap();
    let config = "env = { SETTING = 'a b', FOLDER = { value = 'data', relative = true } }
                  target.'cfg(unix)'.runner = ['env', 'SETTING=a b']";
    fs::write(package.path().join(".cargo/config.toml"), config).unwrap();

    let mut alone = Command::new(env!("CARGO"));
    let alone =
        assert_ends(alone.arg("run").current_dir(&package).env_remove("CARGO_TARGET_DIR").output().unwrap(), 0, "");
    let launched = assert_ends(cargo_mpi(&package, &["run", "-n", "1"]).output().unwrap(), 0, "");
    assert!(alone.contains("/target/debug/deps") && alone.contains("\na b\n"), "{alone}");
    // A launcher may add folders of its own.
    let parts = |text: &str| Vec::from_iter(text.split([':', '\n']).map(String::from));
    assert!(parts(&alone).iter().all(|part| parts(&launched).contains(part)), "{alone}{launched}");
}

#[test]
fn the_users_own_runner_is_replaced() {
    let package = package("", &["src/main.rs"]);
    fs::create_dir(package.path().join(".cargo")).unwrap();
    for runner in ["'false -n 4'", "['false', '-n', '4']"] {
        let config = format!("target.{}-unknown-linux-gnu.runner = {runner}", env::consts::ARCH);
        fs::write(package.path().join(".cargo/config.toml"), config).unwrap();
        let output = cargo_mpi(&package, &["run", "-n", "2"]).output().unwrap();
        assert_eq!(assert_ends(output, 0, ""), "small debug []\n".repeat(2));
    }
}

#[test]
fn a_signal_ends_the_ranks() {
    let package = package("", &["src/main.rs"]);
    let mut job = cargo_mpi(&package, &["run", "-n", "2", "--", "wait"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(job.stdout.take().unwrap()).lines();
    let ranks = Vec::from_iter(lines.by_ref().take(2).map(Result::unwrap));
    assert_eq!(ranks.len(), 2);
    kill_process(Pid::from_child(&job), Signal::TERM).unwrap();
    // A rank that was left to finish would print its name.
    assert!(lines.all(|line| !line.unwrap().contains("small debug")));
    job.wait().unwrap();
    let is_running = |rank: &String| fs::read(format!("/proc/{rank}/cmdline")).is_ok_and(|line| !line.is_empty());
    assert!((0..100).any(|_| {
        thread::sleep(Duration::from_millis(100));
        !ranks.iter().any(is_running)
    }));
}

#[test]
fn the_program_is_chosen_as_cargo_run_would_and_mistakes_are_named() {
    let several = ["src/bin/one.rs", "src/bin/two.rs"];
    let run = |package: &TempDir, arguments: &[&str]| cargo_mpi(package, arguments).output().unwrap();
    let with_default = package("default-run = 'two'", &several);
    assert_eq!(assert_ends(run(&with_default, &["run", "-n", "1"]), 0, ""), "two debug []\n");
    let package = package("", &several);
    assert_ends(run(&package, &["run", "-n", "1"]), 101, "available binaries: one, two");
    assert_ends(run(&package, &["run", "-n", "1", "--bin", "three"]), 101, "three");
    assert_ends(run(&package, &["run", "-n", "0"]), 2, "--ranks");
    assert_ends(run(&package, &["run", "--release"]), 2, "--ranks");
    let mut missing = cargo_mpi(&package, &["run", "-n", "1", "--bin", "one"]);
    assert_ends(missing.env("MPIEXEC", "/no/such --flag").output().unwrap(), 1, "cannot start /no/such");
}

#[test]
fn doctor_and_bench_launch_their_own_jobs() {
    let json = |arguments: &[&str]| {
        let job = Job::without_launcher().time_limit(Duration::from_secs(180));
        let output = job.run_program([&[PROGRAM, "mpi"], arguments].concat()).remove(0);
        serde_json::from_str::<serde_json::Value>(&output).expect(&output)
    };
    assert_eq!(json(&["doctor", "--json"])["job"]["size"], 2);
    let bench = json(&["bench", "-n", "2", "--json", "barrier"]);
    assert!(bench["ranks"] == 2 && bench["collectives"][0]["name"] == "barrier", "{bench}");
}

/// The crates that Cargo compiles with just these features.
fn crates(features: &str) -> String {
    let mut tree = Command::new(env!("CARGO"));
    tree.args([
        "tree",
        "--offline",
        "--edges=no-dev",
        "--prefix=none",
        "--no-default-features",
        "--features",
        features,
    ]);
    assert_ends(tree.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap(), 0, "")
}

#[test]
fn a_program_that_uses_the_library_compiles_nothing_of_the_commands() {
    for name in ["clap", "serde_json"] {
        assert!(crates("mpi,cli").contains(name) && !crates("mpi,serde").contains(name));
    }
}

#[test]
fn a_portable_build_compiles_no_bindgen() {
    assert!(crates("mpi").contains("bindgen"));
    assert!(!crates("portable,cli,ferrompi-requests,ndarray,num-complex,serde").contains("bindgen"));
}
