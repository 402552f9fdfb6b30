//! A crate that depends on this one, built and run as its users would. `scripts/matrix` runs these tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use cobre_mpi::testing::Job;
use cobre_mpi::{api, library};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const MAIN: &str = r#"
fn main() -> cobre_mpi::Result<()> {
    let addresses = std::hint::black_box(everything());
    let mpi = cobre_mpi::Mpi::init()?;
    let sum = mpi.world().allreduce_scalar(1, cobre_mpi::ReduceOp::Sum)?;
    if mpi.world().rank() == 0 {
        println!("{} procedures, {sum} ranks, {}", addresses.len(), cobre_mpi::library::loaded());
    }
    Ok(())
}
"#;

fn source() -> String {
    let table = include_str!("../versions/constants.txt").lines().filter(|line| !line.starts_with('#'));
    let constants = table.map(|row| match row.split_whitespace().collect::<Vec<_>>()[1..3] {
        ["fn", name] => format!("std::hint::black_box({name}());\n"),
        [_, name] => format!("std::hint::black_box({name});\n"),
        _ => unreachable!(),
    });
    let procedures: String = api::PROCEDURES.iter().map(|entry| format!("{} as *const (),\n", entry.name)).collect();
    let constants: String = constants.collect();
    format!("use cobre_mpi::api::*;\nfn everything() -> Vec<*const ()> {{\n{constants}vec![{procedures}]\n}}\n{MAIN}")
}

/// Runs Cargo on the crate, always in one target folder, after the words of `prefix`. Gives a copy of the
/// program, or Cargo's complaint.
fn build(name: &str, prefix: &[&str]) -> Result<PathBuf, String> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("downstream");
    fs::create_dir_all(folder.join("src")).unwrap();
    let package = "[workspace]\n[package]\nname = 'downstream'\nedition = '2024'\n[profile.dev]\ndebug = false";
    let feature = if cfg!(portable) { "portable" } else { "mpi" };
    let dependency = format!("cobre-mpi = {{ path = {ROOT:?}, default-features = false, features = [{feature:?}] }}");
    fs::write(folder.join("Cargo.toml"), format!("{package}\n[dependencies]\n{dependency}\n")).unwrap();
    fs::copy(Path::new(ROOT).join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    fs::write(folder.join("src/main.rs"), source()).unwrap();

    let mut cargo = Command::new("env");
    cargo.args(prefix).args([env!("CARGO"), "build", "--offline", "--target-dir", "target"]);
    let output = cargo.current_dir(&folder).output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    fs::copy(folder.join("target/debug/downstream"), folder.join(name)).unwrap();
    Ok(folder.join(name))
}

#[cfg(not(portable))]
fn build_on(mpi: &str, settings: &[&str]) -> PathBuf {
    let prefix = [&[concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/with-mpi"), mpi, "env"], settings].concat();
    build(&format!("on-{mpi}{}", settings.len()), &prefix).unwrap_or_else(|complaint| panic!("{complaint}"))
}

/// Launches two ranks with one of the builds that `scripts/matrix` has installed.
#[cfg(not(portable))]
fn launch(job: Job, mpi: &str, program: &Path) -> String {
    let prefix = Path::new(ROOT).join(".mpi").join(mpi);
    let launcher = prefix.join("bin/mpiexec");
    let command = [launcher.as_os_str(), "-n".as_ref(), "2".as_ref(), program.as_os_str()];
    job.env("LD_LIBRARY_PATH", prefix.join("lib")).run_program(command).remove(0)
}

mod on_this_library {
    use super::*;

    #[test]
    #[ignore = "builds another crate"]
    fn every_procedure_and_constant_links() {
        let program = build("everything", &[]).unwrap_or_else(|complaint| panic!("{complaint}"));
        let expected = format!("690 procedures, 2 ranks, {}\n", library::loaded());
        assert_eq!(Job::on(&[2]).run_program([program]), [expected]);
    }

    #[test]
    #[ignore = "builds another crate"]
    fn the_example_of_a_library_leaves_the_build_to_its_program() {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("downstream/target");
        for subcommand in ["test", "build"] {
            let mut cargo = Command::new(env!("CARGO"));
            cargo.arg(subcommand).args(if cfg!(portable) { None } else { Some("--features=program/linked") });
            let output = cargo.env("CARGO_TARGET_DIR", &target).current_dir(format!("{ROOT}/examples/library"));
            let output = output.output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        let job = || Job::on(&[2]).env("RUST_LOG", "info").env("NO_COLOR", "1");
        let printed = job().expect_output("rank 1 INFO: adding 1 values").run_program([target.join("debug/program")]);
        assert_eq!(printed, [format!("2+1i on {}\n", library::loaded())]);
        job().expect_output("mpi{rank=1}: ring: adding 2 values").run_program([target.join("debug/traced")]);
    }
}

#[cfg(not(portable))]
mod across_libraries {
    use super::*;

    #[test]
    #[ignore = "needs all nine builds"]
    fn a_capped_build_runs_on_older_relatives() {
        let program = build_on("mpich-5.0", &["COBRE_MPI_MAX_VERSION= 3.1"]);
        for (mpi, name) in [("mpich-3.4", "MPICH 3.4.3"), ("intel-2021.11", "Intel MPI 2021.11")] {
            let output = launch(Job::without_launcher().env("LD_BIND_NOW", "1"), mpi, &program);
            assert_eq!(output, format!("690 procedures, 2 ranks, {name}\n"));
        }
    }

    #[test]
    #[ignore = "needs all nine builds"]
    fn switching_mpicc_rebuilds() {
        for (mpi, name) in [("openmpi-5.0", "Open MPI 5.0.11"), ("mvapich-4.1", "MVAPICH 4.1")] {
            let output = launch(Job::without_launcher(), mpi, &build_on(mpi, &[]));
            assert_eq!(output, format!("690 procedures, 2 ranks, {name}\n"));
        }
    }

    #[test]
    #[ignore = "needs all nine builds"]
    fn a_mistyped_choice_fails_the_build_and_is_named() {
        for setting in ["MPICC=mpicc.mipch", "MPICC=true", "MPI_PKG_CONFIG=mipch", "COBRE_MPI_MAX_VERSION=3.2"] {
            let complaint = build("never", &[setting]).unwrap_err();
            assert!(complaint.contains(setting), "{complaint}");
        }
    }

    #[test]
    #[ignore = "builds another crate"]
    fn without_mpi_or_libclang_the_error_names_the_package_and_the_portable_build() {
        for (setting, package) in [("MPICC=mpicc.mipch", "libopenmpi-dev"), ("LIBCLANG_PATH=/no/such", "libclang-dev")]
        {
            let complaint = build("never", &[setting]).unwrap_err();
            assert!(complaint.contains(package) && complaint.contains("--features portable"), "{complaint}");
        }
    }

    #[test]
    #[ignore = "needs all nine builds"]
    fn a_library_of_another_abi_is_refused() {
        let program = build_on("mpich-5.0", &[]);
        for (library, abi) in
            [("openmpi-5.0/lib/libmpi.so", "Open MPI's ABI"), ("mpich-5.0/lib/libmpi_abi.so", "standard ABI")]
        {
            let job = Job::without_launcher().env("LD_PRELOAD", format!("{ROOT}/.mpi/{library}"));
            let job = job.env("LD_LIBRARY_PATH", format!("{ROOT}/.mpi/mpich-5.0/lib"));
            job.expect_failure("was built for MPICH 5.0.2").expect_output(abi).run_program([&program]);
        }
    }

    #[test]
    #[ignore = "needs all nine builds"]
    fn another_librarys_launcher_is_refused() {
        let job = Job::without_launcher().expect_failure("OMPI_COMM_WORLD_SIZE is 2");
        assert_eq!(launch(job, "openmpi-5.0", &build_on("mpich-apt", &[])), "");
    }
}
